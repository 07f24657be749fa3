"""PyTorch's side of the cases of Fourier transforms. A complex operand has a last size of 2."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch_operands import parse_sizes

OPS = ("fft", "rfft", "irfft", "fft2", "rfft2", "irfft2", "stft", "istft")


def transform(op: str, argument: str, x: Tensor) -> Callable[[], Tensor]:
    """The argument of `irfft` is the length, and that of `stft` and `istft` is `N_FFTxHOP`."""
    x = x if op in ("rfft", "rfft2", "stft") else torch.view_as_complex(x)
    if op.endswith("stft"):
        n_fft, hop = parse_sizes(argument)
        window = torch.hann_window(n_fft, dtype=x.dtype.to_real())
        if op == "stft":
            return partial(torch.stft, x, n_fft, hop, window=window, return_complex=True)
        return partial(torch.istft, x.mT, n_fft, hop, window=window)
    return partial(getattr(torch.fft, op), x, int(argument) if argument else None)
