"""Records PyTorch's results on seeded random calls, as cases for the conformance runner.

    python scripts/make_cases.py                          # rewrites the small set in tests/conformance/cases
    python scripts/make_cases.py --per-op 300 --out DIR   # a larger one, for TORCH_CASES=DIR

Shapes include rank 0, sizes of 0 and 1, and dims that are out of range. A call that PyTorch refuses is a case too.
"""

import argparse
import json
import math
import random
import warnings
from pathlib import Path
from typing import Any

import torch
from recipes import by_tier
from recipes.draw import Arguments, Draw, Recipe

TIERS = by_tier()

# (rtol, atol). Halves are computed in float32 and rounded once, so they may be one unit in the last place apart.
TOLERANCES = {
    torch.float64: (1e-9, 1e-9),
    torch.float32: (1e-5, 2e-5),
    torch.complex128: (1e-9, 1e-9),
    torch.complex64: (1e-5, 2e-5),
    torch.float16: (1e-3, 2e-5),
    torch.bfloat16: (8e-3, 2e-5),
}

REFUSALS = (RuntimeError, IndexError, ValueError)


def reason_of(error: Exception) -> str:
    """The message on one line, without the C++ backtrace that some end with."""
    return " ".join(str(error).partition("Exception raised from")[0].split())


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def encode(value: Any, rng: random.Random | None = None) -> Any:
    """With `rng`, some tensors are marked to be passed as strided views."""
    if isinstance(value, torch.Tensor):
        return {
            "dtype": name_of(value.dtype),
            "shape": list(value.shape),
            "data": encode(value.flatten().tolist()),
            "noncontiguous": rng is not None and rng.random() < 0.4,
        }
    if isinstance(value, complex):
        return encode([value.real, value.imag])
    if isinstance(value, list):
        return [encode(item, rng) for item in value]
    if isinstance(value, dict):
        return {name: encode(item, rng) for name, item in value.items()}
    if isinstance(value, torch.dtype):
        return name_of(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def is_differentiable(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


def map_floats(value: Any, function: Any) -> Any:
    if isinstance(value, list):
        return [map_floats(item, function) for item in value]
    return function(value) if is_differentiable(value) else value


def run(recipe: Recipe, arguments: Arguments) -> list[torch.Tensor]:
    result = recipe.call(*arguments.values())
    return [result] if isinstance(result, torch.Tensor) else list(result)


def gradients(recipe: Recipe, arguments: Arguments, draw: Draw) -> dict[str, Any]:
    """Empty where there is nothing to differentiate, or where some value is not finite."""
    leaves: list[torch.Tensor] = []

    def track(tensor: torch.Tensor) -> torch.Tensor:
        leaves.append(tensor.clone().requires_grad_())
        return leaves[-1]

    tracked = {
        name: value if name in recipe.constants else map_floats(value, track) for name, value in arguments.items()
    }
    outputs = run(recipe, tracked)
    seeds = [draw.of(output.dtype).finite(list(output.shape)) if output.requires_grad else None for output in outputs]
    for output, seed in zip(outputs, seeds, strict=True):
        if seed is not None:
            torch.autograd.backward(output, seed, retain_graph=True)
    involved = [*leaves, *outputs, *(leaf.grad for leaf in leaves)]
    if not leaves or not all(tensor is not None and tensor.isfinite().all() for tensor in involved):
        return {}
    named = {name: map_floats(value, lambda leaf: leaf.grad) for name, value in tracked.items()}
    grads = {name: encode(grad) for name, grad in named.items() if holds_floats(grad)}
    return {"grad_outputs": encode(seeds), "grads": grads}


def holds_floats(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(map(is_differentiable, items))


def record(op: str, recipe: Recipe, number: int, seed: int) -> dict[str, Any]:
    rng = random.Random(f"{seed} {op} {number}")
    dtype = recipe.dtypes[0] if number % 3 == 0 else rng.choice(recipe.dtypes)
    draw = Draw(rng, dtype, nonfinite=number % 4 == 1)
    arguments = recipe.arguments(draw)
    case = {"id": f"{op}-{number}", "op": op, "dtype": name_of(dtype)}
    encoded = {name: encode(value, rng) for name, value in arguments.items()}
    is_half = dtype in (torch.float16, torch.bfloat16)
    try:
        wide = (
            {name: map_floats(value, torch.Tensor.float) for name, value in arguments.items()} if is_half else arguments
        )
        # A result of the other kind, as the `abs` of a complex number is, keeps its dtype.
        outputs = map_floats(
            run(recipe, wide), lambda out: out.to(dtype) if out.is_complex() == dtype.is_complex else out
        )
    except REFUSALS as error:
        return {**case, "args": encoded, "error": True, "reason": reason_of(error)}
    rtol, atol = TOLERANCES.get(dtype, (0.0, 0.0))
    try:
        extra = (
            gradients(recipe, arguments, draw) if (dtype.is_floating_point or dtype.is_complex) and not is_half else {}
        )
    except (RuntimeError, IndexError):
        # PyTorch cannot differentiate some calls that it accepts, such as a scatter from a larger source.
        extra = {}
    return {**case, "args": encoded, "outputs": encode(outputs), **extra, "rtol": rtol, "atol": atol}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "tests/conformance/cases")
    parser.add_argument("--per-op", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tiers", nargs="+", choices=TIERS, default=list(TIERS))
    ops = [op for recipes in TIERS.values() for op in recipes]
    parser.add_argument("--ops", nargs="+", choices=ops, default=ops, metavar="OP")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    for tier in options.tiers:
        (options.out / tier).mkdir(parents=True, exist_ok=True)
        recipes = {op: recipe for op, recipe in TIERS[tier].items() if op in options.ops}
        for op, recipe in recipes.items():
            cases = (record(op, recipe, number, options.seed) for number in range(options.per_op))
            lines = "".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases)
            (options.out / tier / f"{op}.jsonl").write_text(lines)
        print(f"{tier}: {options.per_op} cases of each of {len(recipes)} ops, from PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
