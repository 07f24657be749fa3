"""Rewrites the files of `torch.save` in tests/files/fixtures, so that the Rust tests need no PyTorch.

Unless its name says otherwise, each tensor in the two `every_form` files is `0, 1, .. 23` in the shape (2, 3, 4).
"""

import os
from pathlib import Path
from typing import Any

import torch

FOLDER = Path(__file__).parent.parent / "tests" / "files" / "fixtures"
DTYPES = ["float32", "float64", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8", "bool"]


class MakesFolder:
    """Unpickling it in Python would call a function."""

    def __reduce__(self) -> tuple[Any, ...]:
        return os.mkdir, ("made-by-a-pickle",)


def main() -> None:
    counting = torch.arange(24.0).view(2, 3, 4)
    every_form = {dtype: counting.to(getattr(torch, dtype)) for dtype in DTYPES} | {
        "parameter": torch.nn.Parameter(counting),
        "tied": counting,
        "strided": counting.permute(2, 0, 1).contiguous().permute(1, 2, 0),
        "offset": torch.arange(-24.0, 48).view(3, 2, 3, 4)[1],
        "expanded": torch.arange(2.0).expand(3, 2),
        "scalar": torch.tensor(2.5),
        "empty": torch.zeros(0, 3),
    }
    torch.save(every_form, FOLDER / "every_form.pt")
    torch.save(every_form, FOLDER / "every_form_legacy.bin", _use_new_zipfile_serialization=False)

    linear = torch.nn.Linear(3, 2)
    linear.load_state_dict({"weight": torch.arange(6.0).view(2, 3), "bias": torch.tensor([-1.0, 1.0])})
    optimizer = torch.optim.SGD(linear.parameters())
    others: dict[str, Any] = {
        "linear": linear.state_dict(),
        "training": {"model": linear.state_dict(), "optimizer": optimizer.state_dict(), "epoch": 3},
        "whole_model": torch.nn.Sequential(linear),
        "code": {"weight": counting, "hook": MakesFolder()},
        "one_tensor": counting,
        "complex": {"weight": counting.to(torch.complex64)},
        "negated": {"weight": (counting * 1j).conj().imag},
        "sparse": {"weight": counting.to_sparse()},
        "huge_view": {"weight": torch.zeros(1).expand(1 << 30)},
    }
    for name, value in others.items():
        torch.save(value, FOLDER / f"{name}.pt")


if __name__ == "__main__":
    main()
