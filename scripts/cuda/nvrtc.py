"""Has NVIDIA's NVRTC compile the kernels that a run on the stand-in recorded. It needs no GPU."""

import argparse
import ctypes
import hashlib
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

CAPABILITIES = (75, 90)


@cache
def load(folder: Path) -> ctypes.CDLL:
    # Some wheels have no run path, and then NVRTC finds its built-ins only if they are loaded already.
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so.*"))))
    return ctypes.CDLL(str(next(folder.glob("libnvrtc.so.*"))))


def compile_cubin(library: ctypes.CDLL, source: str, options: list[str]) -> bytes:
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
        if library.nvrtcCompileProgram(program, len(options), encoded) != 0:
            raise ValueError(fetch("ProgramLog").rstrip(b"\0").decode())
        return fetch("CUBIN")
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))


def objection(folder: Path, source: str) -> str | None:
    """Why the NVRTC in `folder` refuses a source, whose first line is a comment that gives its options."""
    options = source.partition("\n")[0].removeprefix("//").split()
    for capability in CAPABILITIES:
        try:
            cubin = compile_cubin(load(folder), source, [f"--gpu-architecture=sm_{capability}", *options])
        except ValueError as error:
            return f"sm_{capability}: {error}"
        if not cubin.startswith(b"\x7fELF"):
            return f"sm_{capability}: the result is not a cubin"
    return None


def check(folder: Path, verdicts: Path, path: Path) -> bool:
    source = path.read_text()
    accepted = verdicts / hashlib.sha256(source.encode()).hexdigest()
    if accepted.exists():
        return True
    if why := objection(folder, source):
        kept = accepted.with_suffix(".cu")
        kept.write_text(source)
        print(f"NVRTC refuses {kept} for {why}", flush=True)
        return False
    accepted.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the folder that holds libnvrtc")
    parser.add_argument("sources", type=Path, help="the folder of recorded kernels")
    parser.add_argument("verdicts", type=Path, help="a folder that remembers what has compiled before")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="compile only every Nth kernel")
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
        accepted = sum(pool.map(partial(check, arguments.library, verdicts), sample))
    targets = " and ".join(f"sm_{capability}" for capability in CAPABILITIES)
    print(f"NVRTC {version} compiled {accepted} of the {len(paths)} kernels for {targets}", end="")
    print(f", and refused {len(sample) - accepted}")
    return int(accepted < len(sample))


if __name__ == "__main__":
    sys.exit(main())
