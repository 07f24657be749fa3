"""The recipes for the rarer activations, the distances between vectors, and the losses built on those."""

import math
from typing import Any

import torch
import torch.nn.functional as F

from .core import nothing, one_dim
from .draw import FLOATS, NUMBERS, Arguments, Draw, Recipe, Shape, adder

TIER = "layers"
RECIPES: dict[str, Recipe] = {}
add = adder(RECIPES, F, "nn.functional.")


def reduction(d: Draw, *more: str) -> Arguments:
    return {"reduction": d.rng.choice(["none", "mean", "sum", *more])}


def with_reduction_last(loss: Any) -> Any:
    return lambda *arguments: loss(*arguments[:-1], reduction=arguments[-1])


def power(d: Draw) -> float:
    return d.rng.choice([1.0, 2.0, 2.0, 3.0, math.inf])


def probabilities(d: Draw, s: Shape) -> torch.Tensor:
    return d.finite(s).abs() / (3 if d.flag(0.05) else 4)


def regression(setting: str | None) -> Any:
    def rest(d: Draw, s: Shape) -> Arguments:
        extra = {setting: d.between(0, 4) / 2} if setting else {}
        return {"input": d.finite(s), "target": d.finite(d.part(s)), **reduction(d), **extra}

    return rest


def slopes(d: Draw, s: Shape) -> Arguments:
    return {"weight": d.finite(d.near(s[1:2]) if d.flag(0.7) else [1])}


def divergent(d: Draw, s: Shape) -> Arguments:
    log_target = d.flag()
    target = d.finite(d.part(s)) if log_target else probabilities(d, d.part(s))
    return {"input": d.finite(s), "target": target, **reduction(d, "batchmean"), "log_target": log_target}


def binary(d: Draw, s: Shape) -> Arguments:
    weight = d.finite(d.part(s)) if d.flag() else None
    return {"input": probabilities(d, s), "target": probabilities(d, s), "weight": weight, **reduction(d)}


def pair(d: Draw) -> Arguments:
    shape = [max(size, 1) for size in d.shape(d.between(1, 3))]
    return {"x1": d.finite(shape), "x2": d.finite(d.part(shape))}


def similar(d: Draw) -> Arguments:
    vectors = pair(d)
    return {**vectors, "dim": d.dim(vectors["x1"].ndim), "eps": d.rng.choice([1e-2, 2.2])}


def triplets(d: Draw) -> Arguments:
    shape = [*d.shape(d.between(0, 1)), d.between(1, 5)]
    vectors = {name: d.finite(shape) for name in ("anchor", "positive", "negative")}
    return {**vectors, "margin": d.between(0, 9) / 3.7, "p": power(d), "eps": 0.01, "swap": d.flag(), **reduction(d)}


def embeddings(d: Draw) -> Arguments:
    shape = [*d.shape(d.between(0, 1)), d.between(2, 5)]
    target = (d.mask(d.near(shape[:-1])) * 2 - 1).to(d.dtype)
    # Away from 0, whose gradient is about 1e6.
    x1, x2 = (d.finite(shape) + 0.1 for _ in range(2))
    return {"input1": x1, "input2": x2, "target": target, "margin": d.between(-3, 3) / 4.1, **reduction(d)}


add("mish hardswish selu logsigmoid", FLOATS, nothing)
# In float64, PyTorch's gradient of it has only the digits of a float32.
add("hardsigmoid", [torch.float32, torch.float16, torch.bfloat16], nothing)
add("elu", FLOATS, lambda d, s: {"alpha": d.between(1, 4) / 2})
add("hardtanh", NUMBERS, lambda d, s: {"min_val": d.number(), "max_val": abs(d.number())})
add("prelu", FLOATS, slopes)
add("glu", FLOATS, lambda d, s: {"input": d.tensor([size * d.rng.choice([1, 2, 2]) for size in s]), **one_dim(d, s)})
add("normalize", FLOATS, lambda d, s: {"p": power(d), **one_dim(d, s), "eps": d.rng.choice([1e-2, 2.2])})
add("l1_loss", FLOATS, regression(None), lambda x, y, how: F.l1_loss(x, y, reduction=how))
add("huber_loss", FLOATS, regression("delta"))
add("smooth_l1_loss", FLOATS, regression("beta"), lambda x, y, how, b: F.smooth_l1_loss(x, y, reduction=how, beta=b))
add("kl_div", FLOATS, divergent, lambda x, y, how, logs: F.kl_div(x, y, reduction=how, log_target=logs))
add(
    "binary_cross_entropy",
    FLOATS,
    binary,
    lambda x, y, weight, how: F.binary_cross_entropy(x, y, weight, reduction=how),
)
RECIPES["nn.functional.binary_cross_entropy"].constants = ("weight",)
RECIPES["nn.functional.cosine_similarity"] = Recipe(FLOATS, similar, F.cosine_similarity)
RECIPES["nn.functional.pairwise_distance"] = Recipe(
    FLOATS, lambda d: {**pair(d), "p": power(d), "eps": 0.01, "keepdim": d.flag()}, torch.pairwise_distance
)
RECIPES["nn.functional.triplet_margin_loss"] = Recipe(FLOATS, triplets, with_reduction_last(F.triplet_margin_loss))
RECIPES["nn.functional.cosine_embedding_loss"] = Recipe(
    FLOATS,
    embeddings,
    with_reduction_last(F.cosine_embedding_loss),
    ("target",),
)
