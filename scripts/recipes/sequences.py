"""The recipes for the ops of sequence models."""

from typing import Any

import torch
import torch.nn.functional as F

from .draw import FLOATS, Arguments, Draw, Recipe

TIER = "layers"


def ctc(d: Draw) -> Arguments:
    time, batch, classes = d.between(1, 12), d.between(1, 3), d.between(2, 5)
    # Ten labels have more states than one vector.
    longest = d.between(0, 10 if d.flag(0.2) else 3)
    blank = d.between(0, classes - 1)
    labels = [label for label in range(classes) if label != blank]
    lengths = [d.between(0, longest) for _ in range(batch)]
    targets = [[d.rng.choice(labels) for _ in range(length)] for length in lengths]
    padded = torch.tensor([target + [-1] * (longest - len(target)) for target in targets], dtype=torch.int64)
    return {
        "logits": d.finite([time, batch, classes]),
        "targets": padded if d.flag() else padded[padded >= 0],
        "input_lengths": [time + d.flag(0.03) if d.flag(0.6) else d.between(0, time) for _ in range(batch)],
        "target_lengths": lengths,
        "blank": blank,
        "reduction": d.rng.choice(["none", "mean", "sum"]),
        "zero_infinity": d.flag(),
    }


def call_ctc(logits: torch.Tensor, *rest: Any) -> torch.Tensor:
    return F.ctc_loss(logits.log_softmax(2), *rest)


def grouped_attention(d: Draw) -> Arguments:
    batch, key_heads, group = d.between(1, 2), d.between(1, 3), d.between(1, 3)
    queries, keys, depth, width = (d.between(1, 4) for _ in range(4))
    scores = [batch, key_heads * group, queries, keys][d.between(0, 2) :]
    mask = d.mask([1 if d.flag(0.3) else size for size in scores]) if d.flag() else None
    return {
        "query": d.finite([batch, key_heads * group, queries, depth]) / 2,
        "key": d.finite([batch, key_heads, keys, depth + d.flag(0.03)]) / 2,
        "value": d.finite([batch, key_heads, keys, width]),
        "attn_mask": mask,
        "is_causal": mask is None and d.flag(0.7),
        "scale": 0.375 if d.flag() else None,
    }


def call_grouped_attention(query: Any, key: Any, value: Any, mask: Any, is_causal: bool, scale: Any) -> torch.Tensor:
    return F.scaled_dot_product_attention(query, key, value, mask, is_causal=is_causal, scale=scale, enable_gqa=True)


RECIPES = {
    # Halves would round the log-probabilities between the two ops, which the recorded result does not.
    "nn.functional.ctc_loss": Recipe([torch.float32, torch.float64], ctc, call_ctc),
    "nn.functional.scaled_dot_product_attention_gqa": Recipe(FLOATS, grouped_attention, call_grouped_attention),
}
