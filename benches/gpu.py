#!/usr/bin/env python3
"""Times tenshape beside PyTorch on the first GPU, and holds each result against its aim.

It needs a PyTorch that can use the GPU. It exits with 1 only if a case fails or its results differ, since a missed aim
is no fault. Memory is the peak of the tensors that are allocated.
"""

import argparse
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import gpu_cases
import steps
from compare import COMPILED, EAGER, HERE, OURS, TIMES, CaseError, Contestant, print_row, select
from gpu_cases import Case

SHARE_OF_BANDWIDTH = 0.85
# Starting a process and making its operands takes far longer than timing it, so this many do that side by side.
PREPARED_AT_ONCE = 14


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contestant", help="the program `tenshape` of benches/contestants, with the feature `cuda`")
    parser.add_argument("cases", nargs="*", help="names or patterns from gpu_cases.py, or lines as in cases.py")
    parser.add_argument("--compile", action="store_true", help="also time the training steps under torch.compile")
    parser.add_argument("--only-compile", action="store_true", help="fill torch.compile's cache, and time nothing")
    parser.add_argument("--profile", action="store_true", help="also print each side's table of ops")
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes, and PyTorch on the CPU, for the stand-in")
    return parser.parse_intermixed_args()


def is_training(case: Case) -> bool:
    return case.line.startswith(("gpt", "resnet18", "attention"))


class Benchmark:
    def __init__(self, options: argparse.Namespace, side: int) -> None:
        self.options, self.side, self.failures = options, side, 0
        device = "cpu" if options.rehearse else "cuda"
        self.peer = Contestant([sys.executable, str(HERE / "torch_cases.py"), "--device", device], stays=True)
        self.peer.start()

    def peer_time(self, line: str) -> float:
        self.peer.ask(line)
        microseconds = self.peer.time()
        self.peer.finish()
        return microseconds

    @cached_property
    def bandwidth(self) -> float:
        """In bytes a microsecond, reads and writes together."""
        return 8 * self.side**2 / self.peer_time(f"clone f32 {self.side**2}")

    @cached_property
    def peak_rate(self) -> float:
        line = f"matmul bf16 {self.side}x{self.side} {self.side}x{self.side}/10"
        return steps.flop(line) / self.peer_time(line)

    def peers(self, line: str) -> dict[str, str]:
        """The name and the flag of each way in which PyTorch runs a case."""
        dtype = line.split()[1]
        if line.startswith("attention") and dtype != "f32":
            return {f"{EAGER}, flash": "--flash", f"{EAGER}, its own choice": ""}
        if not line.startswith(("gpt", "resnet18")):
            return {EAGER: ""}
        eager = {EAGER: ""} if dtype == "f32" else {f"{EAGER}, {dtype} model": "", f"{EAGER}, autocast": "--autocast"}
        return eager | ({f"{COMPILED}, {dtype} model": "--compile"} if self.options.compile else {})

    def measure(self, line: str, ours: Contestant, answer: list[float]) -> dict[str, steps.Result]:
        # A sample holds several steps, so that the host runs ahead of the GPU as it does in training.
        sample = 0.06 if line.startswith(("gpt", "resnet18")) else 0.004
        results: dict[str, steps.Result] = {}
        for name, flag in self.peers(line).items():
            expected = self.peer.ask(f"{line.removeprefix('captured_')} {flag}")
            try:
                steps.check(line, {OURS: answer, name: expected})
                taken = steps.take_turns({OURS: ours, name: self.peer}, 0, sample, "wall")
                if self.options.profile and not results:
                    ours.ask("profile")
                    self.peer.ask("profile")
            finally:
                self.peer.finish()
            results[name] = taken[name]
            results[OURS] = min(taken[OURS], results.get(OURS, taken[OURS]))
        return results

    def run(self, cases: dict[str, Case]) -> None:
        names = list(cases)
        for first in range(0, len(names), PREPARED_AT_ONCE):
            ours = {name: Contestant([self.options.contestant, "cuda"]) for name in names[first:][:PREPARED_AT_ONCE]}
            with ThreadPoolExecutor(PREPARED_AT_ONCE) as pool:
                answers = {name: pool.submit(ours[name].ask, cases[name].line) for name in ours}
            for name, answer in answers.items():
                try:
                    self.report(name, cases[name], self.measure(cases[name].line, ours[name], answer.result()))
                except CaseError as error:
                    self.failures += 1
                    print_row(f"`{name}`", f"FAILED: {error}")
            with ThreadPoolExecutor(PREPARED_AT_ONCE) as pool:
                list(pool.map(Contestant.finish, ours.values()))

    def report(self, name: str, case: Case, results: dict[str, steps.Result]) -> None:
        ours = results[OURS].microseconds
        # The aims are set against the fastest eager peer, and for attention against the flash kernel.
        rivals = [result for peer, result in results.items() if peer.startswith(EAGER) and "choice" not in peer]
        speed_up = min(rivals).microseconds / ours
        verdict = [f"{case.speed_up}{TIMES}", "yes" if speed_up >= case.speed_up else "no"] if case.speed_up else []
        if is_training(case):
            steps.print_results(name, case.line, results, self.peak_rate, verdict)
            return
        share = case.bytes_moved / ours / self.bandwidth if case.bytes_moved else math.nan
        if case.bytes_moved and not verdict:
            verdict = [f"{SHARE_OF_BANDWIDTH:.0%}", "yes" if share >= SHARE_OF_BANDWIDTH else "no"]
        cells = [f"{ours:,.1f}", f"{min(rivals).microseconds:,.1f}", f"{speed_up:.2f}{TIMES}"]
        print_row(f"`{name}`", *cells, f"{share:.0%}" if case.bytes_moved else "", *verdict)


def main() -> int:
    options = parse_options()
    # A matrix of 8192 by 8192 is several times the size of any card's cache.
    side = 64 if options.rehearse else 8192
    known = gpu_cases.training(options.rehearse) | gpu_cases.memory_bound(side) | gpu_cases.others(side)
    known |= gpu_cases.science(side)
    lines = select({name: case.line for name, case in known.items()}, options.cases)
    cases = {name: known.get(name, Case(line)) for name, line in lines.items()}
    benchmark = Benchmark(options, side)
    if options.only_compile:
        for line in lines.values():
            benchmark.peer.ask(f"{line} --compile")
            benchmark.peer.finish()
        print("compiled")
        return 0

    if training := {name: case for name, case in cases.items() if is_training(case)}:
        steps.print_heading("Aim", "Met")
        benchmark.run(training)
        print(f"\nThe peak is that of a large product in bf16: {benchmark.peak_rate / 1e6:,.0f} TFLOP/s.\n")
    if ops := {name: case for name, case in cases.items() if not is_training(case)}:
        print_row("Case", f"{OURS}, µs", f"{EAGER}, µs", f"Over {EAGER}", "Of the bandwidth", "Aim", "Met")
        print("|---|" + "--:|" * 6)
        benchmark.run(ops)
        print(f"\nThe bandwidth is that of a copy, which reads and writes {benchmark.bandwidth / 1000:,.0f} GB/s.\n")
    print(f"{len(cases) - benchmark.failures} cases timed, {benchmark.failures} failed")
    return int(benchmark.failures > 0)


if __name__ == "__main__":
    sys.exit(main())
