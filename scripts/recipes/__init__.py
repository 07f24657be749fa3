"""For each op: its dtypes, how to draw its arguments, and how PyTorch is called with them.

Each module here but `draw` holds the `RECIPES` of a family of ops, and names their `TIER`.
"""

import importlib
import pkgutil

from .draw import Recipe


def by_tier() -> dict[str, dict[str, Recipe]]:
    tiers: dict[str, dict[str, Recipe]] = {}
    for module in pkgutil.iter_modules(__path__):
        if module.name != "draw":
            family = importlib.import_module(f".{module.name}", __name__)
            tiers.setdefault(family.TIER, {}).update(family.RECIPES)
    return tiers
