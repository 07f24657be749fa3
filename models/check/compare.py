"""Checks the models against PyTorch: results, speed and memory. Exits with 1 if a figure falls short.

Each side is a process of its own, worker.rs or worker.py, so that each has its own peak memory. A worker prints a
line of JSON with the seconds taken and the memory used: once when its libraries are loaded, once when its model is,
and then after each amount of work that it reads from standard input. When that closes, it saves its results.
"""

import argparse
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
from figures import MB, Figure, Reply, identical, logits, logits_from_exact, losses, memory, speed, top_class
from PIL import Image
from safetensors.numpy import load_file

HERE = Path(__file__).parent
PROGRAMS = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target")) / "release"
GPT2 = "openai-community/gpt2"
PROMPT = "Alan Turing theorized that computers would one day become"
# GPT-2's logits are checked on these too.
OTHER_PROMPTS = {
    "one token": "The",
    "scripts and code": 'Größe, 数字, مرحبا 🙂\n\tfn main() { println!("{}", 6 * 7); }',
    "a long text": " ".join((HERE.parent.parent / "LICENSE-APACHE").read_text().split()[:600]),
}
LLAMA = os.environ.get("LLAMA_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
# What the user says in each conversation. The last has a prompt of over 2,000 tokens.
CONVERSATIONS = [
    ["What is the capital of France?", "And of Italy?", "Write a short poem about both."],
    ["Write a Python function that reverses a string."],
    [OTHER_PROMPTS["scripts and code"]],
    [" ".join((HERE.parent.parent / "LICENSE-APACHE").read_text().split()) + " What is this text about?", "Why?"],
]


class Worker:
    def __init__(self, *command: object) -> None:
        self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.started = self.read()
        self.loaded = self.read()
        self.runs: list[Reply] = []

    def read(self) -> Reply:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.process.args!r} stopped with status {self.process.wait()}")
        return Reply(**json.loads(line))

    def run(self, amount: int) -> float:
        # The other side's idle threads spin for a moment before they sleep.
        time.sleep(0.25)
        assert self.process.stdin
        self.process.stdin.write(b"%d\n" % amount)
        self.process.stdin.flush()
        self.runs.append(self.read())
        return self.runs[-1].seconds

    def first_and_last(self) -> tuple[Reply, Reply]:
        return self.started, self.runs[-1]

    def finish(self) -> None:
        self.process.communicate()
        if self.process.returncode:
            sys.exit(f"{self.process.args!r} stopped with status {self.process.returncode}")


def tenshape(*arguments: object) -> Worker:
    return Worker(PROGRAMS / "check-worker", *arguments)


def pytorch(beside: Worker, *arguments: object) -> Worker:
    return Worker(sys.executable, HERE / "worker.py", beside.started.threads, *arguments)


