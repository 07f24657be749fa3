"""The recipes for ops that rank, search, count and summarise."""

import math
from typing import Any

import torch

from .core import one_dim, reduced, reduced_once, size_at, whole_or_along
from .draw import ALL, FLOATS, NUMBERS, Arguments, Draw, Recipe, Shape, adder

TIER = "general"
RECIPES: dict[str, Recipe] = {}
add = adder(RECIPES, torch)

WIDE = [torch.float32, torch.float64]


def distinct(d: Draw, s: Shape) -> torch.Tensor:
    """No two elements are equal, since PyTorch may give the position of any of a tie."""
    count = math.prod(s)
    tensor = torch.tensor(d.rng.sample(range(count), count), dtype=d.dtype)
    if d.dtype.is_floating_point:
        tensor = tensor / 4 - 2
        for special in [math.nan, -math.inf] if d.nonfinite and count else []:
            tensor[d.between(0, count - 1)] = special
    return tensor.view(s)


def medians(d: Draw, s: Shape) -> Arguments:
    arguments = reduced_once(d, s)
    if arguments["dim"] is not None:
        return {"input": distinct(d, s), **arguments}
    # PyTorch's median of no integers is whatever NaN converts to.
    return {"input": d.tensor(s if d.dtype.is_floating_point else [max(size, 1) for size in s]), **arguments}


def ranked(d: Draw, s: Shape) -> Arguments:
    dim = d.dim(len(s))
    k = d.between(1, max(size_at(s, dim), 1)) + d.flag(0.05)
    return {"input": distinct(d, s), "k": k, "dim": dim, "keepdim": d.flag()}


def quantiles(d: Draw, s: Shape) -> Arguments:
    def fraction() -> float:
        return d.between(0, 20) / 20

    q = [fraction() for _ in range(d.between(1, 3))] if d.flag() else fraction()
    method = d.rng.choice(["linear", "linear", "lower", "higher", "midpoint", "nearest"])
    return {"input": distinct(d, s), "q": q, **reduced_once(d, s), "interpolation": method}


def quantile(x: torch.Tensor, q: Any, dim: int | None, keepdim: bool, interpolation: str) -> torch.Tensor:
    return torch.quantile(x, torch.tensor(q, dtype=x.dtype), dim, keepdim, interpolation=interpolation)


def with_repeats(d: Draw, s: Shape) -> Arguments:
    x = (d.finite(s) > 0) if d.flag() else d.finite(s)
    return {"input": x.to(d.dtype), "dim": d.dim(len(s)) if s and d.flag() else None}


def ascending(d: Draw, s: Shape) -> torch.Tensor:
    return d.finite(s).sort(-1).values


def searches(d: Draw) -> Arguments:
    batch = d.shape(d.between(0, 2))
    values = [*d.near(batch), d.size()] if batch else d.shape()
    return {"sorted_sequence": ascending(d, [*batch, d.between(0, 9)]), "input": d.tensor(values), "right": d.flag()}


def counted(d: Draw) -> Arguments:
    length = d.between(1, 12)
    weights = d.tensor(d.near([length])) if d.dtype.is_floating_point else None
    return {"input": d.index([length], 6) - int(d.flag(0.05)), "weights": weights, "minlength": d.between(0, 8)}


def binned(d: Draw, s: Shape) -> Arguments:
    low, high = (0, 0) if d.flag(0.3) else (d.between(-3, 1), d.between(0, 4))
    return {"bins": d.between(1, 12), "min": float(low), "max": float(high)}


def observed(d: Draw) -> Arguments:
    count = d.between(3, 7)
    return {
        "input": d.tensor([*d.shape(d.between(0, 1)), count]),
        "correction": d.between(0, 1),
        "fweights": d.index(d.near([count]), 3) + 1 if d.flag() else None,
        "aweights": d.finite([count]).abs() + (-9 if d.flag(0.1) else 0.5) if d.flag() else None,
    }


def cov(x: torch.Tensor, correction: int, fweights: Any, aweights: Any) -> torch.Tensor:
    return torch.cov(x, correction=correction, fweights=fweights, aweights=aweights)


add("cummax cummin", ALL, one_dim)
add("logcumsumexp", FLOATS, one_dim)
add("median", NUMBERS, medians, whole_or_along("median"))
add("kthvalue", NUMBERS, ranked)
add("quantile", WIDE, quantiles, quantile)
add("nansum", ALL, reduced)
add("nanmean", FLOATS, reduced)
add("count_nonzero", ALL, lambda d, s: {"dim": d.dims(len(s)) if s and d.flag(0.8) else None})
add("unique", ALL, with_repeats, lambda x, dim: torch.unique(x, True, True, True, dim))
add("unique_consecutive", ALL, with_repeats, lambda x, dim: torch.unique_consecutive(x, True, True, dim))
add(
    "bucketize",
    NUMBERS,
    lambda d, s: {"boundaries": ascending(d, d.shape(1 + d.flag(0.05))), "right": d.flag()},
    lambda x, boundaries, right: torch.bucketize(x, boundaries, right=right),
)
add("histc", WIDE, binned)
RECIPES["searchsorted"] = Recipe(NUMBERS, searches, lambda xs, x, right: torch.searchsorted(xs, x, right=right))
RECIPES["bincount"] = Recipe([*WIDE, torch.int64], counted, torch.bincount)
RECIPES["cov"] = Recipe(WIDE, observed, cov, ("aweights",))
