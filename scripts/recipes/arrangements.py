"""The recipes for ops that repeat and rearrange, and for the products that are composed of others."""

import math
from typing import Any

import torch

from .core import nothing, size_at
from .draw import ALL, FLOATS, NUMBERS, Arguments, Draw, Recipe, Shape, adder

TIER = "general"
RECIPES: dict[str, Recipe] = {}
add = adder(RECIPES, torch)


def interleaved(d: Draw, s: Shape) -> Arguments:
    dim = d.dim(len(s)) if s and d.flag(0.8) else None
    length = math.prod(s) if dim is None else size_at(s, dim)
    return {"repeats": d.index(d.part([length]), 3) if d.flag() else d.between(0, 3), "dim": dim}


def windows(d: Draw, s: Shape) -> Arguments:
    dim = d.dim(len(s))
    return {"dimension": dim, "size": d.between(0, size_at(s, dim)) + d.flag(0.05), "step": d.between(1, 3)}


def differences(d: Draw, s: Shape) -> Arguments:
    dim = d.dim(len(s))

    def end() -> Any:
        return d.tensor([d.size() if axis == dim % len(s) else size for axis, size in enumerate(s)])

    return {
        "n": d.between(0, 3),
        "dim": dim,
        **{name: end() if s and d.flag(0.3) else None for name in ("prepend", "append")},
    }


def crossed(d: Draw, s: Shape) -> Arguments:
    axis = d.between(0, len(s))
    shapes = [[*sizes[:axis], *d.near([3]), *sizes[axis:]] for sizes in (s, [1 if d.flag(0.2) else n for n in s])]
    return {"input": d.tensor(shapes[0]), "other": d.tensor(shapes[1]), "dim": axis}


def contracted(d: Draw) -> Arguments:
    shared = d.shape(d.between(0, 2))
    operands: Arguments = {}
    dims: Arguments = {}
    for name in "ab":
        sizes = [*d.near(shared), *d.shape(d.between(0, 2))]
        order = d.rng.sample(range(len(sizes)), len(sizes))
        operands[name] = d.finite([sizes[axis] for axis in order])
        dims[f"dims_{name}"] = [order.index(axis) for axis in range(len(shared))]
    return {**operands, **dims}


def added_product(op: str, names: tuple[str, str], rank: int) -> Recipe:
    def arguments(d: Draw) -> Arguments:
        *batch, rows, inner, columns = d.shape(rank + 1)
        factors = [d.finite([*batch, rows, inner]), d.finite([*batch, *d.near([inner]), columns])]
        scales = {"beta": d.number(), "alpha": d.number()}
        return {"input": d.tensor(d.part([*batch, rows, columns])), **dict(zip(names, factors, strict=True)), **scales}

    return Recipe(NUMBERS, arguments, lambda x, a, b, beta, alpha: getattr(torch, op)(x, a, b, beta=beta, alpha=alpha))


def rows_apart(d: Draw) -> Arguments:
    batch, width = d.shape(d.between(0, 1)), d.size()
    x1, x2 = (d.finite([*d.part(batch), d.size(), *d.near([width])]) for _ in range(2))
    return {"x1": x1, "x2": x2, "p": d.rng.choice([0.0, 0.5, 1.0, 1.5, 2.0, 3.0, math.inf])}


def powers(d: Draw) -> Arguments:
    base = d.rng.choice([0.5, 2.0, 10.0])
    return {"start": d.number(), "end": d.number(), "steps": d.size(), "base": base, "dtype": d.dtype}


add("repeat_interleave", ALL, interleaved)
add("tile", ALL, lambda d, s: {"dims": d.shape()})
add("diag", ALL, lambda d, s: {"diagonal": d.between(-2, 2)})
add("diag_embed", ALL, lambda d, s: {"offset": d.between(-2, 2), "dim1": d.dim(len(s) + 1), "dim2": d.dim(len(s) + 1)})
add("trace", NUMBERS, nothing, rank=2)
add("unfold", ALL, windows, torch.Tensor.unfold)
add("diff", ALL, differences)
add("cross", NUMBERS, crossed, lambda x, other, dim: torch.linalg.cross(x, other, dim=dim))
add("kron", ALL, lambda d, s: {"other": d.tensor(d.shape() if d.flag(0.8) else [2, 1, 1, 2, 1, 2])})
RECIPES["meshgrid"] = Recipe(
    ALL,
    lambda d: {
        "tensors": [d.tensor(d.shape(d.rng.choices([0, 1, 2], [2, 17, 1])[0])) for _ in range(d.between(1, 3))],
        "indexing": d.rng.choice(["ij", "xy"]),
    },
    lambda tensors, indexing: torch.meshgrid(tensors, indexing=indexing),
)
RECIPES["tensordot"] = Recipe(NUMBERS, contracted, lambda a, b, dims_a, dims_b: torch.tensordot(a, b, (dims_a, dims_b)))
RECIPES["addmm"] = added_product("addmm", ("mat1", "mat2"), 2)
RECIPES["baddbmm"] = added_product("baddbmm", ("batch1", "batch2"), 3)
RECIPES["cdist"] = Recipe(FLOATS, rows_apart, torch.cdist)
RECIPES["logspace"] = Recipe(
    [torch.float32, torch.float64],
    powers,
    lambda start, end, steps, base, dtype: torch.logspace(start, end, steps, base, dtype=dtype),
)
