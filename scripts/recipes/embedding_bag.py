"""The recipe for `embedding_bag`."""

from typing import Any

import torch
from torch import Tensor

from .draw import FLOATS, Arguments, Draw, Recipe

TIER = "layers"


def bags(d: Draw) -> Arguments:
    rows, mode, include_last_offset = d.between(1, 5), d.rng.choice(["sum", "sum", "mean", "max"]), d.flag(0.3)
    if d.flag(0.4):
        shape, offsets, include_last_offset = [d.between(1, 4), d.between(1, 5)], None, False
    else:
        shape = [d.between(0, 9)]
        starts = sorted(d.between(0, shape[0]) for _ in range(d.between(0, 3)))
        offsets = torch.tensor([0, *starts, *(shape if include_last_offset else [])])
    return {
        "input": d.index(shape, rows),
        "weight": d.tensor([rows, d.between(1, 5)]),
        "offsets": offsets,
        "mode": mode,
        "per_sample_weights": d.tensor(shape) if mode == "sum" and d.flag() else None,
        "include_last_offset": include_last_offset,
        "padding_idx": d.between(-rows, rows - 1) if d.flag(0.4) else None,
    }


def embedding_bag(indices: Tensor, weight: Tensor, offsets: Tensor | None, *options: Any) -> Tensor:
    names = ("mode", "per_sample_weights", "include_last_offset", "padding_idx")
    return torch.nn.functional.embedding_bag(indices, weight, offsets, **dict(zip(names, options, strict=True)))


RECIPES = {"nn.functional.embedding_bag": Recipe(FLOATS, bags, embedding_bag)}
