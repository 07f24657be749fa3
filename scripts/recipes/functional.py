"""The recipes for the ops of `torch.nn.functional`."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from .draw import FLOATS, NUMBERS, Arguments, Draw, Recipe, Shape

TIER = "nn"
RECIPES: dict[str, Recipe] = {}
LOSSES = ("loss", "entropy", "logits")


def add(op: str, dtypes: list[torch.dtype], arguments: Callable[[Draw], Arguments], call: Any = None) -> None:
    constants = ("running_mean", "running_var", "pos_weight", *(["weight"] if op.endswith(LOSSES) else []))
    RECIPES[f"nn.functional.{op}"] = Recipe(dtypes, arguments, call or getattr(F, op), constants)


def maybe(d: Draw, shape: Shape) -> torch.Tensor | None:
    return d.finite(d.near(shape)) if d.flag(0.6) else None


def numbers(d: Draw, count: int, low: int, high: int) -> list[int]:
    return [d.between(low, high) for _ in range(count)]


def batch(d: Draw) -> Shape:
    return [d.between(0 if d.flag(0.1) else 1, 2)] if d.flag(0.8) else []


def reduction(d: Draw) -> str:
    return d.rng.choice(["none", "mean", "sum"])


def linear(d: Draw) -> Arguments:
    inputs, outputs = d.size(), d.between(2, 4)
    bias = d.finite([outputs]) if d.flag() else None
    return {"input": d.tensor([*d.shape(), inputs]), "weight": d.finite([*d.near([outputs]), inputs]), "bias": bias}


def convolution(d: Draw, dims: int) -> Arguments:
    groups, channels, filters = d.rng.choice([1, 1, 2]), d.between(1, 2), d.between(1, 3)
    padding = d.rng.choice(["same", "valid"]) if d.flag(0.25) else numbers(d, dims, 0, 3)
    return {
        "input": d.finite([*batch(d), groups * channels + d.flag(0.03), *numbers(d, dims, 1, 7)]),
        "weight": d.finite([groups * filters, channels, *numbers(d, dims, 1, 3)]),
        "bias": d.finite([groups * filters]) if d.flag() else None,
        "stride": numbers(d, dims, 1, 1 if padding == "same" and d.flag(0.9) else 4),
        "padding": padding,
        "dilation": numbers(d, dims, 1, 3 if d.flag() else 1),
        "groups": groups,
    }


def planes(d: Draw) -> torch.Tensor:
    return d.tensor([*batch(d), d.between(1, 2), *numbers(d, 2, 2, 7)])


def pool(d: Draw) -> Arguments:
    kernel = numbers(d, 2, 1, 4)
    padding = [d.between(0, size // 2 + d.flag(0.05)) for size in kernel]
    return {"input": planes(d), "kernel_size": kernel, "stride": numbers(d, 2, 1, 3), "padding": padding}


def normalized(d: Draw, parameters: list[str]) -> Arguments:
    shape = numbers(d, d.between(1, 2), 2, 4) if d.flag(0.8) else [d.between(32, 70)]
    x = d.tensor([*batch(d), *d.near(shape)])
    return {"input": x, "normalized_shape": shape, **{name: maybe(d, shape) for name in parameters}, "eps": 0.25}


def batch_norm(d: Draw) -> Arguments:
    channels, has_running = d.between(1, 3), d.flag(0.8)
    return {
        "input": d.finite([d.between(1, 3), channels, *d.rng.choice([[], [3], [2, 3], [35]])]),
        "running_mean": d.finite([channels]) if has_running else None,
        "running_var": d.finite([channels]).abs() if has_running else None,
        "weight": maybe(d, [channels]),
        "bias": maybe(d, [channels]),
        "training": d.flag(0.6),
        "momentum": d.between(0, 4) / 4,
        "eps": 0.25,
    }


def call_batch_norm(x: torch.Tensor, mean: Any, variance: Any, *rest: Any) -> list[torch.Tensor]:
    if mean is None:
        return [F.batch_norm(x, None, None, *rest)]
    mean, variance, is_training = mean.clone(), variance.clone(), rest[2]
    out = F.batch_norm(x, mean, variance, *rest)
    return [out, mean, variance] if is_training else [out]


def embedding(d: Draw) -> Arguments:
    rows = d.between(1, 4)
    padding = d.between(-rows, rows - 1) if d.flag() else None
    return {"input": d.index(d.shape(), rows), "weight": d.tensor([rows, d.between(1, 3)]), "padding_idx": padding}


def attention(d: Draw) -> Arguments:
    leading = numbers(d, d.between(0, 2), 1, 2)
    queries, keys, depth, width = numbers(d, 4, 1, 4)
    scores = [*leading, queries, keys][d.between(0, len(leading)) :]
    mask = d.rng.choice([None, d.mask(scores), d.finite([1 if d.flag(0.3) else size for size in scores])])
    return {
        "query": d.finite([*leading, queries, depth]) / 2,
        "key": d.finite([*leading, keys, depth + d.flag(0.03)]) / 2,
        "value": d.finite([*leading, keys, width]),
        "attn_mask": mask,
        "is_causal": mask is None and d.flag(0.7),
        "scale": 0.375 if d.flag() else None,
    }


def call_attention(query: Any, key: Any, value: Any, mask: Any, is_causal: bool, scale: float | None) -> torch.Tensor:
    return F.scaled_dot_product_attention(query, key, value, mask, is_causal=is_causal, scale=scale)


def labelled(d: Draw, probabilities: bool) -> Arguments:
    classes, leading = d.between(1, 4), batch(d)
    rest = numbers(d, d.between(0, 2), 1, 3) if leading else []
    shape = [*leading, classes, *rest]
    return {
        "input": d.tensor(shape),
        "target": d.finite(shape).abs() / 4 if probabilities else d.index([*leading, *rest], classes),
        "weight": d.finite([classes]).abs() + 1 if d.flag() else None,
        "ignore_index": d.between(0, 1) if d.flag(0.1 if probabilities else 0.4) else -100,
        "reduction": reduction(d),
    }


def logits(d: Draw) -> Arguments:
    shape = d.shape()
    return {
        "input": d.tensor(shape) * d.rng.choice([1, 16]),
        "target": d.finite(shape).abs() / 4,
        "weight": d.finite(shape[d.between(0, len(shape)) :]) if d.flag() else None,
        "reduction": reduction(d),
        "pos_weight": d.finite(shape[-1:]).abs() if d.flag() else None,
    }


def squared(d: Draw) -> Arguments:
    shape = d.shape()
    return {"input": d.tensor(shape), "target": d.tensor(d.part(shape)), "reduction": reduction(d)}


add("relu", NUMBERS, lambda d: {"input": d.tensor(d.shape())})
add("silu", FLOATS, lambda d: {"input": d.tensor(d.shape())})
add("leaky_relu", FLOATS, lambda d: {"input": d.tensor(d.shape()), "negative_slope": d.number()})
add(
    "gelu",
    FLOATS,
    lambda d: {"input": d.finite(d.shape()), "approximate": d.rng.choice(["none", "tanh"])},
    lambda x, approximate: F.gelu(x, approximate=approximate),
)
add("softplus", FLOATS, lambda d: {"input": d.tensor(d.shape()), "beta": d.number() or 1.0, "threshold": d.number()})
add("linear", NUMBERS, linear)
add("conv1d", [*FLOATS, torch.int64], lambda d: convolution(d, 1))
add("conv2d", [*FLOATS, torch.int64], lambda d: convolution(d, 2))
add("max_pool2d", NUMBERS, lambda d: {**pool(d), "dilation": numbers(d, 2, 1, 2), "ceil_mode": d.flag()})
add("avg_pool2d", [*FLOATS, torch.int64], lambda d: {**pool(d), "ceil_mode": d.flag(), "count_include_pad": d.flag()})
add("adaptive_avg_pool2d", FLOATS, lambda d: {"input": planes(d), "output_size": numbers(d, 2, 1, 5)})
add("layer_norm", FLOATS, lambda d: normalized(d, ["weight", "bias"]))
add("rms_norm", FLOATS, lambda d: normalized(d, ["weight"]))
add("batch_norm", FLOATS, batch_norm, call_batch_norm)
add("embedding", FLOATS, embedding)
add("one_hot", [torch.int64], lambda d: {"tensor": d.index(d.shape(), 4), "num_classes": d.rng.choice([-1, 4, 6])})
add("scaled_dot_product_attention", FLOATS, attention, call_attention)
add(
    "cross_entropy",
    FLOATS,
    lambda d: {**labelled(d, d.flag(0.3)), "label_smoothing": d.rng.choice([0.0, 0.25])},
    lambda x, target, weight, ignored, how, smoothing: F.cross_entropy(
        x, target, weight, ignore_index=ignored, reduction=how, label_smoothing=smoothing
    ),
)
add(
    "nll_loss",
    FLOATS,
    lambda d: labelled(d, False),
    lambda x, target, weight, ignored, how: F.nll_loss(x, target, weight, ignore_index=ignored, reduction=how),
)
add("mse_loss", FLOATS, squared, lambda x, target, how: F.mse_loss(x, target, reduction=how))
add(
    "binary_cross_entropy_with_logits",
    FLOATS,
    logits,
    lambda x, target, weight, how, positive: F.binary_cross_entropy_with_logits(
        x, target, weight, reduction=how, pos_weight=positive
    ),
)
