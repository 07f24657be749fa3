"""Times a training step on each side, and checks by its losses that they do the same work."""

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

from compare import OURS, TIMES, CaseError, Contestant, agrees, print_row

# The first loss must agree to the first of these shares, and its fall in one step to the second. PyTorch's bf16 model
# has no master weights, so it loses part of its update.
LOSS_TOLERANCES = {"f32": (1e-4, 0.01), "bf16": (5e-3, 0.1)}
MAX_TURNS = 7


@dataclass(order=True)
class Result:
    microseconds: float
    peak_bytes: float


def is_step(case: str) -> bool:
    return case.removeprefix("captured_").startswith(("gpt:", "resnet18:", "unet:"))


def resnet18_multiplications(classes: int, height: int, width: int) -> tuple[int, int]:
    """For one image: those of the first convolution, and those of the other layers."""

    def pixels(halvings: int) -> int:
        return math.ceil(height / (1 << halvings)) * math.ceil(width / (1 << halvings))

    # A halving stage has a convolution from half the channels, three from all of them, and a projection.
    stages = sum(pixels(3 + stage) * (128 << stage) ** 2 * (9 + 2 * 27 + 1) // 2 for stage in range(3))
    return pixels(1) * 64 * 3 * 49, pixels(2) * 64 * 64 * 36 + stages + 512 * classes


def unet_multiplications(width: int, pixels: int) -> int:
    """Those of one image's convolutions but the first. A level down, the pixels quarter and the channels double."""
    # A block has 19 taps, or 29 if it halves the channels. The others go down a level, or up.
    taps = 3 * 19 + 2 * 29 + 2 * 9 / 2 + 16 / 2 + 1 / 2
    return int(pixels * width * (taps * width + 27))


def flop(case: str) -> float:
    """The operations in a case's products, forward and backward. Masked scores and recomputation do not count."""
    name, _, operand, *_ = case.split()
    op, _, argument = name.partition(":")
    shape, _, order = operand.partition("/")
    sizes = [int(size) for size in shape.split("x")]
    sizes = [sizes[int(axis)] for axis in order] or sizes
    match op, sizes:
        case "gpt", [sequences, length]:
            layers, _, width, vocab = map(int, argument.split("x"))
            return 6 * sequences * length * width * (vocab + layers * (12 * width + length))
        case "resnet18", [images, _, height, width]:
            first, others = resnet18_multiplications(int(argument), height, width)
            # The images need no gradient.
            return images * (4 * first + 6 * others)
        case "unet", [images, _, height, width]:
            return 6 * images * unet_multiplications(int(argument), height * width)
        case "attention" | "attention_grad", [*_, length, _]:
            return (4 if op == "attention" else 12) * math.prod(sizes) * length / (2 if argument == "causal" else 1)
        case "matmul", [side, _]:
            return 2 * side**3
    return math.nan


def check_losses(case: str, name: str, found: list[float], expected: list[float]) -> None:
    (of_loss, of_fall), fall = LOSS_TOLERANCES[case.split()[1]], abs(expected[0] - expected[1])
    tolerances = [of_loss * expected[0], of_loss * expected[0] + of_fall * fall]
    if not all(abs(a - b) <= tolerance for a, b, tolerance in zip(found, expected, tolerances, strict=True)):
        raise CaseError(f"{case}: the first losses of {OURS} are {found}, but those of {name} are {expected}")
    if fall < 2 * tolerances[1]:
        print(f"{case}: the loss changes too little to check the backward pass: {expected}", file=sys.stderr)


def check(case: str, answers: dict[str, list[float]]) -> None:
    """Fails unless every peer's answer to the case agrees with ours."""
    for name, expected in answers.items():
        if name != OURS and is_step(case):
            check_losses(case, name, answers[OURS], expected)
        elif name != OURS and not agrees(case, answers[OURS], expected):
            raise CaseError(f"{case}: {OURS} gives {answers[OURS]}, but {name} gives {expected}")


def take_turns(contestants: dict[str, Contestant], seconds: float, sample: float, clock: str) -> dict[str, Result]:
    """The best time of each, from at least two turns, and more while `seconds` last."""
    end, turns = time.monotonic() + seconds, list[dict[str, float]]()
    while len(turns) < 2 or (len(turns) < MAX_TURNS and time.monotonic() < end):
        turns.append({name: contestant.time(sample, clock) for name, contestant in contestants.items()})
    return {
        name: Result(min(turn[name] for turn in turns), contestant.ask("memory")[0])
        for name, contestant in contestants.items()
    }


def print_heading(*more: str) -> None:
    figures = [f"{OURS}, ms", "Peer, ms", "Speed", f"{OURS}, MB", "Peer, MB", "Memory", "Of the peak", *more]
    print_row("Case", "Peer", *figures)
    print("|---|---|" + "--:|" * len(figures))


def print_results(
    title: str, case: str, results: dict[str, Result], peak_rate: float, more: Sequence[str] = ()
) -> None:
    """A row for each peer, the fastest first. `peak_rate` is in operations a microsecond."""
    ours = results[OURS]
    peers = sorted((result.microseconds, result.peak_bytes, name) for name, result in results.items() if name != OURS)
    for microseconds, peak_bytes, name in peers or [(math.nan, math.nan, "")]:
        cells = [
            *(f"{took / 1000:,.{3 if took < 1e4 else 1}f}" for took in (ours.microseconds, microseconds)),
            f"{microseconds / ours.microseconds:.2f}{TIMES}",
            *(f"{peak / 1e6:,.0f}" for peak in (ours.peak_bytes, peak_bytes)),
            f"{ours.peak_bytes / peak_bytes:.2f}{TIMES}" if peak_bytes else "",
            f"{flop(case) / ours.microseconds / peak_rate:.0%}",
        ]
        print_row(f"`{title}`", name, *("" if "nan" in cell else cell for cell in cells), *more)
