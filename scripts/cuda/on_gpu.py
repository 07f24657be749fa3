#!/usr/bin/env python3
"""Checks and times tenshape on this machine's GPU. It needs NVIDIA's driver, and PyTorch built for CUDA.

The checks run side by side while torch.compile compiles, and then the benchmark runs alone. The limits suit 16 cores.
This is the program `run` of the bundle that scripts/make-gpu-bundle packs. It fails if it finds no GPU.
"""

import argparse
import importlib.util
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
DEVICE_TESTS = ["./cuda", "--ignored"]
BENCHMARK = [sys.executable, "benches/gpu.py", "./contestant"]
FILLS_THE_GPU = "running_out_of_memory"
COMPILED = ("gpt2", "resnet18")
NEED_A_CARD = ("large", "memcheck", "racecheck", *(f"compile_{case}" for case in COMPILED))
# From CUDA 13 on, the toolkit's libraries share the first. cuSOLVER links to the last two.
WHEEL_FOLDERS = ("cu13", "cuda_nvrtc", "cublas", "cudnn", "nccl", "cufft", "cusolver", "cusparse", "nvjitlink")
# In seconds, for the steps that run side by side, and for each of the others.
LIMIT = 270


@dataclass
class Step:
    name: str
    command: list[str]
    # What it must print. compute-sanitizer can exit with 0 without having started its program.
    proof: str = r"test result: ok\. [1-9]"
    needs_whole_gpu: bool = False


def skipping(*names: str) -> list[str]:
    return [word for name in names for word in ("--skip", name)]


def steps(gpu_count: int, is_rehearsal: bool) -> list[Step]:
    elsewhere = ["large::", "simulated::", FILLS_THE_GPU, *(["two_devices::"] if gpu_count < 2 else [])]
    # The host's own matches its driver best.
    sanitizer = [shutil.which("compute-sanitizer") or "sanitizer/compute-sanitizer", "--error-exitcode=1"]
    subset = [*DEVICE_TESTS, "kernels::", "training::adamw", "fusion::values", "decoding::any", "quantized::products"]
    benchmark = [*BENCHMARK, "--rehearse" if is_rehearsal else "--compile"]
    return [
        Step("tests", [*DEVICE_TESTS, "--nocapture", *skipping(*elsewhere)]),
        Step("conformance", ["./conformance"], proof=" passed, 0 failed"),
        Step("models", ["./tiny", *(skipping("it_learns") if is_rehearsal else [])]),
        Step("counts", ["./tiny", "--ignored", "--nocapture", "--test-threads=1"]),
        Step("nccl", ["./distributed", "--test-threads=1"]),
        Step("dlpack", [sys.executable, "-m", "unittest", "test_gpu", "test_torch_gpu"], proof=r"(?m)^OK"),
        Step("large", [*DEVICE_TESTS, "large::", "--test-threads=2"]),
        Step("memcheck", [*sanitizer, "--tool=memcheck", *subset]),
        Step("racecheck", [*sanitizer, "--tool=racecheck", *subset]),
        *(Step(f"compile_{case}", [*BENCHMARK, case, "--only-compile"], proof="compiled") for case in COMPILED),
        Step(
            "out_of_memory",
            [*DEVICE_TESTS, FILLS_THE_GPU, "--test-threads=1", *skipping("simulated::")],
            needs_whole_gpu=True,
        ),
        Step("benchmark", benchmark, proof="timed, 0 failed", needs_whole_gpu=True),
    ]


def library_path() -> str:
    """The caller's folders, and then those of NVIDIA's libraries in the package that PyTorch depends on."""
    package = importlib.util.find_spec("nvidia")
    roots = package.submodule_search_locations or [] if package else []
    wheels = [Path(root, name, "lib") for root in roots for name in WHEEL_FOLDERS]
    folders = [os.environ.get("LD_LIBRARY_PATH"), *(str(folder) for folder in wheels if folder.is_dir())]
    return os.pathsep.join(filter(None, folders))


def count_gpus() -> int:
    """Prints the name of the first, or exits with the reason why tenshape cannot use it."""
    probe = subprocess.run([*DEVICE_TESTS, "there_is_a_gpu", "--nocapture"], capture_output=True, text=True)
    print(probe.stderr.strip(), flush=True)
    if probe.returncode:
        sys.exit("FAILED: there is no GPU to test")
    return int(probe.stderr.split()[-1])


def kill(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)


def run_together(chosen: list[Step], limit: float) -> dict[str, tuple[str, float]]:
    """Prints each step's output when it ends, and returns its verdict and its seconds."""
    start, running = time.monotonic(), []
    verdicts: dict[str, tuple[str, float]] = {}
    with ExitStack() as stack:
        for step in chosen:
            log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            process = subprocess.Popen(step.command, stdout=log, stderr=log, start_new_session=True)
            stack.callback(kill, process)
            running.append((step, process, log))
        while len(verdicts) < len(running):
            time.sleep(0.1)
            for step, process, log in running:
                status, seconds = process.poll(), time.monotonic() - start
                if step.name in verdicts or (status is None and seconds < limit):
                    continue
                kill(process)
                log.seek(0)
                print(f"\n## {step.name}\n\n{(output := log.read())}", flush=True)
                verdict = "ok" if status == 0 and re.search(step.proof, output) else "FAILED"
                verdicts[step.name] = ("FAILED: out of time" if status is None else verdict, seconds)
    return verdicts


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    names, form = [step.name for step in steps(1, False)], parser.add_mutually_exclusive_group()
    form.add_argument("--only", nargs="+", choices=names, help="run these steps, with no limit on their time")
    form.add_argument("--time", nargs="+", metavar="CASE", help="only time these cases of benches/gpu_cases.py")
    form.add_argument("--profile", nargs="+", metavar="CASE", help="time them, and print each side's table of ops")
    parser.add_argument("--rehearse", action="store_true", help="the steps that the stand-in can run, untimed")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    os.chdir(HERE)
    os.environ.update(LD_LIBRARY_PATH=library_path(), TEST_DEVICE="cuda", TORCH_CASES="cases")
    if cases := options.time or options.profile:
        flags = [f"--{flag}" for flag in ("profile", "rehearse") if getattr(options, flag)]
        return subprocess.run([*BENCHMARK, *cases, *flags]).returncode

    def is_chosen(step: Step) -> bool:
        return step.name in options.only if options.only else not (options.rehearse and step.name in NEED_A_CARD)

    limit = math.inf if options.only or options.rehearse else LIMIT
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TENSHAPE_KERNEL_CACHE"] = cache
        chosen = list(filter(is_chosen, steps(count_gpus(), options.rehearse)))
        verdicts = run_together([step for step in chosen if not step.needs_whole_gpu], limit)
        for step in chosen:
            verdicts |= run_together([step], limit) if step.needs_whole_gpu else {}

    print("\n## Summary\n")
    for name, (verdict, seconds) in verdicts.items():
        print(f"{name:16} {seconds:4.0f} s  {verdict}")
    return int(any(verdict != "ok" for verdict, _ in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
