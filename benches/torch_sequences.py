"""PyTorch's side of the cases of sequence models."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch_operands import scrambled, uniform


def lstm(hidden: int, x: Tensor) -> tuple[Callable[[], Tensor], list[Tensor]]:
    """The forward pass, and its leaves, which do not require a gradient yet."""
    layer = torch.nn.LSTM(x.shape[2], hidden, batch_first=True).requires_grad_(False)
    for seed, parameter in enumerate(layer.parameters(), 2):
        parameter.copy_(uniform(seed, parameter.shape) / hidden**0.5)
    return lambda: layer(x)[0], [x, *layer.parameters()]


def ctc_loss(labels: int, logits: Tensor) -> Callable[[], Tensor]:
    """It includes the `log_softmax`, without which PyTorch's gradient is not the derivative."""
    time, batch, classes = logits.shape
    targets = scrambled(0, batch * labels) % (classes - 1) + 1
    return lambda: functional.ctc_loss(logits.log_softmax(2), targets, [time] * batch, [labels] * batch)
