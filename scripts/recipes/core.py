"""The recipes for elementwise ops, reductions, views and constructors."""

from collections.abc import Callable
from typing import Any

import torch

from .draw import ALL, FLOATS, NUMBERS, Arguments, Draw, Recipe, Shape, adder

TIER = "core"
RECIPES: dict[str, Recipe] = {}
add = adder(RECIPES, torch)


def size_at(shape: Shape, dim: int) -> int:
    return shape[dim] if -len(shape) <= dim < len(shape) else 1


def nothing(d: Draw, s: Shape) -> Arguments:
    return {}


def one_dim(d: Draw, s: Shape) -> Arguments:
    return {"dim": d.dim(len(s))}


def reduced(d: Draw, s: Shape) -> Arguments:
    return {"dim": d.dims(len(s)), "keepdim": d.flag()}


def reduced_once(d: Draw, s: Shape) -> Arguments:
    dim = None if d.flag(0.3) else d.dim(len(s))
    return {"dim": dim, "keepdim": dim is not None and d.flag()}


def whole_or_along(op: str) -> Callable[..., Any]:
    return lambda x, dim, keepdim: getattr(torch, op)(*([x] if dim is None else [x, dim, keepdim]))


def new_sizes(d: Draw, s: Shape) -> list[int]:
    sizes = d.near(d.rng.sample(s, len(s))) + [1] * d.between(0, 1)
    return [-1 if d.flag(0.25) else size for size in sizes]


def unflattened(d: Draw, s: Shape) -> Arguments:
    dim = d.dim(len(s))
    return {"dim": dim, "sizes": new_sizes(d, [size_at(s, dim), 1])}


def indexed(d: Draw, s: Shape) -> Arguments:
    dim = d.dim(len(s))
    return {"dim": dim, "index": d.index(d.near([d.between(min(size, 1), size) for size in s]), size_at(s, dim))}


def scattered(d: Draw, s: Shape, numbers: bool) -> Arguments:
    arguments = indexed(d, s)
    shape = [size + d.flag(0.1) for size in arguments["index"].shape]
    return {**arguments, "src": d.number() if numbers and d.flag(0.3) else d.tensor(shape)}


def listed(d: Draw, s: Shape) -> Arguments:
    dim = d.dim(len(s))
    return {"dim": dim, "index": d.index([d.size() if s else 1], size_at(s, dim))}


def added_at(d: Draw, s: Shape) -> Arguments:
    arguments = listed(d, s)
    shape = [arguments["index"].numel() if axis == arguments["dim"] % len(s) else n for axis, n in enumerate(s)]
    return {**arguments, "source": d.tensor(d.near(shape)), "alpha": d.number()}


def joined(d: Draw, varies: bool) -> Arguments:
    shape = d.shape()
    dim = d.dim(len(shape))
    sizes = [[d.size() if varies and axis == dim else n for axis, n in enumerate(shape)] for _ in range(3)]
    return {"tensors": [d.tensor(d.near(part)) for part in sizes[: d.between(1, 3)]], "dim": dim}


def pieces(d: Draw, s: Shape) -> Arguments:
    dim = d.dim(len(s))
    first = d.between(0, size_at(s, dim))
    return {"split_sizes": d.near([first, size_at(s, dim) - first]), "dim": dim}


def moved(d: Draw, s: Shape) -> Arguments:
    source = d.dims(len(s))
    return {"source": source, "destination": d.rng.sample(range(max(len(s), 1)), len(source))}


def rolled(d: Draw, s: Shape) -> Arguments:
    dims = d.dims(len(s)) if s and 0 not in s and d.flag(0.8) else []
    return {"shifts": [d.between(-7, 7) for _ in dims or [0]], "dims": dims}


def right_factor(d: Draw, s: Shape) -> torch.Tensor:
    return d.tensor(d.near(s[-1:] if d.flag(0.2) else [*d.part(s[:-2]), *s[-1:], d.size()]))


def equation(d: Draw) -> Arguments:
    sizes, unnamed = {letter: d.size() for letter in "ijkl"}, d.shape(1)
    terms = ["".join(d.rng.choices("ijkl", k=d.between(0, 3))) for _ in range(d.between(1, 3))]
    dots = [d.flag(0.2) for _ in terms]
    shapes = [d.near(unnamed * dot + [sizes[letter] for letter in term]) for term, dot in zip(terms, dots, strict=True)]
    output = "..." * d.flag() + "".join(letter for letter in "ljki" if letter in "".join(terms) and d.flag())
    text = ",".join("..." * dot + term for term, dot in zip(terms, dots, strict=True))
    return {"equation": text + (f"->{output}" if d.flag(0.7) else ""), "operands": [d.finite(s) for s in shapes]}


