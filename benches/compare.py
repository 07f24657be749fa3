#!/usr/bin/env python3
"""Times tenshape beside PyTorch eager, candle and torch.compile, and prints a table of ratios.

It needs Rust, and a C++ compiler for torch.compile. If this Python lacks PyTorch, it is installed in benches/.venv.

Each contestant runs each case in a process of its own, and their results must agree. Then they take turns. That is done
in several rounds, and the best median of each is compared. Run it on a quiet machine.
"""

import argparse
import importlib.util
import os
import statistics
import subprocess
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path

import chart
from cases import CASES, FUSED, SWEEP

HERE = Path(__file__).resolve().parent
OURS, EAGER, CANDLE, COMPILED = "tenshape", "PyTorch", "candle", "torch.compile"
# Settings that pin a BLAS to an old kernel would slow the peers.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
TIMES = "\N{MULTIPLICATION SIGN}"
TOLERANCES = {"f64": 1e-9, "f32": 2e-4, "f16": 4e-3, "bf16": 3e-2}
TURNS_PER_ROUND = 2

# The best time of each contestant, in microseconds.
Times = dict[str, float]


def build(name: str) -> list[str]:
    package = HERE / "contestants"
    options = ["--release", "--features", name, "--bin", name, "--target-dir", str(package / "target")]
    subprocess.run(["cargo", "build", *options], cwd=package, check=True)
    return [str(package / "target" / "release" / name)]


def python_with_torch() -> str:
    if importlib.util.find_spec("torch"):
        return sys.executable
    python = HERE / ".venv" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", HERE / ".venv"], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "torch", "numpy"], check=True)
    return str(python)


class CaseError(SystemExit):
    """A contestant failed, or gave another result. Unless it is caught, the program exits with its message."""


class Contestant:
    """A program that speaks as contestants/src/lib.rs describes. One that `stays` up serves case after case."""

    def __init__(self, command: list[str], stays: bool = False) -> None:
        self.command, self.stays = command, stays
        self.process: subprocess.Popen[str] | None = None

    def start(self) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        self.process = self.process or subprocess.Popen(
            self.command, stdin=pipe, stdout=pipe, text=True, env=ENVIRONMENT
        )
        return self.process

    def ask(self, line: str) -> list[float]:
        process = self.start()
        assert process.stdout
        print(line, file=process.stdin, flush=True)
        if answer := process.stdout.readline().split():
            return [float(word) for word in answer]
        self.process = None
        raise CaseError(f"{' '.join(self.command)} ended with status {process.wait()} at {line!r}")

    def time(self, sample_seconds: float = 0.003, clock: str = "wall") -> float:
        # The last one's threads may still be spinning.
        time.sleep(0.03)
        return self.ask(f"time {sample_seconds} {clock}")[0]

    def finish(self) -> None:
        if self.process and self.stays:
            self.ask("finish")
        elif self.process:
            self.process.communicate("finish\n")
            self.process = None


def agrees(case: str, found: list[float], expected: list[float]) -> bool:
    """Compares fingerprints: the element count, the typical size, and some of the elements."""
    words = case.replace(":", " ").split()
    # Random draws differ, so only their statistics can agree.
    is_random = words[0] in ("randn", "randperm")
    compared, tolerance = (2, 1e-2) if is_random else (None, max(TOLERANCES.get(word, 0) for word in words))
    pairs = list(zip(found, expected, strict=True))[1:compared]
    return found[0] == expected[0] and all(abs(a - b) <= tolerance * max(abs(b), expected[1]) for a, b in pairs)


def measure(case: str, contestants: dict[str, Contestant], turns: int) -> Times:
    fingerprints = {name: contestant.ask(case) for name, contestant in contestants.items()}
    for name, found in fingerprints.items():
        if not agrees(case, found, fingerprints[EAGER]):
            raise CaseError(f"{case}: {name} gives {found}, but {EAGER} gives {fingerprints[EAGER]}")
    taken = [{name: contestant.time() for name, contestant in contestants.items()} for _ in range(turns)]
    for contestant in contestants.values():
        contestant.finish()
    return best(taken)


def best(taken: list[Times]) -> Times:
    return {name: min(times[name] for times in taken) for name in taken[0]}


def measure_all(cases: dict[str, str], everyone: dict[str, Contestant], rounds: int) -> dict[str, Times]:
    """Each round starts new processes, since where one's pages happen to lie moves its times by up to 15%."""
    taken: dict[str, list[Times]] = {name: [] for name in cases}
    for number in range(1, rounds + 1):
        print(f"Round {number} of {rounds}", file=sys.stderr)
        for name, case in cases.items():
            entered = {who: everyone[who] for who in everyone if who != COMPILED or case.split()[0] in FUSED}
            taken[name].append(measure(case, entered, TURNS_PER_ROUND))
    return {name: best(times) for name, times in taken.items()}


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def speed_ups(times: Times) -> list[float]:
    """Over PyTorch eager, and over the fastest peer."""
    return [times[EAGER] / times[OURS], min(took for name, took in times.items() if name != OURS) / times[OURS]]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", help="names or patterns such as 'add*', or lines as in cases.py")
    parser.add_argument("--rounds", type=int, default=5, help="how often to go through the cases (default: 5)")
    parser.add_argument("--sweep", action="store_true", help="time other shapes and dtypes, beside PyTorch eager alone")
    parser.add_argument("--skip", action="append", default=[], choices=[CANDLE, COMPILED], help="leave a peer out")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the speed-ups in this file")
    return parser.parse_args()


def select(known: dict[str, str], patterns: list[str]) -> dict[str, str]:
    selected = {}
    for pattern in patterns or ["*"]:
        matches = {name: case for name, case in known.items() if fnmatchcase(name, pattern)}
        if not matches and (" " not in pattern or "*" in pattern):
            sys.exit(f"no case matches {pattern!r}")
        selected.update(matches or {pattern: pattern})
    return selected


def main() -> None:
    options = parse_options()
    cases = select({case: case for case in SWEEP} if options.sweep else CASES, options.cases)
    pytorch = [python_with_torch(), str(HERE / "torch_cases.py")]
    everyone = {OURS: Contestant(build("tenshape")), EAGER: Contestant(pytorch, stays=True)}
    if not options.sweep and CANDLE not in options.skip:
        everyone[CANDLE] = Contestant(build("candle"))
    if not options.sweep and COMPILED not in options.skip:
        everyone[COMPILED] = Contestant([*pytorch, "--compile"], stays=True)

    results = measure_all(cases, everyone, max(options.rounds, 1))
    print_row("Case", *(f"{name}, µs" for name in everyone), f"Over {EAGER}", "Over the fastest")
    print("|---|" + "--:|" * (len(everyone) + 2))
    for name, times in results.items():
        cells = [f"{times[who]:,.{2 if times[who] < 100 else 0}f}" if who in times else "" for who in everyone]
        print_row(f"`{name}`", *cells, *(f"{ratio:.2f}{TIMES}" for ratio in speed_ups(times)))
    means = [statistics.geometric_mean(column) for column in zip(*map(speed_ups, results.values()), strict=True)]
    print_row("Geometric mean", *[""] * len(everyone), *(f"{mean:.2f}{TIMES}" for mean in means))

    if options.chart:
        ratios = {
            name: {who: times[EAGER] / took for who, took in times.items() if who != EAGER}
            for name, times in results.items()
        }
        options.chart.write_text(chart.draw(ratios, f"Speed over {EAGER} eager: geometric mean {means[0]:.2f}"))


if __name__ == "__main__":
    main()
