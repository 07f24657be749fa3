"""Has NVIDIA's NVRTC compile the kernels that a run on the stand-in recorded. It needs no GPU.

It fails if NVRTC refuses a kernel, or if a hot kernel spills registers.
"""

import argparse
import ctypes
import hashlib
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import registers


@dataclass(frozen=True)
class Compiled:
    cubin: bytes
    log: str


@cache
def load(folder: Path) -> ctypes.CDLL:
    # Some wheels have no run path, and then NVRTC finds its built-ins only if they are loaded already.
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so.*"))))
    return ctypes.CDLL(str(next(folder.glob("libnvrtc.so.*"))))


def compile_source(library: ctypes.CDLL, source: str, options: list[str]) -> Compiled:
    """Raises `ValueError` with the compiler's log if it refuses the source."""
    program = ctypes.c_void_p()
    library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(library, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(library, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    try:
        encoded = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
        status = library.nvrtcCompileProgram(program, len(options), encoded)
        log = fetch("ProgramLog").rstrip(b"\0").decode()
        if status != 0:
            raise ValueError(log)
        return Compiled(fetch("CUBIN"), log)
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))


def targets_of(source: str) -> tuple[str, ...]:
    """The oldest GPU that the back end would give this source to, and Hopper if it would get it."""
    if "wgmma.mma_async" in source:
        return ("sm_90a",)
    return ("sm_80",) if "mma.sync" in source else ("sm_75", "sm_90a")


def assemble(folder: Path, source: str) -> dict[str, str]:
    """The assembler's report for each target of a source, whose first line is a comment that gives its options."""
    options = [*source.partition("\n")[0].removeprefix("//").split(), "--ptxas-options=--verbose"]
    reports = {}
    for target in targets_of(source):
        try:
            compiled = compile_source(load(folder), source, [f"--gpu-architecture={target}", *options])
        except ValueError as error:
            raise ValueError(f"{target}: {error}") from None
        if not compiled.cubin.startswith(b"\x7fELF"):
            raise ValueError(f"{target}: the result is not a cubin")
        reports[target] = compiled.log[compiled.log.index("ptxas") :]
    return reports


def check(folder: Path, verdicts: Path, path: Path) -> dict[str, str] | None:
    """The assembler's reports, or `None` if NVRTC refuses the kernel."""
    source = path.read_text()
    accepted = verdicts / f"{hashlib.sha256(source.encode()).hexdigest()}.json"
    if not accepted.exists():
        try:
            # Another worker may have the same source, and must not read a verdict that is half written.
            draft = accepted.with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps(assemble(folder, source)))
            draft.replace(accepted)
        except ValueError as why:
            kept = accepted.with_suffix(".cu")
            kept.write_text(source)
            print(f"NVRTC refuses {kept} for {why}", flush=True)
            return None
    return dict(json.loads(accepted.read_text()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the folder that holds libnvrtc")
    parser.add_argument("sources", type=Path, help="the folder of recorded kernels")
    parser.add_argument("verdicts", type=Path, help="a folder that remembers what has compiled before")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="compile only every Nth kernel")
    parser.add_argument("--registers", action="store_true", help="print each kernel's registers and spills")
    arguments = parser.parse_args()

    # Kernels of one family are of about one length, so a sample in this order has some of each.
    paths = sorted(arguments.sources.glob("*.cu"), key=lambda path: (-path.stat().st_size, path.name))
    if not paths:
        sys.exit(f"There are no kernels in {arguments.sources}, so NVRTC has checked nothing")

    major, minor = ctypes.c_int(), ctypes.c_int()
    load(arguments.library).nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    version = f"{major.value}.{minor.value}"
    verdicts = arguments.verdicts / version
    verdicts.mkdir(parents=True, exist_ok=True)

    sample = paths[:: arguments.every]
    with ProcessPoolExecutor(int(os.environ.get("JOBS", 0)) or None) as pool:
        reports = list(pool.map(partial(check, arguments.library, verdicts), sample))
    usages = [
        registers.read_usage(path.read_text(), target, report)
        for path, by_target in zip(sample, reports, strict=True)
        for target, report in (by_target or {}).items()
    ]
    slow = [usage for usage in usages if usage.is_hot and usage.is_slowed]
    registers.print_table(usages if arguments.registers else slow)
    refused = reports.count(None)
    print(f"NVRTC {version} compiled {len(sample) - refused} of the {len(paths)} kernels, and refused {refused}")
    if slow:
        print(f"{len(slow)} hot kernels spill registers or serialise their tensor cores")
    return int(refused > 0 or bool(slow))


if __name__ == "__main__":
    sys.exit(main())
