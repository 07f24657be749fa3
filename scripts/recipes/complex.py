"""The recipes for complex tensors. Most are those of the real ops, with other dtypes."""

from dataclasses import replace
from typing import Any

import torch

from . import arrangements, core, functions, indexing
from .draw import COMPLEX, Draw, Recipe, adder

TIER = "science"
RECIPES: dict[str, Recipe] = {}
add = adder(RECIPES, torch, "complex.")

PARTS = [torch.float32, torch.float64]
REAL = {**core.RECIPES, **functions.RECIPES, **arrangements.RECIPES, **indexing.RECIPES}


def off_the_axes(d: Draw, shape: list[int]) -> torch.Tensor:
    """Away from the poles and the branch cuts, where PyTorch's vector and scalar code differ."""
    return d.finite(shape) + complex(1 / 32, 1 / 32)


def two_parts(d: Draw, first: str, second: str) -> dict[str, Any]:
    shape = d.shape()
    # PyTorch's gradient of `polar` has the wrong sign for a negative `abs`.
    return {first: d.finite(shape).abs() + 0.5, second: d.finite(d.part(shape))}


AS_FOR_REALS = """
    neg square sub mul eq lerp where masked_fill logical_and isnan sum mean prod var std cumsum cumprod any
    matmul einsum addmm kron cat stack flip roll constant_pad_nd tril diag gather index_select scatter_add
"""
RECIPES.update({f"complex.{op}": replace(REAL[op], dtypes=COMPLEX) for op in AS_FOR_REALS.split()})

add("real imag conj view_as_real abs angle sgn exp exp2 expm1 sin cos sinh cosh", COMPLEX, core.nothing)
add(
    "reciprocal sqrt rsqrt log log1p log2 log10 tan tanh sigmoid asin acos atan asinh acosh atanh",
    COMPLEX,
    lambda d, s: {"input": off_the_axes(d, s)},
)
add("add", COMPLEX, lambda d, s: {"other": d.operand(s)})
add("div", COMPLEX, lambda d, s: {"other": off_the_axes(d, d.part(s))})
add(
    "pow",
    COMPLEX,
    lambda d, s: {
        "input": off_the_axes(d, s) / 2,
        "exponent": d.rng.choice([0.0, 0.5, -0.5, 1.0, -1.0, 2.0, 3.0, 2.5]) if d.flag() else d.finite(d.part(s)) / 4,
    },
)
# PyTorch's gradient of `index_add` does not conjugate `alpha`, and so fails its own gradcheck unless that is real.
add("index_add", COMPLEX, lambda d, s: {**core.added_at(d, s), "alpha": d.number().real}, core.checked_index_add)
add("adjoint", COMPLEX, core.nothing, rank=3)
add("vdot", COMPLEX, lambda d, s: {"other": d.finite(d.near(s))}, rank=1)
add("view_as_complex", PARTS, lambda d, s: {"input": d.finite([*s, 2])})
RECIPES["complex.complex"] = Recipe(PARTS, lambda d: two_parts(d, "real", "imag"), torch.complex)
RECIPES["complex.polar"] = Recipe(PARTS, lambda d: two_parts(d, "abs", "angle"), torch.polar)
