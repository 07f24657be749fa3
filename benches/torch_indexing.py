"""PyTorch's side of the cases that take tensors of indices, as contestants/src/bin/tenshape/indexing.rs has them."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch_operands import scrambled

Forward = Callable[[], Tensor]


def index_put(mode: str, x: list[Tensor]) -> Forward:
    target, values = x
    places = len(target) if values.dim() == 2 else target.numel()
    positions = (scrambled(0, len(values)) if mode == "add" else torch.arange(len(values)) * 7919) % places
    indices = (positions,) if values.dim() == 2 else (positions // target.shape[1], positions % target.shape[1])
    return partial(torch.index_put, target, indices, values, mode == "add")


def scatter_reduce(mode: str, x: list[Tensor]) -> Forward:
    target, source = x
    rows = scrambled(0, len(source)) % len(target)
    index = rows.unsqueeze(1).expand_as(source) if source.dim() == 2 else rows
    return partial(torch.scatter_reduce, target, 0, index, source, mode, include_self=False)


def embedding_bag(argument: str, x: list[Tensor]) -> Forward:
    mode, count, length = argument.rsplit("x", 2)
    bags = (scrambled(0, int(count) * int(length)) % len(x[0])).view(int(count), -1)
    weights = x[1] if len(x) > 1 else None
    return partial(torch.nn.functional.embedding_bag, bags, x[0], mode=mode, per_sample_weights=weights)


OPS = {"index_put": index_put, "scatter_reduce": scatter_reduce, "embedding_bag": embedding_bag}
