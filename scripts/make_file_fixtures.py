"""Rewrites tests/files/fixtures with real NumPy and safetensors, so that the Rust tests need neither.

Unless its name says otherwise, each array is `0, 1, .. 23` in the shape (2, 3, 4).
A complex one is that times `1 - 2j`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.lib import format as npy

FOLDER = Path(__file__).parent.parent / "tests" / "files" / "fixtures"
DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    counting = np.arange(24).reshape(2, 3, 4)
    for major in (1, 2, 3):
        with (FOLDER / f"version{major}.npy").open("wb") as file:
            npy.write_array(file, counting.astype("<f4"), version=(major, 0))
    singles: dict[str, Any] = {
        "fortran_big_endian": np.asfortranarray(counting.astype(">f8")),
        "rank0": np.float64(2.5),
        "empty": np.zeros((0, 3), "f4"),
        "int16": counting.astype("i2"),
        "bool_bytes": np.array([0, 1, 2, 255], "u1").view(bool),
        "object": np.array([{}], dtype=object),
        "structured": np.zeros(2, [("x", "f4"), ("é", "i4")]),
        "complex64": (counting * (1 - 2j)).astype("<c8"),
        "complex128_big_endian": np.asfortranarray((counting * (1 - 2j)).astype(">c16")),
        "strings": np.array(["a", "bc"]),
        "dates": np.array(["2020-01-01"], "datetime64[D]"),
        "rank9": np.zeros((1,) * 9),
        "uint64_too_large": np.array([1, 2**63], "u8"),
    }
    for name, array in singles.items():
        np.save(FOLDER / f"{name}.npy", array)

    every_form: dict[str, Any] = {
        f"{dtype} {endian} {order}": counting.astype(endian + dtype).copy(order)
        for dtype in DTYPES
        for endian in "<>"
        for order in ("C", "F")
    }
    np.savez_compressed(FOLDER / "every_form.npz", **every_form)
    limits: dict[str, Any] = {d: np.array([np.iinfo(d).min, np.iinfo(d).max], d) for d in ("i1", "i2", "u2", "u4")}
    np.savez(FOLDER / "limits.npz", **limits)
    tensors = {dtype: counting.astype(dtype) for dtype in DTYPES}
    safetensors.numpy.save_file(tensors, FOLDER / "every_dtype.safetensors", metadata={"format": "np"})
    safetensors.numpy.save_file({"z": singles["complex64"]}, FOLDER / "complex64.safetensors")


if __name__ == "__main__":
    main()
