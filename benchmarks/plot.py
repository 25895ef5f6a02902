"""One SVG: how far each figure is from its target."""

from html import escape
from math import log2
from pathlib import Path
from statistics import median

from benchmarks.report import Target, spread

WIDTH, TOP, ROW = 960, 56, 26
AXIS, PER_DOUBLING, DOUBLINGS = 610, 56, 3
MET, MISSED = "#1b7f5c", "#c2410c"


def position(share: float) -> float:
    return round(AXIS + PER_DOUBLING * max(-DOUBLINGS, min(DOUBLINGS, log2(share or 1e-9))), 1)


def text(x: float, y: float, content: str, anchor: str = "start", colour: str = "#222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(content)}</text>'


def draw(targets: list[Target], file: Path) -> None:
    bottom = TOP + ROW * len(targets)
    shapes = [text(AXIS, 22, "Cost as a multiple of the target: median and range, left is better", "middle")]
    for power in range(-DOUBLINGS, DOUBLINGS + 1):
        x, label = position(2**power), f"1/{2**-power}" if power < 0 else f"{2**power}×" if power else "target"
        shapes.append(f'<path d="M{x} {TOP - 16}V{bottom - 8}" stroke="{"#ddd" if power else "#222"}"/>')
        shapes.append(text(x, bottom + 10, label + "+" * (power == DOUBLINGS), "middle"))
    for index, target in enumerate(targets):
        y, colour = TOP + ROW * index, MET if target.met else MISSED
        shares = [target.limit / value if target.at_least else value / target.limit for value in target.values]
        shapes += [
            text(12, y + 4, target.what.replace("`", "")),
            f'<path d="M{position(min(shares))} {y}H{position(max(shares))}" stroke="{colour}" stroke-width="3"/>',
            f'<circle cx="{position(median(shares))}" cy="{y}" r="5" fill="{colour}"/>',
            text(WIDTH - 160, y + 4, f"{spread([median(target.values)], target.digits)}", colour=colour),
            text(WIDTH - 110, y + 4, f"target {target.goal}"),
        ]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 24}" font-family="sans-serif" '
        'font-size="13">\n<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n",
        encoding="utf-8",
    )
