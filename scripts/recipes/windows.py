"""The recipes for convolution and pooling in one and three dimensions, transposed convolution, and padding."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F

from .draw import FLOATS, NUMBERS, Arguments, Draw, Recipe
from .functional import batch, convolution, numbers

TIER = "layers"
RECIPES: dict[str, Recipe] = {}
WITH_INT64 = [*FLOATS, torch.int64]


def add(op: str, dtypes: list[torch.dtype], arguments: Callable[[Draw], Arguments]) -> None:
    RECIPES[f"nn.functional.{op}"] = Recipe(dtypes, arguments, getattr(F, op))


def signal(d: Draw, dims: int) -> torch.Tensor:
    return d.tensor([*batch(d), d.between(1, 2), *numbers(d, dims, 2, 10 - 2 * dims + (dims == 3))])


def transposed(d: Draw, dims: int) -> Arguments:
    groups, channels, filters = d.rng.choice([1, 1, 2]), d.between(1, 2), d.between(1, 2)
    stride, dilation = numbers(d, dims, 1, 2 if dims == 3 else 3), numbers(d, dims, 1, 3 if d.flag(0.4) else 1)
    leading, sizes, kernel = batch(d), numbers(d, dims, 1, 6 - dims), numbers(d, dims, 1, 2 if dims == 3 else 4)
    padding, extra = [], []
    for size, taps, step, gap in zip(sizes, kernel, stride, dilation, strict=True):
        # PyTorch does not check the output padding of an empty batch, and only some of its back ends give a size of 0.
        extra.append(d.between(0, max(step, gap) - (0 in leading or d.flag(0.95))))
        whole = (size - 1) * step + (taps - 1) * gap + 1 + extra[-1]
        padding.append(d.between(0, min((whole - 1) // 2, 2)))
    return {
        "input": d.finite([*leading, groups * channels + d.flag(0.03), *sizes]),
        "weight": d.finite([groups * channels, filters, *kernel]),
        "bias": d.finite([groups * filters]) if d.flag() else None,
        "stride": stride,
        "padding": padding,
        "output_padding": extra,
        "groups": groups,
        "dilation": dilation,
    }


def pool(d: Draw, dims: int) -> Arguments:
    kernel = numbers(d, dims, 1, 3 if dims == 3 else 4)
    padding = [d.between(0, size // 2 + d.flag(0.03)) for size in kernel]
    return {"input": signal(d, dims), "kernel_size": kernel, "stride": numbers(d, dims, 1, 3), "padding": padding}


def max_pool(d: Draw, dims: int) -> Arguments:
    return {**pool(d, dims), "dilation": numbers(d, dims, 1, 2), "ceil_mode": d.flag()}


def avg_pool(d: Draw, dims: int) -> Arguments:
    return {**pool(d, dims), "ceil_mode": d.flag(), "count_include_pad": d.flag()}


def adaptive_pool(d: Draw, dims: int) -> Arguments:
    return {"input": signal(d, dims), "output_size": numbers(d, dims, 1, 7 - dims)}


def windows(d: Draw) -> Arguments:
    ranges = {"kernel_size": (1, 3), "dilation": (1, 2), "padding": (0, 2), "stride": (1, 3)}
    return {name: numbers(d, 2, *bounds) for name, bounds in ranges.items()}


def fold(d: Draw) -> Arguments:
    size, geometry = numbers(d, 2, 3, 5), windows(d)
    counts = [
        max((length + 2 * padding - dilation * (taps - 1) - 1) // stride + 1, 1)
        for length, taps, dilation, padding, stride in zip(size, *geometry.values(), strict=True)
    ]
    rows = d.between(1, 2) * math.prod(geometry["kernel_size"]) + d.flag(0.05)
    return {"input": d.tensor([*batch(d), rows, math.prod(counts) + d.flag(0.05)]), "output_size": size, **geometry}


def pad(d: Draw) -> Arguments:
    dims, mode = d.between(1, 3), d.rng.choice(["reflect", "replicate", "circular"])
    x, amounts = signal(d, dims), []
    for size in reversed(x.shape[-dims:]):
        # PyTorch does not check that a crop leaves enough to wrap around.
        crop = d.between(1, size - 1) if d.flag(0.3) else 0
        pair = [d.between(0, min(size - crop, 3)), -crop or d.between(0, min(size + d.flag(0.05), 3))]
        amounts += pair if d.flag() else pair[::-1]
    return {"input": x, "pad": amounts, "mode": mode}


add("conv3d", WITH_INT64, partial(convolution, dims=3))
for dims in (1, 2, 3):
    add(f"conv_transpose{dims}d", WITH_INT64, partial(transposed, dims=dims))
    add(f"adaptive_max_pool{dims}d", FLOATS, partial(adaptive_pool, dims=dims))
for dims in (1, 3):
    add(f"max_pool{dims}d", NUMBERS if dims == 3 else FLOATS, partial(max_pool, dims=dims))
    add(f"avg_pool{dims}d", WITH_INT64, partial(avg_pool, dims=dims))
    add(f"adaptive_avg_pool{dims}d", FLOATS, partial(adaptive_pool, dims=dims))
add("unfold", [*FLOATS, torch.bool], lambda d: {"input": signal(d, 2), **windows(d)})
add("fold", [*FLOATS, torch.bool], fold)
add("pad", NUMBERS, pad)
