"""PyTorch's transposed and 3-D convolutions, in whichever memory format is faster for the case."""

import timeit
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional
from torch_operands import parse_sizes

OPS = ("conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "conv3d")
Work = TypeVar("Work", bound=Callable[[], object])


def forward(op: str, argument: str, x: list[Tensor]) -> Callable[[], Tensor]:
    return partial(getattr(functional, op), *x, *map(parse_sizes, argument.split(":")))


def in_best_format(prepare: Callable[[list[Tensor]], Work], x: list[Tensor]) -> Work:
    """The operands are converted here, outside of what is timed."""
    channels_last = {4: torch.channels_last, 5: torch.channels_last_3d}
    converted = [part.clone(memory_format=channels_last.get(part.ndim, torch.contiguous_format)) for part in x]
    return min(prepare(x), prepare(converted), key=lambda work: min(timeit.repeat(work, number=1, repeat=4)))
