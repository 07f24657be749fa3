"""Times reading a prompt of 512 tokens and generating 128 beside llama.cpp, on the same GGUF files and threads.

The two take turns, and each side's best counts. llama.cpp runs with and without its flash attention, and keeps the
faster. It also compares perplexity, and our peak memory with the weights plus the cache. A figure that misses its aim
is in bold, and makes the exit status 1.
"""

import argparse
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from chat_peer import LlamaCpp, run
from compare import HERE, TIMES, print_row

ROOT = HERE.parent
KINDS = ["BF16", "Q8_0", "Q4_0", "Q4_K_M"]
SPEED_AIMS = {"135M": 1.3, "1B": 1.0}
MEMORY_AIM = 1.15
PERPLEXITY_TOLERANCE = 0.01
PROMPT, GENERATED, PERPLEXITY_CHUNKS = 512, 128, 4


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", choices=SPEED_AIMS, default=list(SPEED_AIMS))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=3, help="turns for each side (default: 3)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--text", type=Path, default=ROOT / "ARCHITECTURE.md", help="the text for perplexity")
    parser.add_argument("--work", type=Path, default=ROOT / "target" / "bench-chat", help="a folder for 8 GB of files")
    return parser.parse_args()


def build_ours() -> str:
    options = ["--locked", "--release", "--manifest-path", ROOT / "models" / "Cargo.toml", "--bin", "llama-measure"]
    messages = map(json.loads, run("cargo", "build", *options, "--message-format=json").stdout.splitlines())
    return next(str(message["executable"]) for message in messages if message.get("executable"))


def memory_bandwidth(threads: int) -> float:
    """The bytes a second at which the threads together read 1 GiB, which no cache holds."""
    parts = [np.ones(2**30 // threads, np.uint8) for _ in range(threads)]
    with ThreadPoolExecutor(threads) as pool:

        def seconds() -> float:
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            return time.perf_counter() - start

        return 2**30 / min(seconds() for _ in range(10))


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.misses = options, 0
        self.peer = LlamaCpp(options.work)
        self.peer.build()
        self.program = build_ours()
        self.files = {(size, kind): self.peer.file(size, kind) for size in options.sizes for kind in options.kinds}

    def measure(self, file: Path, *task: object) -> Any:
        return json.loads(run(self.program, "--model", file, "--threads", self.options.threads, *task).stdout)

    def judged(self, figure: str, holds: bool) -> str:
        self.misses += not holds
        return figure if holds else f"**{figure}**"

    def compare_speed(self, size: str, kind: str, bandwidth: float) -> None:
        file, threads = self.files[size, kind], self.options.threads
        ours, theirs, memory = np.zeros(2), np.zeros(2), 0.0
        flash_attention = ["on", "off"]
        for _ in range(self.options.rounds):
            speeds = np.array([self.peer.speeds(file, threads, PROMPT, GENERATED, each) for each in flash_attention])
            theirs = np.maximum(theirs, speeds.max(axis=0))
            flash_attention = [flash_attention[winner] for winner in set(speeds.argmax(axis=0))]
            report = self.measure(file, "speed", "--prompt", PROMPT, "--generate", GENERATED, "--repetitions", 1)
            ours = np.maximum(ours, report["prompt_tokens_per_second"] + report["generated_tokens_per_second"])
            memory = max(memory, report["peak_resident_bytes"] / (report["weight_bytes"] + report["cache_bytes"]))

        cells = []
        for speed, peers in zip(ours.tolist(), theirs.tolist(), strict=True):
            ratio = self.judged(f"{speed / peers:.2f}{TIMES}", speed / peers >= SPEED_AIMS[size])
            cells += [f"{speed:.1f}", f"{peers:.1f}", ratio]
        share = ours[1] * report["weight_bytes"] / bandwidth
        print_row(size, kind, *cells, f"{share:.0%}", self.judged(f"{memory:.2f}{TIMES}", memory <= MEMORY_AIM))

    def compare_perplexity(self, kind: str) -> None:
        file, text = self.files["135M", kind], self.options.text
        ours = self.measure(file, "perplexity", text, "--chunks", PERPLEXITY_CHUNKS)["perplexity"]
        theirs = self.peer.perplexity(file, self.options.threads, text, PERPLEXITY_CHUNKS)
        difference = ours / theirs - 1
        verdict = self.judged(f"{difference:+.2%}", abs(difference) <= PERPLEXITY_TOLERANCE)
        print_row(kind, f"{ours:.3f}", f"{theirs:.3f}", verdict)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row("---", *["--:"] * (len(cells) - 1))


def main() -> None:
    options = parse_options()
    benchmark = Benchmark(options)
    bandwidth = memory_bandwidth(options.threads)
    print(f"{options.threads} threads read memory at {bandwidth / 1e9:.1f} GB/s. Speeds are in tokens a second.")
    peer = ["llama.cpp", "Ratio"]
    print_header("Model", "File", "Prompt", *peer, "Generating", *peer, "Of the bandwidth", "Memory")
    for size, kind in benchmark.files:
        benchmark.compare_speed(size, kind, bandwidth)
    # The larger model's weights are random, so its perplexity says nothing.
    if "135M" in options.sizes:
        print_header("File", "Perplexity", "llama.cpp", "Difference")
        for kind in options.kinds:
            benchmark.compare_perplexity(kind)
    if benchmark.misses:
        sys.exit(f"{benchmark.misses} figures miss their aims")


if __name__ == "__main__":
    main()