def program(name: str, *arguments: object) -> str:
    """What one of the real programs prints."""
    return subprocess.run([PROGRAMS / name, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def alternating(ours: Worker, theirs: Worker, amount: int, rounds: int) -> tuple[list[float], list[float]]:
    """Each side's times, after a warm-up. They take turns, so that a drift in the machine's speed hits both alike."""
    times = [(ours.run(amount), theirs.run(amount)) for _ in range(1 + rounds)][1:]
    return [mine for mine, _ in times], [other for _, other in times]


def check_classifier(folder: Path, data: Path) -> Iterator[Figure]:
    start = time.perf_counter()
    printed = program("fashion-mnist", "--data", data, "--out", folder)
    seconds = time.perf_counter() - start
    *_, trained, reloaded = map(float, re.findall(r"test accuracy ([\d.]+)%", printed))
    yield Figure("test accuracy", f"{trained:.2f}%", "at least 90%", trained >= 90)
    yield Figure("time to train and test", f"{seconds:.0f} s", "at most 600 s", seconds <= 600)
    yield Figure("accuracy once reloaded", f"{reloaded:.2f}%", "the same", reloaded == trained)

    results = folder / "theirs.safetensors"
    ours = tenshape("fashion-mnist", data)
    theirs = pytorch(ours, "fashion-mnist", data, folder / "classifier.safetensors", results)
    # 14 turns of 67 steps are the 938 of one epoch.
    mine, other = map(sum, alternating(ours, theirs, 67, 14))
    yield speed("one epoch", f"{mine:.1f} s", f"{other:.1f} s", other / mine, 0.9)
    yield memory(ours.first_and_last(), theirs.first_and_last())

    ours.run(67)
    early, late = ours.runs[0].resident / MB, ours.runs[-1].resident / MB
    yield Figure("memory over 1,005 steps", f"from {early:.1f} MB to {late:.1f} MB", "within 5%", late <= 1.05 * early)
    ours.finish()
    theirs.finish()
    # A near tie may fall either way for an image or two.
    accuracy = 100 * float(load_file(results)["accuracy"])
    yield Figure("the checkpoint in PyTorch", f"{accuracy:.2f}%", "within 2 images", abs(accuracy - trained) < 0.025)


def check_gpt2(folder: Path, _: Path) -> Iterator[Figure]:
    our_results, their_results = folder / "ours.safetensors", folder / "theirs.safetensors"
    ours = tenshape("gpt2", our_results, PROMPT, *OTHER_PROMPTS.values())
    theirs = pytorch(ours, "gpt2", their_results, PROMPT, *OTHER_PROMPTS.values())
    mine, other = (50 / median(times) for times in alternating(ours, theirs, 50, 5))
    yield speed("tokens a second", f"{mine:.1f}", f"{other:.1f}", mine / other, 1.2)
    yield memory(ours.first_and_last(), theirs.first_and_last())
    ours.finish()
    theirs.finish()

    got, expected = load_file(our_results), load_file(their_results)
    ratio = ours.loaded.peak / int(got["weight_bytes"])
    measured = f"{ours.loaded.peak / MB:.0f} MB: {ratio:.2f}x the weights"
    yield Figure("peak memory while loading", measured, "below 1.3x", ratio < 1.3)
    text = program("gpt2", "--greedy", "--tokens", 50, PROMPT)
    yield identical("50 greedy tokens", np.array_equal(got["tokens.0"], expected["tokens.0"]))
    yield identical("the text that the program prints", text == expected["text"].tobytes().decode() + "\n")
    yield logits(got["logits.0"], expected["logits.0"])
    for index, name in enumerate(OTHER_PROMPTS, start=1):
        tokens, found = f"tokens.{index}", f"logits.{index}"
        yield identical(f"tokens of {name}", np.array_equal(got[tokens], expected[tokens]))
        yield logits_from_exact(f"logits of {name}", got[found], expected[found], expected[f"exact.{index}"])

    attention = tenshape("attention")
    attention.run(4096)
    attention.run(16384)
    attention.finish()
    # Quadratic growth would be 16x. The first run's freed blocks are kept for reuse, so linear growth is 5x.
    short, long = ((run.peak - attention.loaded.peak) / MB for run in attention.runs)
    measured = f"from {short:.0f} MB to {long:.0f} MB: {long / short:.1f}x"
    yield Figure("attention's memory at 4x the length", measured, "at most 6x", long <= 6 * short)


def check_llama(folder: Path, _: Path) -> Iterator[Figure]:
    """Both sides compute in float32, from the same bfloat16 weights."""
    our_results, their_results = folder / "ours.safetensors", folder / "theirs.safetensors"
    reference = [HERE / "llama_reference.py", LLAMA, their_results, json.dumps(CONVERSATIONS)]
    subprocess.run([sys.executable, *map(str, reference)], check=True)
    tenshape("llama", LLAMA, their_results, our_results).finish()
    got, expected = load_file(our_results), load_file(their_results)
    lengths = [len(expected[f"prompt.{turn}"]) for turn in range(sum(map(len, CONVERSATIONS)))]
    for turn, length in enumerate(lengths):
        answer, found = f"answer.{turn}", f"logits.{turn}"
        yield identical(
            f"{len(got[answer])} greedy tokens after {length}", np.array_equal(got[answer], expected[answer])
        )
        yield logits(got[found], expected[found])
    yield Figure("the longest prompt", f"{max(lengths)} tokens", "at least 2,000", max(lengths) >= 2000)


def check_resnet18(folder: Path, _: Path) -> Iterator[Figure]:
    image, our_results, their_results = folder / "image.png", folder / "ours.safetensors", folder / "theirs.safetensors"
    bands = [Image.effect_mandelbrot((480, 360), (-2, -1.1, 0.9, 1.1), quality) for quality in (12, 30, 90)]
    Image.merge("RGB", bands).save(image)

    ours = tenshape("resnet18", image, our_results)
    theirs = pytorch(ours, "resnet18", image, our_results, their_results)
    got, expected = load_file(our_results), load_file(their_results)
    yield logits(got["logits"], expected["logits"])
    # PIL rounds to bytes between its two passes, so the pixels cannot be identical. A level is 0.017 once normalised.
    error = float(np.abs(got["input"] - expected["input"]).mean())
    yield Figure("mean error in the preprocessed image", f"{error:.4f}", "below 0.017, one level", error < 0.017)
    yield top_class(program("resnet18", image), got["logits"], expected["logits"], expected["name"].tobytes().decode())

    for batch, rounds in [(1, 21), (16, 7)]:
        mine, other = (1000 * median(times) for times in alternating(ours, theirs, batch, rounds))
        yield speed(f"a batch of {batch}", f"{mine:.1f} ms", f"{other:.1f} ms", other / mine, 0.9)
    yield memory(ours.first_and_last(), theirs.first_and_last())
    ours.finish()
    theirs.finish()


def check_train_gpt(folder: Path, _: Path) -> Iterator[Figure]:
    """PyTorch tokenises the text and cuts the batches itself, and always trains in float32."""
    text, root = folder / "text.txt", HERE.parent.parent
    text.write_text("<|endoftext|>".join(path.read_text() for path in sorted(root.glob("src/guide/*.md"))))
    for name, start, rate, tolerance in [
        ("from scratch", [], 1e-3, 1e-3),
        ("from scratch in bf16", ["--dtype", "bf16"], 1e-3, 2e-2),
        ("from the hub", ["--model", GPT2], 5e-5, 1e-3),
    ]:
        options = {"steps": 20, "batch-size": 2, "accumulate": 2, "context": 32, "learning-rate": rate}
        out, first = folder / "run", folder / name
        arguments = [text, "--out", out, *start, *(f"--{option}={value}" for option, value in options.items())]
        if GPT2 not in start:
            program("train_gpt", *arguments, "--stop-after", 0)
            shutil.copytree(out, first)
        program("train_gpt", *arguments)
        rows = csv.DictReader((out / "losses.csv").read_text().splitlines())
        ours = [float(row["loss"]) for row in rows if row["loss"]]
        shutil.rmtree(out)
        reference = [HERE / "train_reference.py", text, GPT2, GPT2 if GPT2 in start else first, json.dumps(options)]
        theirs = json.loads(subprocess.check_output([sys.executable, *map(str, reference)]))
        yield losses(f"20 losses {name}", ours, theirs, tolerance)


CHECKS: dict[str, Callable[[Path, Path], Iterator[Figure]]] = {
    "fashion-mnist": check_classifier,
    "gpt2": check_gpt2,
    "llama": check_llama,
    "resnet18": check_resnet18,
    "train_gpt": check_train_gpt,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of Fashion-MNIST")
    parser.add_argument("models", nargs="+", choices=CHECKS)
    options = parser.parse_args()

    missed = 0
    for model in options.models:
        print(model, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            for figure in CHECKS[model](Path(folder), options.data):
                verdict = "" if figure.is_met else "  MISSED"
                print(f"  {figure.name:38} {figure.measured:50} ({figure.target}){verdict}", flush=True)
                missed += not figure.is_met
    print(f"{missed} missed" if missed else "every figure meets its target")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
