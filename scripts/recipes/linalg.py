"""The recipes for linear algebra. Factors are not unique, so the cases hold forms of them that are."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, linalg

from .draw import COMPLEX, Arguments, Draw, Recipe, Shape

TIER = "science"
RECIPES: dict[str, Recipe] = {}

MATRIX_NORMS = ["fro", "nuc", 1.0, -1.0, 2.0, -2.0, math.inf, -math.inf]


def side(d: Draw) -> int:
    return d.rng.choices([0, 1, 2, 3, 4], [1, 3, 6, 6, 4])[0]


def batch(d: Draw) -> Shape:
    return [d.rng.choices([0, 1, 2], [1, 6, 12])[0] for _ in range(d.between(0, 2))]


def gaussian(d: Draw, shape: Shape) -> Tensor:
    return torch.tensor([d.rng.gauss(0, 1) for _ in range(math.prod(shape))], dtype=torch.float64).view(shape)


def with_values(d: Draw, shape: Shape, values: list[float], symmetric: bool = False) -> Tensor:
    """Random matrices with these singular values, or eigenvalues."""
    seed = gaussian(d, shape) + 1j * gaussian(d, shape) if d.dtype.is_complex else gaussian(d, shape)
    u, _, vh = linalg.svd(seed, full_matrices=False)
    return ((u * torch.tensor(values, dtype=u.dtype)) @ (u.mT if symmetric else vh)).to(d.dtype)


def separated(count: int) -> list[float]:
    """Values that keep the rounding errors of an inverse, and of the vectors' gradients, within the tolerances."""
    return [2.0 + 2 * position for position in range(count)]


def general(d: Draw, shape: Shape | None = None) -> Tensor:
    shape = shape or [*batch(d), side(d), side(d)]
    return with_values(d, shape, separated(min(shape[-2:])))


def square(d: Draw) -> Tensor:
    """Now and then it is not square."""
    n = side(d)
    return general(d, [*batch(d), n, n + d.flag(0.05)])


def perhaps_singular(d: Draw, matrices: Tensor) -> Tensor:
    if matrices.numel() and d.flag(0.1):
        matrices.view(-1, *matrices.shape[-2:])[-1, :, -1] = 0
    return matrices


def symmetric(d: Draw, shift: float = 0) -> Tensor:
    n = side(d)
    return with_values(d, [*batch(d), n, n], [value - shift for value in separated(n)], symmetric=True)


def sym(x: Tensor) -> Tensor:
    return (x + x.mT) / 2


def right_side(d: Draw, matrices: Tensor, broadcasts: bool = True) -> Tensor:
    *leading, rows, _ = matrices.shape
    return d.finite([*(d.part(leading) if broadcasts else leading), rows + d.flag(0.04), side(d)])


def system(d: Draw) -> Arguments:
    a = perhaps_singular(d, square(d))
    b = d.finite([a.shape[-1]]) if d.flag(0.2) else right_side(d, a)
    # PyTorch would take this one for a batch of vectors.
    return {"A": a, "B": b.unsqueeze(0) if b.dim() > 1 and b.shape == a.shape[:-1] else b}


def triangles(d: Draw) -> Tensor:
    """Both of its triangles are far from singular."""
    n = side(d)
    return (gaussian(d, [*batch(d), n, n]).clamp(-2, 2) / 3 + 2 * torch.eye(n)).to(d.dtype)


def triangular_system(d: Draw) -> Arguments:
    a, left = triangles(d), d.flag()
    b = right_side(d, a)
    return {"input": a, "B": b if left else b.mT, "upper": d.flag(), "left": left, "unitriangular": d.flag()}


def solve_triangular(a: Tensor, b: Tensor, upper: bool, left: bool, unit: bool) -> Any:
    return linalg.solve_triangular(a, b, upper=upper, left=left, unitriangular=unit)


def cholesky_system(d: Draw) -> Arguments:
    factor = triangles(d)
    return {"input": right_side(d, factor), "input2": factor, "upper": d.flag()}


def cholesky_solve(b: Tensor, factor: Tensor, upper: bool) -> Tensor:
    return torch.cholesky_solve(b, factor.triu() if upper else factor.tril(), upper)


