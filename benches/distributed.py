#!/usr/bin/env python3
"""Times a transformer's training step on one rank and on two, of one thread each, beside PyTorch's DDP on gloo.

Every rank has a whole batch of its own, and the two sides' first losses must agree. The ranks talk through this
machine's memory and loopback. It installs Debian's MPIs if they are missing. Run it on a quiet machine.

It ends with the efficiency to expect on 8 and 64 GPUs. That is a calculation: nothing here runs on a GPU.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import steps
from cases import TRAINING
from compare import ENVIRONMENT, HERE, OURS, TIMES, build, print_row, python_with_torch

DDP, SHARDED = "PyTorch DDP", f"{OURS}, sharded"
ONE_THREAD = dict.fromkeys(("RAYON_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# What the calculation assumes of H100s, in machines of 8. Each rate is about 80% of the link's nominal one: NVLink's
# 450 GB/s each way, and a network card of 400 Gbit/s that one ring passes through.
BUS_BYTES_PER_SECOND = {8: 360e9, 64: 40e9}
HOP_SECONDS = 5e-6
GPU_FLOP_PER_SECOND = 0.4 * 800e12
BACKWARD_SHARE = 2 / 3
BUCKET_BYTES = 25 << 20
GPT2 = "gpt:12x12x768x50257 bf16 16x1024"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", nargs="?", default="gpt_12m_f32", help="a GPT step in f32, named or as in cases.py")
    parser.add_argument("--mpi", choices=["openmpi", "mpich"], default="openmpi")
    parser.add_argument("--rounds", type=int, default=3, help="how often each side is started (default: 3)")
    parser.add_argument("--steps", type=int, default=3, help="the steps that are timed in each round (default: 3)")
    parser.add_argument("--gpu-step", type=float, metavar="MS", help=f"one GPU's measured time for `{GPT2}`")
    parser.add_argument("--contestant", metavar="PROGRAM", help="use this build of benches/contestants")
    return parser.parse_args()


def figures_of(commands: list[list[str]]) -> list[float]:
    """Runs the commands together, and returns the numbers that the first prints."""
    environment = {**ENVIRONMENT, **ONE_THREAD, "GLOO_SOCKET_IFNAME": "lo"}
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) for command in commands]
    try:
        printed = processes[0].communicate()[0]
        if any(process.wait() for process in processes):
            sys.exit(f"{' '.join(commands[0])} failed")
        return list(json.loads(printed))
    finally:
        for process in processes:
            process.kill()


def run_ours(command: list[str], mpi: str, ranks: int) -> list[float]:
    launch = 'source "$0" && mpirun_for "$1" "$2" && exec "${mpirun[@]}" "${@:3}"'
    return figures_of([["bash", "-c", launch, str(HERE.parent / "scripts" / "mpi.sh"), mpi, str(ranks), *command]])


def run_pytorch(command: list[str], ranks: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        return figures_of([[*command, str(rank), str(ranks), f"{folder}/meeting"] for rank in range(ranks)])


def efficiency(step_seconds: float, gradient_bytes: float, last_bytes: float, gpus: int) -> tuple[float, float]:
    """With no overlap, and with all but the `last_bytes` overlapping backward. Each bucket goes round a ring twice."""

    def seconds(size: float) -> float:
        hops = 2 * (gpus - 1)
        return hops * (size / gpus / BUS_BYTES_PER_SECOND[gpus] + HOP_SECONDS * max(size / BUCKET_BYTES, 1))

    exposed = seconds(last_bytes) + max(seconds(gradient_bytes - last_bytes) - BACKWARD_SHARE * step_seconds, 0)
    return step_seconds / (step_seconds + seconds(gradient_bytes)), step_seconds / (step_seconds + exposed)


def parameters(case: str) -> tuple[int, int]:
    """The number in a GPT, and in its embeddings, whose gradients are the last to be complete."""
    name, _, batch = case.split()
    layers, _, width, vocab, _, length = map(int, f"{name.removeprefix('gpt:')}x{batch}".split("x"))
    embeddings = (vocab + length) * width
    return embeddings + layers * (12 * width + 13) * width + 2 * width, embeddings


def print_calculation(case: str, seconds: float, gradient_bytes: float, gpu_seconds: float | None) -> None:
    gpt2_total, gpt2_last = (2 * count for count in parameters(GPT2))
    source = "as given" if gpu_seconds else f"assumed, at {GPU_FLOP_PER_SECOND / 1e12:.0f} TFLOP/s"
    rows = [
        ("This step, as measured on one core", seconds, gradient_bytes, 4 * parameters(case)[1]),
        (f"`{GPT2}`, {source}", gpu_seconds or steps.flop(GPT2) / GPU_FLOP_PER_SECOND, gpt2_total, gpt2_last),
    ]
    rates = " and ".join(f"{rate / 1e9:.0f} GB/s among {gpus}" for gpus, rate in BUS_BYTES_PER_SECOND.items())
    print(f"\nCalculated, not measured: a ring at {rates}, and {HOP_SECONDS * 1e6:.0f} µs a hop.\n")
    headings = [f"{gpus} GPUs{how}" for gpus in BUS_BYTES_PER_SECOND for how in (", no overlap", "")]
    print_row("Step", "ms", "Gradients, MB", *headings)
    print("|---|" + "--:|" * (2 + len(headings)))
    for title, step, total, last in rows:
        shares = [f"{share:.0%}" for gpus in BUS_BYTES_PER_SECOND for share in efficiency(step, total, last, gpus)]
        print_row(title, f"{step * 1000:,.0f}", f"{total / 1e6:.0f}", *shares)


def main() -> None:
    options = parse_options()
    case = TRAINING.get(options.case, options.case)
    if not case.startswith("gpt:") or " f32 " not in case:
        sys.exit(f"{case} is not a step of a GPT in f32")
    program = [options.contestant] if options.contestant else build("tenshape")
    ours = [*program, "cpu", case, str(options.steps)]
    pytorch = [python_with_torch(), str(HERE / "torch_ranks.py"), case, str(options.steps)]
    sides: dict[str, Callable[[int], list[float]]] = {
        OURS: partial(run_ours, ours, options.mpi),
        SHARDED: partial(run_ours, [*ours, "sharded"], options.mpi),
        DDP: partial(run_pytorch, pytorch),
    }
    medians: dict[tuple[str, int], list[float]] = {}
    for number in range(1, options.rounds + 1):
        print(f"Round {number} of {options.rounds}", file=sys.stderr)
        for ranks in (1, 2):
            figures = {name: run(ranks) for name, run in sides.items() if ranks > 1 or name != SHARDED}
            steps.check(case, {name: found[1:3] for name, found in figures.items()})
            for name, found in figures.items():
                medians.setdefault((name, ranks), []).append(statistics.median(found[3:]))

    best = {key: min(times) for key, times in medians.items()}
    best[SHARDED, 1] = best[OURS, 1]
    print_row(f"`{options.case}`", "One rank, ms", "Two ranks, ms", "Tokens a second, over one rank", f"Over {DDP}")
    print("|---|--:|--:|--:|--:|")
    for name in sides:
        one, two = best[name, 1], best[name, 2]
        ratios = (f"{ratio:.2f}{TIMES}" for ratio in (2 * one / two, best[DDP, 2] / two))
        print_row(name, f"{one * 1000:,.0f}", f"{two * 1000:,.0f}", *ratios)
    print_calculation(case, best[OURS, 1], figures[OURS][0], options.gpu_step and options.gpu_step / 1000)


if __name__ == "__main__":
    main()
