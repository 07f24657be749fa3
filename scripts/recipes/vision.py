"""The recipes for the ops that resize, warp and normalise images."""

import math
from typing import Any

import torch
import torch.nn.functional as F

from .draw import ALL, FLOATS, Arguments, Draw, Recipe
from .functional import maybe, numbers

TIER = "layers"
LINEAR_MODES = ["linear", "bilinear", "trilinear"]


def interpolate(d: Draw) -> Arguments:
    axes = 2 if d.dtype == torch.uint8 else d.rng.choice([1, 2, 2, 2, 3])
    sizes = numbers(d, axes, 1, [40, 12, 4][axes - 1])
    modes = ["nearest", "nearest-exact", LINEAR_MODES[axes - 1], *(["bicubic", "lanczos"] if axes == 2 else [])]
    if d.dtype != torch.uint8:
        # PyTorch's weights for inter-area are always float32.
        modes += ["area", *(["inter-area"] if axes == 2 and d.dtype != torch.float64 else [])]
    mode = "bilinear" if d.flag(0.05) else d.rng.choice(modes)
    # If a factor other than 1 keeps a size, or one other than 2 doubles it, PyTorch's gradient is not its result's.
    factors = [d.rng.choice([0.3, 0.5, 0.75, 1.0, 1.7, 2.0, 3.0]) for _ in sizes]
    shape = [d.between(0 if d.flag(0.1) else 1, 2), d.between(1, 2), *sizes]
    image = d.index(shape, 255).to(d.dtype) if d.dtype == torch.uint8 else d.finite(shape)
    by_size = d.flag() or 1 in sizes
    return {
        "input": image,
        "size": numbers(d, axes, 0 if d.flag(0.1) else 1, [50, 14, 5][axes - 1]) if by_size else None,
        "scale_factor": None if by_size else factors,
        "mode": mode,
        "align_corners": mode in [*LINEAR_MODES, "bicubic"] and d.flag(0.3),
        "recompute_scale_factor": int(not by_size and d.flag(0.2)),
        "antialias": mode == "lanczos" or (mode in ("bilinear", "bicubic") and axes == 2 and d.flag()),
    }


def call_interpolate(x: Any, size: Any, factors: Any, mode: str, aligns: bool, recomputes: int, antialias: bool) -> Any:
    return F.interpolate(x, size, factors, mode, aligns or None, bool(recomputes), antialias)


def grid_sample(d: Draw) -> Arguments:
    axes, batch = d.rng.choice([2, 2, 3]), d.between(0 if d.flag(0.1) else 1, 2)
    shape = [batch + d.flag(0.03), *numbers(d, axes, 1, 3), axes + d.flag(0.03)]
    # Points that stay clear of the edges and centres of pixels, where results jump or have kinks.
    points = [d.between(-300, 300) / 128 + 1 / 256 for _ in range(math.prod(shape))]
    return {
        "input": d.finite([batch, d.between(1, 4), *numbers(d, axes, 1, 4)]),
        "grid": torch.tensor(points, dtype=d.dtype).view(shape),
        "mode": d.rng.choice(["bilinear", "nearest", "bicubic"]),
        "padding_mode": d.rng.choice(["zeros", "border", "reflection"]),
        "align_corners": d.flag(),
    }


def affine_grid(d: Draw) -> Arguments:
    axes, batch = d.between(2, 3), d.between(1, 2)
    theta = d.finite([batch, *d.near([axes, axes + 1])])
    return {"theta": theta, "size": [batch, 3, *numbers(d, axes, 1, 4)], "align_corners": d.flag()}


def pixel_shuffle(d: Draw) -> Arguments:
    factor = d.between(1, 3)
    image = d.near([d.between(1, 2) * factor**2, *numbers(d, 2, 1, 3)])
    return {"input": d.tensor([*numbers(d, d.between(0, 2), 1, 2), *image]), "upscale_factor": factor}


def pixel_unshuffle(d: Draw) -> Arguments:
    factor = d.between(1, 3)
    image = [d.between(1, 2), *(factor * size + d.flag(0.05) for size in numbers(d, 2, 1, 3))]
    return {"input": d.tensor([*numbers(d, d.between(0, 2), 1, 2), *image]), "downscale_factor": factor}


def instance_norm(d: Draw) -> Arguments:
    channels, has_running = d.between(1, 3), d.flag(0.6)
    return {
        "input": d.finite([d.between(1, 3), channels, *d.rng.choice([[1], [3], [35], [2, 3], [2, 1, 4], [5, 5]])]),
        "running_mean": d.finite([channels]) if has_running else None,
        "running_var": d.finite([channels]).abs() if has_running else None,
        "weight": maybe(d, [channels]),
        "bias": maybe(d, [channels]),
        "use_input_stats": not has_running or d.flag(0.6),
        "momentum": d.between(0, 4) / 4,
        "eps": 0.25,
    }


def call_instance_norm(x: torch.Tensor, mean: Any, variance: Any, *rest: Any) -> list[torch.Tensor]:
    running: list[Any] = [None, None] if mean is None else [mean.clone(), variance.clone()]
    out, uses_input_stats = F.instance_norm(x, running[0], running[1], *rest), rest[2]
    return [out, *running] if uses_input_stats and mean is not None else [out]


def group_norm(d: Draw) -> Arguments:
    groups = d.between(1, 3)
    channels = groups * d.between(1, 3) + d.flag(0.05)
    return {
        "input": d.finite([d.between(2, 3), channels, *numbers(d, d.between(0, 3), 1, 4)]),
        "num_groups": groups,
        "weight": maybe(d, [channels]),
        "bias": maybe(d, [channels]),
        "eps": 0.25,
    }


RECIPES = {
    f"nn.functional.{op}": recipe
    for op, recipe in {
        "interpolate": Recipe([*FLOATS, torch.uint8], interpolate, call_interpolate),
        "grid_sample": Recipe(FLOATS, grid_sample, F.grid_sample),
        "affine_grid": Recipe(FLOATS, affine_grid, F.affine_grid),
        "pixel_shuffle": Recipe(ALL, pixel_shuffle, F.pixel_shuffle),
        "pixel_unshuffle": Recipe(ALL, pixel_unshuffle, F.pixel_unshuffle),
        "instance_norm": Recipe(FLOATS, instance_norm, call_instance_norm, ("running_mean", "running_var")),
        "group_norm": Recipe(FLOATS, group_norm, F.group_norm),
    }.items()
}
