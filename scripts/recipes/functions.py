"""The recipes for the rarer elementwise functions, and for ops on bits."""

from typing import Any

import torch

from .core import nothing
from .draw import ALL, FLOATS, NUMBERS, Arguments, Draw, Recipe, Shape, adder

TIER = "general"
RECIPES: dict[str, Recipe] = {}
add = adder(RECIPES, torch)

INTEGERS = [torch.int64, torch.int32, torch.uint8]


def fractions(d: Draw, s: Shape) -> Arguments:
    """Mostly from -1 to 1."""
    return {"input": d.tensor(s) / (2 if d.flag(0.2) else 4.5)}


def other_tensor(d: Draw, s: Shape) -> Arguments:
    return {"other": d.tensor(d.part(s))}


def other_operand(d: Draw, s: Shape) -> Arguments:
    return {"other": d.operand(s)}


def probabilities(d: Draw, s: Shape) -> Arguments:
    return {"input": fractions(d, s)["input"].abs(), "eps": d.rng.choice([None, 1e-6, 0.125])}


def replacements(d: Draw, s: Shape) -> Arguments:
    # Halves are recorded in float32, whose largest value is not theirs.
    default = None if d.dtype in (torch.float32, torch.float64) else 8.0
    return {
        "nan": d.between(-2, 2) / 2,
        "posinf": d.rng.choice([default, 9.0]),
        "neginf": d.rng.choice([default, -7.5]),
    }


def tolerances(d: Draw, s: Shape) -> Arguments:
    def tolerance() -> Any:
        return -1.0 if d.flag(0.03) else d.rng.choice([0.0, 0.25, 1.0])

    return {**other_tensor(d, s), "rtol": tolerance(), "atol": tolerance(), "equal_nan": d.flag()}


add("exp2 erfc lgamma digamma sinc atan sinh cosh asinh frac", FLOATS, nothing)
add("asin acos atanh erfinv", FLOATS, fractions)
add("acosh", FLOATS, lambda d, s: {"input": d.tensor(s).abs() + (0 if d.flag(0.2) else 1.5)})
add("logit", FLOATS, probabilities)
add("signbit", ALL, nothing)
add("nan_to_num", ALL, replacements)
add("hypot logaddexp", FLOATS, other_tensor)
add("copysign xlogy", FLOATS, other_operand)
add("fmod", NUMBERS, other_operand)
add("isclose", ALL, tolerances)
add("bitwise_not", [*INTEGERS, torch.bool], nothing)
add("bitwise_and bitwise_or bitwise_xor", [*INTEGERS, torch.bool], other_operand)
add("bitwise_left_shift bitwise_right_shift", INTEGERS, other_operand)
