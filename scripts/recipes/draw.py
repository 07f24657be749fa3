"""Seeded random arguments, and the form of a recipe."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

Arguments = dict[str, Any]
Shape = list[int]

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
NUMBERS = [*FLOATS, torch.int64, torch.int32, torch.uint8]
ALL = [*NUMBERS, torch.bool]
COMPLEX = [torch.complex64, torch.complex128]


@dataclass
class Draw:
    rng: random.Random
    dtype: torch.dtype
    nonfinite: bool

    def of(self, dtype: torch.dtype) -> "Draw":
        """The same stream, for another dtype."""
        return Draw(self.rng, dtype, self.nonfinite)

    def between(self, low: int, high: int) -> int:
        return self.rng.randint(low, high)

    def flag(self, chance: float = 0.5) -> bool:
        return self.rng.random() < chance

    def size(self) -> int:
        return self.rng.choices([0, 1, 2, 3, 5], [1, 4, 7, 7, 2])[0]

    def shape(self, rank: int | None = None) -> Shape:
        rank = self.rng.choices([0, 1, 2, 3], [1, 3, 5, 3])[0] if rank is None else rank
        return [self.size() for _ in range(rank)]

    def near(self, shape: Shape) -> Shape:
        """Usually the same shape."""
        return [self.size() if self.flag(0.04) else size for size in shape]

    def part(self, shape: Shape) -> Shape:
        """Usually a shape that broadcasts to this one."""
        kept = shape[self.between(0, len(shape)) if self.flag(0.3) else 0 :]
        return self.near([1 if self.flag(0.2) else size for size in kept])

    def dim(self, rank: int) -> int:
        return rank + 1 if self.flag(0.03) else self.between(-max(rank, 1), max(rank, 1) - 1)

    def dims(self, rank: int) -> list[int]:
        count = self.between(1, max(rank, 1))
        return [self.dim(rank) for _ in range(count)] if self.flag(0.2) else self.rng.sample(range(max(rank, 1)), count)

    def number(self) -> Any:
        if self.dtype == torch.bool:
            return self.flag()
        if self.dtype.is_complex:
            part = self.of(self.dtype.to_real())
            return complex(part.number(), part.number())
        if not self.dtype.is_floating_point:
            return self.between(0 if self.dtype == torch.uint8 else -9, 9)
        # Whole numbers often, so that there are ties and zeros.
        return float(self.between(-2, 3)) if self.flag(0.3) else self.between(-64, 64) / 16

    def finite(self, shape: Shape) -> torch.Tensor:
        return torch.tensor([self.number() for _ in range(math.prod(shape))], dtype=self.dtype).view(shape)

    def tensor(self, shape: Shape) -> torch.Tensor:
        tensor = self.finite(shape)
        for position in range(tensor.numel()):
            if self.nonfinite and self.dtype.is_floating_point and self.flag(0.2):
                tensor.view(-1)[position] = self.rng.choice([math.nan, math.inf, -math.inf])
        return tensor

    def operand(self, shape: Shape) -> Any:
        return self.number() if self.flag(0.3) else self.tensor(self.part(shape))

    def mask(self, shape: Shape) -> torch.Tensor:
        return Draw(self.rng, torch.bool, False).finite(shape)

    def index(self, shape: Shape, size: int) -> torch.Tensor:
        high = size if self.flag(0.05) else max(size - 1, 0)
        return torch.tensor([self.between(0, high) for _ in range(math.prod(shape))], dtype=torch.int64).view(shape)


@dataclass
class Recipe:
    dtypes: list[torch.dtype]
    arguments: Callable[[Draw], Arguments]
    call: Callable[..., Any]
    # The arguments that PyTorch gives no gradient.
    constants: tuple[str, ...] = ()


def adder(recipes: dict[str, Recipe], module: Any, prefix: str = "") -> Callable[..., None]:
    """A function that adds to `recipes` the ops of `module` whose first argument is `input`, of any shape."""

    def add(
        ops: str,
        dtypes: list[torch.dtype],
        rest: Callable[[Draw, Shape], Arguments],
        call: Any = None,
        rank: int | None = None,
    ) -> None:
        """`rest` draws the arguments after `input`, given its shape. It may replace `input` too."""

        def arguments(draw: Draw) -> Arguments:
            shape = draw.shape(rank)
            return {"input": draw.tensor(shape), **rest(draw, shape)}

        for op in ops.split():
            recipes[prefix + op] = Recipe(dtypes, arguments, call or getattr(module, op))

    return add