def lu_system(d: Draw) -> Arguments:
    n = side(d)
    factors, pivots = linalg.lu_factor(general(d, [*batch(d), n, n]))
    return {"LU": factors, "pivots": pivots, "B": right_side(d, factors)}


def least_squares(d: Draw) -> Arguments:
    a = general(d)
    return {"input": a, "b": right_side(d, a, broadcasts=False)}


def truncated(d: Draw) -> Arguments:
    """The tolerances fall between two singular values."""
    return {"input": general(d), "atol": d.rng.choice([None, None, 1.0, 3.0]), "rtol": d.rng.choice([None, 0.1, 0.6])}


def qr(x: Tensor) -> list[Tensor]:
    q, r = linalg.qr(x)
    return [q.abs(), r.abs(), q @ r]


def svd(x: Tensor) -> list[Tensor]:
    u, s, vh = linalg.svd(x, full_matrices=False)
    return [u.abs(), s, vh.abs(), (u * s.unsqueeze(-2)) @ vh]


def eigh(x: Tensor) -> list[Tensor]:
    values, v = linalg.eigh(sym(x))
    return [values, v.abs(), (v * values.unsqueeze(-2)) @ v.mT]


def matrix_norms(d: Draw) -> Arguments:
    x = general(d)
    dims = [dim - x.dim() * d.flag() for dim in d.rng.sample(range(x.dim()), 2)]
    order = 3.0 if d.flag(0.04) else d.rng.choice(MATRIX_NORMS)
    return {"input": x.movedim([-2, -1], dims), "ord": order, "dim": dims, "keepdim": d.flag()}


def vector_norms(d: Draw) -> Arguments:
    shape = [d.between(1, 3) for _ in range(d.between(0, 3))]
    order = d.rng.choice([2.0, 2.0, 1.0, 0.0, 0.5, 3.0, -1.0, math.inf, -math.inf])
    dims = d.dims(len(shape)) if d.flag(0.7) else None
    return {"input": gaussian(d, shape).to(d.dtype), "ord": order, "dim": dims, "keepdim": d.flag()}


def conditions(d: Draw) -> Arguments:
    n = d.between(1, 4)
    return {"input": general(d, [*batch(d), n, n]), "ord": d.rng.choice(MATRIX_NORMS)}


def add(op: str, arguments: Callable[[Draw], Any], call: Any = None) -> None:
    """`arguments` draws them all, or only `input`."""

    def named(d: Draw) -> Arguments:
        drawn = arguments(d)
        return drawn if isinstance(drawn, dict) else {"input": drawn}

    name = op if op == "cholesky_solve" else f"linalg.{op}"
    dtypes = [torch.float32, torch.float64, *(COMPLEX if op in ("solve", "inv") else [])]
    RECIPES[name] = Recipe(dtypes, named, call or getattr(linalg, op))


add(
    "cholesky",
    lambda d: {"input": symmetric(d, shift=3 * d.flag(0.1)), "upper": d.flag()},
    lambda x, upper: linalg.cholesky(sym(x), upper=upper),
)
add("cholesky_solve", cholesky_system, cholesky_solve)
add("solve", system)
add("solve_triangular", triangular_system, solve_triangular)
add("inv", lambda d: perhaps_singular(d, square(d)))
add("det", lambda d: square(d) / 4)
add("slogdet", lambda d: perhaps_singular(d, square(d)))
add("lu", general)
add("lu_factor", general)
add("lu_solve", lu_system)
add("qr", general, qr)
add("svd", general, svd)
add("svdvals", general)
add("eigh", lambda d: symmetric(d, shift=5), eigh)
add("eigvalsh", lambda d: symmetric(d, shift=5), lambda x: linalg.eigvalsh(sym(x)))
add("lstsq", least_squares, lambda a, b: linalg.lstsq(a, b).solution)
add("pinv", truncated, lambda x, atol, rtol: linalg.pinv(x, atol=atol, rtol=rtol))
add("matrix_rank", truncated, lambda x, atol, rtol: linalg.matrix_rank(x, atol=atol, rtol=rtol))
add("matrix_exp", lambda d: square(d) / d.rng.choice([4, 8, 1000]))
add("matrix_power", lambda d: {"input": perhaps_singular(d, square(d)) / 5, "n": d.between(-2, 5)})
add("matrix_norm", matrix_norms)
add("vector_norm", vector_norms)
add("cond", conditions)
