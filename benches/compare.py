"""Times tenshape beside PyTorch eager, and prints a table of ratios. It needs `pip install torch`.

Each contestant runs each case in a process of its own. They take turns, and the best median of each is compared.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
PYTORCH = [sys.executable, str(HERE / "torch_cases.py")]
# Settings that pin NumPy's BLAS to an old kernel would slow the peer.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}


def build() -> str:
    command = ["cargo", "bench", "--bench", "cases", "--no-run", "--message-format=json-render-diagnostics"]
    messages = subprocess.run(command, cwd=HERE, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return str(next(path for line in reversed(messages) if (path := json.loads(line).get("executable"))))


class Contestant:
    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=ENVIRONMENT)
        self.checksum = self.read()

    def read(self) -> float:
        assert self.process.stdout
        return float(self.process.stdout.readline())

    def round(self) -> float:
        # The other's threads may still be spinning.
        time.sleep(0.05)
        print(file=self.process.stdin, flush=True)
        return self.read()


def measure(case: str, executable: str, rounds: int) -> tuple[float, float]:
    theirs, ours = Contestant([*PYTORCH, case]), Contestant([executable, case])
    # The two draw different random numbers, so only their statistics can agree.
    if not math.isclose(ours.checksum, theirs.checksum, rel_tol=1e-2 if case.startswith("randn") else 1e-4):
        sys.exit(f"{case}: the checksum is {ours.checksum}, but PyTorch's is {theirs.checksum}")
    times = [(theirs.round(), ours.round()) for _ in range(rounds)]
    for contestant in (theirs, ours):
        contestant.process.communicate()
    return min(pair[0] for pair in times), min(pair[1] for pair in times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="all of them by default")
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    executable = build()

    print("| Case | PyTorch, µs | tenshape, µs | Speed-up |\n|---|--:|--:|--:|")
    ratios = []
    for case in options.cases or subprocess.check_output(PYTORCH, text=True).split():
        theirs, ours = measure(case, executable, options.rounds)
        ratios.append(theirs / ours)
        digits = 3 if theirs < 10 else 0
        print(f"| `{case}` | {theirs:,.{digits}f} | {ours:,.{digits}f} | {ratios[-1]:.2f} |", flush=True)
    print(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
