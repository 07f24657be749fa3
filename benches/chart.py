"""Draws the results of compare.py as an SVG chart."""

import math
from html import escape

COLOURS = ("#1f77b4", "#e07b00", "#2a9d3f")
WIDTH, LEFT, RIGHT, TOP, ROW = 760, 130, 60, 70, 18


def text(x: float, y: float, content: str, anchor: str = "start", size: int = 12) -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" font-size="{size}">{escape(content)}</text>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y}" r="4" fill="{colour}" stroke="white"/>'


def draw(ratios: dict[str, dict[str, float]], title: str) -> str:
    """One row for each case, on a logarithmic axis: a bar for the first contestant, and a dot for each other one."""
    names = list(dict.fromkeys(name for row in ratios.values() for name in row))
    doublings = [0, *(math.log2(ratio) for row in ratios.values() for ratio in row.values())]
    low, high = math.floor(min(doublings)), math.floor(max(doublings)) + 1
    bottom = TOP + ROW * len(ratios)

    def place(ratio: float) -> float:
        return LEFT + (math.log2(ratio) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    parts = ['<rect width="100%" height="100%" fill="white"/>', text(LEFT, 24, title, size=15)]
    for position, (name, colour) in enumerate(zip(names, COLOURS, strict=False)):
        parts += [dot(LEFT + 4 + 100 * position, 46, colour), text(LEFT + 14 + 100 * position, 50, name)]
    for doubling in range(low, high + 1):
        x, shade = place(2**doubling), "#ddd" if doubling else "black"
        parts.append(f'<path d="M{x:.1f} {TOP - 4}V{bottom}" stroke="{shade}"/>')
        parts.append(text(x, bottom + 16, f"{2**doubling}" if doubling >= 0 else f"1/{2**-doubling}", "middle"))
    for position, (case, row) in enumerate(sorted(ratios.items(), key=lambda item: -item[1][names[0]])):
        y, ours = TOP + ROW * position + ROW // 2, row[names[0]]
        parts.append(f'<path d="M{place(1):.1f} {y}H{place(ours):.1f}" stroke="{COLOURS[0]}" stroke-width="12"/>')
        parts += [dot(place(row[name]), y, COLOURS[names.index(name)]) for name in names[1:] if name in row]
        parts += [text(LEFT - 8, y + 4, case, "end"), text(WIDTH - 12, y + 4, f"{ours:.2f}", "end")]
    size = f'width="{WIDTH}" height="{bottom + 28}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">', *parts, "</svg>\n"])
