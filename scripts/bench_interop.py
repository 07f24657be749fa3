"""Measures what sharing and loading 1 GB cost, beside NumPy, and exits with 1 if a figure misses its target.

    scripts/check-python && . .venv/bin/activate
    maturin develop --release -m python-example/Cargo.toml
    python scripts/bench_interop.py

It needs Linux, 3 GB of memory and 1 GB of disk. Files are read from the page cache.
"""

import importlib
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any

import numpy as np

probes = importlib.import_module("tenshape_example").probes

BYTES = 10**9
ROUNDS = 9
# Prints how far loading raises a fresh process's peak resident memory.
PEAK = """
import re, sys, numpy
from tenshape_example import probes
peak = lambda: int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
before = peak()
loaded = {load}(sys.argv[1])
print(peak() - before)
"""


def report(name: str, figures: str, ratio: float, target: str, is_met: bool) -> bool:
    print(f"{name:24} {figures:42} {ratio:5.2f}x  (target {target}){'' if is_met else '  MISSED'}")
    return is_met


def alternating(*timers: Callable[[], float]) -> list[float]:
    """The median of each timer. They take turns, so that a drift in the machine's speed hits all alike."""
    rounds = [[timer() for timer in timers] for _ in range(ROUNDS)]
    return [median(times) for times in zip(*rounds, strict=True)]


def crossings(array: Any) -> dict[str, Callable[[], object]]:
    held = probes.Held(array).clone()
    # `from_dlpack` would take the array itself through NumPy's protocol.
    producer = SimpleNamespace(__dlpack__=array.__dlpack__)
    return {
        "argument and result": lambda: probes.identity(array),
        "from_numpy": lambda: probes.Held.from_numpy(array),
        "numpy": held.numpy,
        "from_dlpack": lambda: probes.Held.from_dlpack(producer),
        "dlpack": lambda: np.from_dlpack(held.dlpack()),
    }


def sharing(large_array: Any) -> list[bool]:
    calls = 20_000
    small, large = crossings(large_array[:4].copy()), crossings(large_array)
    met = []
    for name in small:
        timers = (partial(timeit.timeit, size[name], number=calls) for size in (small, large))
        few, many = (seconds / calls * 1e9 for seconds in alternating(*timers))
        figures = f"{few:.0f} ns for 16 bytes, {many:.0f} ns for 1 GB"
        met.append(report(name, figures, many / few, "1, within 0.2", many < 1.2 * few))
    return met


def seconds_to_load(load: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    _kept_until_timed = load(path)
    return time.perf_counter() - start


def loading(path: Path) -> list[bool]:
    ours, theirs = alternating(*(partial(seconds_to_load, load, path) for load in (probes.load_npy, np.load)))
    our_peak, their_peak = (
        int(subprocess.check_output([sys.executable, "-c", PEAK.format(load=load), path]))
        for load in ("probes.load_npy", "numpy.load")
    )
    speeds = f"{ours * 1e3:.0f} ms, numpy.load {theirs * 1e3:.0f} ms"
    peaks = f"{our_peak / 1e6:.0f} MB, numpy.load {their_peak / 1e6:.0f} MB"
    return [
        report("load_npy speed", speeds, theirs / ours, "0.9 or more", theirs / ours >= 0.9),
        report("load_npy peak over data", peaks, our_peak / BYTES, "below 1.1", our_peak < 1.1 * BYTES),
    ]


def main() -> int:
    array = np.random.default_rng(0).random(BYTES // 4, dtype=np.float32)
    met = sharing(array)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.npy"
        probes.save_npy(path, array)
        del array
        met += loading(path)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
