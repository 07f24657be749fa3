"""The recipes for the ops that read or write at tensors of indices."""

import math
from typing import Any

import numpy
import torch
from torch import Tensor

from .core import indexed, listed, size_at
from .draw import ALL, NUMBERS, Arguments, Draw, Recipe, Shape

TIER = "general"
Item = dict[str, Any]


def signed(d: Draw, shape: Shape, size: int) -> Tensor:
    """Indices of which some count from the end."""
    index = d.index(shape, size)
    return torch.where(d.mask(shape) & (index < size), index - size, index)


def subscripts(d: Draw, shape: Shape) -> list[Item]:
    items: list[Item] = []
    rest, common = shape[:], d.shape(d.between(0, 2))
    while rest and not d.flag(0.1):
        kind = d.rng.choice(["int", "slice", "slice", "tensor", "tensor", "tensor", "mask", "new_axis", "ellipsis"])
        if kind == "int":
            items.append({"kind": kind, "value": int(signed(d, [], rest.pop(0)))})
        elif kind == "slice":
            start, stop = (d.rng.choice([None, None, d.between(-4, 4)]) for _ in range(2))
            items.append({"kind": kind, "start": start, "stop": stop, "step": d.between(1, 2)})
            rest.pop(0)
        elif kind == "tensor":
            items.append({"kind": kind, "value": signed(d, d.part(common), rest.pop(0))})
        elif kind == "mask":
            mask = d.mask([rest.pop(0) for _ in range(d.between(0, min(len(rest), 2)))])
            items.append({"kind": kind, "value": mask})
            common = [int(mask.sum())]
        elif kind == "new_axis":
            items.append({"kind": kind})
        elif {"kind": kind} not in items:
            items.append({"kind": kind})
            rest = rest[d.between(0, len(rest)) :]
    return items


def key_of(item: Item) -> Any:
    if item["kind"] == "slice":
        return slice(item["start"], item["stop"], item["step"])
    return {"ellipsis": ..., "new_axis": None}.get(item["kind"], item.get("value"))


def positions(shape: Shape, items: list[Item]) -> Tensor:
    """The elements that NumPy picks. PyTorch orders the dims differently if an integer is apart from the tensors."""
    keys = [key_of(item) for item in items]
    numbers = numpy.arange(math.prod(shape)).reshape(shape)
    return torch.tensor(numbers[tuple(key.numpy() if isinstance(key, Tensor) else key for key in keys)])


def getitem(x: Tensor, items: list[Item]) -> Tensor:
    return x.flatten()[positions(list(x.shape), items)]


def setitem(x: Tensor, items: list[Item], value: Any) -> Tensor:
    copy = x.flatten().clone()
    copy[positions(list(x.shape), items)] = value
    return copy.view(x.shape)


def subscripted(d: Draw) -> Arguments:
    """A call that is valid in every index, since NumPy and PyTorch check none for an empty result."""
    while True:
        shape = d.shape(d.between(0, 4))
        items = subscripts(d, shape)
        try:
            picked = positions(shape, items)
            for item in items:
                if item["kind"] == "tensor" and picked.numel() == 0 and item["value"].numel() > 0:
                    raise IndexError
            if picked.dim() <= 8:
                return {"input": d.tensor(shape), "index": items}
        except IndexError:
            continue


def assigned(d: Draw) -> Arguments:
    arguments = subscripted(d)
    picked = positions(list(arguments["input"].shape), arguments["index"])
    is_repeated = picked.unique().numel() < picked.numel()
    return {**arguments, "value": d.number() if is_repeated else d.operand(list(picked.shape))}


def put(d: Draw) -> Arguments:
    shape, common = [d.between(1, 4) for _ in range(d.between(1, 3))], [d.between(1, 3) for _ in range(d.between(0, 2))]
    indices = [signed(d, [n if d.flag(0.8) else 1 for n in common], size) for size in shape[: d.between(1, len(shape))]]
    places = torch.stack(torch.broadcast_tensors(*(index % size for index, size in zip(indices, shape, strict=False))))
    is_repeated = places.reshape(len(indices), -1).unique(dim=1).shape[1] < places[0].numel()
    values = d.tensor([n if d.flag(0.8) else 1 for n in [*places.shape[1:], *shape[len(indices) :]]])
    return {"input": d.tensor(shape), "indices": indices, "values": values, "accumulate": is_repeated or d.flag()}


def filled(d: Draw) -> Arguments:
    shape = [d.between(1, 4) for _ in range(d.between(0, 3))]
    dim = d.between(-max(len(shape), 1), max(len(shape), 1) - 1)
    index = signed(d, [d.size()], size_at(shape, dim))
    return {"input": d.tensor(shape), "dim": dim, "index": index, "value": d.number()}


def copied(d: Draw) -> Arguments:
    shape = d.shape(d.between(1, 3))
    dim = listed(d, shape)["dim"]
    index = torch.tensor(d.rng.sample(range(size_at(shape, dim)), d.between(0, size_at(shape, dim))), dtype=torch.int64)
    source = d.tensor(d.near([len(index) if axis == dim % len(shape) else n for axis, n in enumerate(shape)]))
    return {"input": d.tensor(shape), "dim": dim, "index": index, "source": source}


def masked(d: Draw) -> Arguments:
    shape = [d.between(1, 4) for _ in range(d.between(0, 3))]
    source = d.tensor([d.between(math.prod(shape) // 2, math.prod(shape) + 1)])
    return {"input": d.tensor(shape), "mask": d.mask(d.part(shape)), "source": source}


def reduced(d: Draw) -> Arguments:
    shape = d.shape()
    arguments, include_self = indexed(d, shape), d.flag()
    # Even without `include_self`, PyTorch shares a gradient with an element of the input that ties with the result.
    x = d.tensor(shape) + 1 / 32 if d.dtype.is_floating_point and not include_self else d.tensor(shape)
    source, reduce = d.tensor(list(arguments["index"].shape)), d.rng.choice(["sum", "prod", "mean", "amax", "amin"])
    return {"input": x, **arguments, "src": source, "reduce": reduce, "include_self": include_self}


def taken(d: Draw) -> Arguments:
    """The indices are valid, since PyTorch wraps any other around in silence."""
    shape = [d.between(1, 4) for _ in range(d.between(1, 3))]
    if d.flag(0.2):
        return {"input": d.tensor(shape), "indices": d.index(d.shape(), math.prod(shape)), "dim": None}
    dim = d.between(-len(shape), len(shape) - 1)
    sizes = [
        d.size() if axis == dim % len(shape) or n == 1 else d.rng.choice([n, n, 1]) for axis, n in enumerate(shape)
    ]
    return {"input": d.tensor(shape), "indices": signed(d, sizes, shape[dim]).clamp(max=shape[dim] - 1), "dim": dim}


RECIPES = {
    "getitem": Recipe(ALL, subscripted, getitem),
    "setitem": Recipe(ALL, assigned, setitem),
    "index_put": Recipe(ALL, put, torch.index_put),
    "index_fill": Recipe(ALL, filled, torch.index_fill),
    "index_copy": Recipe(ALL, copied, torch.index_copy),
    "masked_scatter": Recipe(ALL, masked, torch.masked_scatter),
    "scatter_reduce": Recipe(NUMBERS, reduced, lambda *a: torch.scatter_reduce(*a[:5], include_self=a[5])),
    "take_along_dim": Recipe(ALL, taken, torch.take_along_dim),
}