def bounds(d: Draw, s: Shape) -> Arguments:
    low, high = d.rng.choice([(True, True), (True, False), (False, True)])
    return {"min": d.tensor(d.part(s)) if low else None, "max": d.tensor(d.part(s)) if high else None}


def exponent(d: Draw, s: Shape) -> Arguments:
    common = [0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 3.0] if d.dtype.is_floating_point else [0, 1, 2, 3]
    return {"exponent": d.rng.choice(common) if d.flag() else d.operand(s)}


def stable_topk(x: torch.Tensor, k: int, dim: int, largest: bool, _sorted: bool) -> Any:
    """PyTorch breaks ties in no stated order, so take those of a stable sort."""
    shape = x.topk(k, dim, largest).values.shape
    return [part[tuple(slice(size) for size in shape)] for part in x.sort(dim=dim, descending=largest, stable=True)]


def checked_index_add(x: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor, alpha: Any) -> Any:
    """PyTorch ignores an index that is out of range if the tensor is empty. We always refuse one."""
    torch.zeros(size_at(list(x.shape), dim)).index_select(0, index)
    return x.index_add(dim, index, source, alpha=alpha)


add("reciprocal sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan tanh sigmoid erf", FLOATS, nothing)
add("neg abs square floor ceil round trunc", NUMBERS, nothing)
add("sign logical_not isnan isinf isfinite t nonzero", ALL, nothing)
add("add", ALL, lambda d, s: {"other": d.operand(s), "alpha": d.number()}, lambda x, y, a: x.add(y, alpha=a))
add("sub", NUMBERS, lambda d, s: {"other": d.operand(s), "alpha": d.number()}, lambda x, y, a: x.sub(y, alpha=a))
add("mul eq ne lt le gt ge", ALL, lambda d, s: {"other": d.operand(s)})
add("remainder", NUMBERS, lambda d, s: {"other": d.operand(s)})
add(
    "div",
    NUMBERS,
    lambda d, s: {
        "other": d.operand(s),
        "rounding_mode": d.rng.choice(["floor", "trunc", None][: 2 + (d.dtype in FLOATS)]),
    },
    lambda x, y, mode: x.div(y, rounding_mode=mode),
)
add("pow", NUMBERS, exponent)
add("maximum minimum logical_and logical_or logical_xor", ALL, lambda d, s: {"other": d.tensor(d.part(s))})
add("atan2", FLOATS, lambda d, s: {"other": d.tensor(d.part(s))})
add("clamp", NUMBERS, bounds)
add("lerp", FLOATS, lambda d, s: {"end": d.tensor(d.part(s)), "weight": d.operand(s)})
add("where", ALL, lambda d, s: {"condition": d.mask(d.part(s)), "other": d.operand(s)}, torch.Tensor.where)
add("masked_fill", ALL, lambda d, s: {"mask": d.mask(d.part(s)), "value": d.operand([])})
add("masked_select", ALL, lambda d, s: {"mask": d.mask(d.part(s))})

add("sum amax amin all any", ALL, reduced)
add("mean logsumexp", FLOATS, reduced)
for name in ["prod", "max", "min", "argmax", "argmin"]:
    add(name, NUMBERS if name.startswith("arg") else ALL, reduced_once, whole_or_along(name))
for name in ["var", "std"]:
    add(
        name,
        FLOATS,
        lambda d, s: {**reduced(d, s), "correction": d.rng.choice([0.0, 1.0, 1.5])},
        lambda x, dim, keepdim, n, op=name: getattr(torch, op)(x, dim, correction=n, keepdim=keepdim),
    )
add("cumsum cumprod unsqueeze unbind", ALL, one_dim)
add("softmax log_softmax", FLOATS, one_dim)
for name in ["sort", "argsort"]:
    add(
        name,
        ALL,
        lambda d, s: {**one_dim(d, s), "descending": d.flag(), "stable": True},
        lambda x, dim, down, stable, op=name: getattr(torch, op)(x, dim=dim, descending=down, stable=stable),
    )
add("topk", NUMBERS, lambda d, s: {"k": d.size(), **one_dim(d, s), "largest": d.flag(), "sorted": True}, stable_topk)

