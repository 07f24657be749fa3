"""The recipes for Fourier transforms and windows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .draw import COMPLEX, Arguments, Draw, Recipe, Shape

TIER = "science"
REAL = [torch.float32, torch.float64]


def signal_shape(d: Draw, least_rank: int) -> Shape:
    """No size is 0, since MKL refuses an empty batch, which PyTorch's other libraries take."""
    rank = d.between(least_rank, 3)
    return [d.between(1, (24, 7, 4)[rank - 1]) for _ in range(rank)]


def length(d: Draw) -> int:
    return 0 if d.flag(0.03) else d.between(1, 6)


def norm(d: Draw) -> str:
    return d.rng.choice(["backward", "forward", "ortho"])


def some_dims(d: Draw, rank: int, count: int) -> list[int]:
    if d.flag(0.08):
        return [d.dim(rank) for _ in range(count)]
    return [dim - rank * d.flag() for dim in d.rng.sample(range(rank), count)]


def one_axis(d: Draw) -> Arguments:
    shape = signal_shape(d, 1)
    return {"input": d.finite(shape), "n": length(d) if d.flag() else None, "dim": d.dim(len(shape)), "norm": norm(d)}


def two_axes(d: Draw) -> Arguments:
    shape = signal_shape(d, 2)
    lengths = [length(d), length(d)] if d.flag() else None
    return {"input": d.finite(shape), "s": lengths, "dim": some_dims(d, len(shape), 2), "norm": norm(d)}


def many_axes(d: Draw) -> Arguments:
    shape = signal_shape(d, 1)
    count = d.between(1, len(shape))
    lengths = [length(d) for _ in range(count + d.flag(0.05))] if d.flag() else None
    dims = some_dims(d, len(shape), count) if d.flag() else None
    return {"input": d.finite(shape), "s": lengths, "dim": dims, "norm": norm(d)}


def shift(d: Draw) -> Arguments:
    shape = d.shape(d.between(1, 3))
    return {"input": d.tensor(shape), "dim": d.dims(len(shape)) if d.flag(0.7) else None}


def framing(d: Draw) -> Arguments:
    """A window is usually positive, so that its overlap-add is far from 0."""
    n_fft = d.between(2, 9)
    win_length = n_fft if d.flag() else d.between(max(n_fft - 2, 1), n_fft + d.flag(0.1))
    window = d.of(d.dtype.to_real()).finite([win_length + d.flag(0.03)]).abs() / 4 + 0.5
    if d.flag(0.15):
        window[0] = 0
    return {
        "n_fft": n_fft,
        "hop_length": 0 if d.flag(0.03) else d.between(1, win_length + d.flag(0.1)),
        "win_length": win_length,
        "window": window if d.flag(0.8) else None,
        "center": d.flag(0.7),
    }


def stft(d: Draw) -> Arguments:
    shape = [*[d.between(1, 2)] * d.flag(), d.between(3, 14)]
    return {
        "input": d.finite(shape),
        **framing(d),
        "pad_mode": d.rng.choice(["reflect", "constant", "replicate", "circular"]),
        "normalized": d.flag(),
        "onesided": d.flag(0.05 if d.dtype.is_complex else 0.6),
    }


def istft(onesided_chance: float, d: Draw) -> Arguments:
    frames, onesided = framing(d), d.flag(onesided_chance)
    bins = frames["n_fft"] // 2 + 1 if onesided else frames["n_fft"]
    return {
        "input": d.finite([*[d.between(1, 2)] * d.flag(), bins + d.flag(0.03), d.between(1, 5)]),
        **frames,
        "normalized": d.flag(),
        "onesided": onesided,
        "length": d.between(1, 20) if d.flag() else None,
    }


def factory(function: Callable[..., torch.Tensor], arguments: Callable[[Draw], Arguments]) -> Recipe:
    def call(*values: Any) -> torch.Tensor:
        return function(*values[:-1], dtype=values[-1])

    return Recipe(REAL, lambda d: {**arguments(d), "dtype": d.dtype}, call)


def window(d: Draw) -> Arguments:
    return {"window_length": d.between(0, 12), "periodic": d.flag()}


def spacing(d: Draw) -> Arguments:
    return {"n": d.between(1, 12), "d": d.between(1, 40) / 8}


TRANSFORMS = {
    one_axis: "fft ifft rfft irfft hfft ihfft",
    two_axes: "fft2 ifft2 rfft2 irfft2",
    many_axes: "fftn ifftn rfftn irfftn",
    shift: "fftshift ifftshift",
}

RECIPES = {
    **{
        f"fft.{op}": Recipe(REAL if op.startswith(("r", "ih")) else COMPLEX + REAL, arguments, getattr(torch.fft, op))
        for arguments, ops in TRANSFORMS.items()
        for op in ops.split()
    },
    "stft": Recipe(REAL + COMPLEX, stft, partial(torch.stft, return_complex=True)),
    "istft": Recipe(COMPLEX, partial(istft, 0.7), torch.istft),
    "istft_complex": Recipe(COMPLEX, partial(istft, 0.05), partial(torch.istft, return_complex=True)),
    **{f"fft.{op}": factory(getattr(torch.fft, op), spacing) for op in ("fftfreq", "rfftfreq")},
    **{op: factory(getattr(torch, op), window) for op in ("hann_window", "blackman_window", "bartlett_window")},
    "hamming_window": factory(torch.hamming_window, lambda d: {**window(d), "alpha": d.number(), "beta": d.number()}),
    "kaiser_window": factory(torch.kaiser_window, lambda d: {**window(d), "beta": d.between(0, 120) / 4}),
}