add("matmul", NUMBERS, lambda d, s: {"other": right_factor(d, s)})
add("mm", NUMBERS, lambda d, s: {"mat2": d.tensor(d.near([s[1], d.size()]))}, rank=2)
add("bmm", NUMBERS, lambda d, s: {"mat2": d.tensor(d.near([s[0], s[2], d.size()]))}, rank=3)
add("mv", NUMBERS, lambda d, s: {"vec": d.tensor(d.near(s[1:]))}, rank=2)
add("dot", NUMBERS, lambda d, s: {"tensor": d.tensor(d.near(s))}, rank=1)
add("outer", ALL, lambda d, s: {"vec2": d.tensor([d.size()])}, rank=1)
# Of several i32 or u8 operands, PyTorch widens some and fails on others.
RECIPES["einsum"] = Recipe([*FLOATS, torch.int64], equation, torch.einsum)

add("view", ALL, lambda d, s: {"size": new_sizes(d, s)}, torch.Tensor.view)
add("reshape", ALL, lambda d, s: {"shape": new_sizes(d, s)})
add(
    "expand",
    ALL,
    lambda d, s: {"input": d.tensor(d.part(s)), "size": [-1 if d.flag(0.2) else size for size in s]},
    torch.Tensor.expand,
)
add("flatten", ALL, lambda d, s: {"start_dim": d.dim(len(s)), "end_dim": d.dim(len(s))})
add("unflatten", ALL, unflattened)
add("squeeze", ALL, lambda d, s: {"dim": d.dims(len(s))})
add("transpose", ALL, lambda d, s: {"dim0": d.dim(len(s)), "dim1": d.dim(len(s))})
add("permute", ALL, lambda d, s: {"dims": d.near(d.rng.sample(range(len(s)), len(s)))})
add("flip", ALL, lambda d, s: {"dims": d.dims(len(s))})
add("movedim", ALL, moved)
add("repeat", ALL, lambda d, s: {"repeats": d.shape(len(s) + d.flag(0.2))}, torch.Tensor.repeat)
add("roll", ALL, rolled)
add("narrow", ALL, lambda d, s: {**one_dim(d, s), "start": d.between(-2, 1), "length": d.between(0, 2)})
add("select", ALL, lambda d, s: {**one_dim(d, s), "index": d.between(-2, 2)})
add("split", ALL, lambda d, s: {"split_size": d.size(), **one_dim(d, s)})
add("split_with_sizes", ALL, pieces)
add("chunk", ALL, lambda d, s: {"chunks": d.size(), **one_dim(d, s)})
add("tril triu", ALL, lambda d, s: {"diagonal": d.between(-3, 3)})
add("diagonal", ALL, lambda d, s: {"offset": d.between(-3, 3), "dim1": d.dim(len(s)), "dim2": d.dim(len(s))}, rank=3)
add(
    "constant_pad_nd",
    ALL,
    lambda d, s: {"pad": [d.between(-1, 2) for _ in range(2 * d.between(0, len(s)))], "value": d.number()},
)
RECIPES["cat"] = Recipe(ALL, lambda d: joined(d, varies=True), torch.cat)
RECIPES["stack"] = Recipe(ALL, lambda d: joined(d, varies=False), torch.stack)

add("index_select", ALL, listed)
add("gather", ALL, indexed)
add("scatter", ALL, lambda d, s: scattered(d, s, numbers=True))
add("scatter_add", ALL, lambda d, s: scattered(d, s, numbers=False))
add("index_add", ALL, added_at, checked_index_add)

RECIPES["arange"] = Recipe(
    NUMBERS,
    lambda d: {"start": d.number(), "end": d.number(), "step": d.number(), "dtype": d.dtype},
    lambda start, end, step, dtype: torch.arange(start, end, step, dtype=dtype),
)
RECIPES["linspace"] = Recipe(
    NUMBERS,
    lambda d: {"start": d.number(), "end": d.number(), "steps": d.between(0, 9), "dtype": d.dtype},
    lambda start, end, steps, dtype: torch.linspace(start, end, steps, dtype=torch.float64).to(dtype),
)
RECIPES["eye"] = Recipe(
    ALL, lambda d: {"n": d.size(), "m": d.size(), "dtype": d.dtype}, lambda n, m, dtype: torch.eye(n, m, dtype=dtype)
)
RECIPES["full"] = Recipe(
    ALL,
    lambda d: {"size": d.shape(), "fill_value": d.number(), "dtype": d.dtype},
    lambda size, value, dtype: torch.full(size, value, dtype=dtype),
)
