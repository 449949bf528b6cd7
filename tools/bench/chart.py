"""Draws the rows that have a peer as bars, on a logarithmic scale of speed."""

import math
from html import escape

from rows import ROWS, SUMMARY, Results, meets, target_of, worst
from workloads import family

WIDTH = 820
LABELS = 310  # The width of the rows' names.
LINE = 20
TOP = 52
SLOWEST, FASTEST = 1 / 4, 16  # A bar ends there at the latest. Its figure stays true.
COLORS = {True: "#2b6cb0", False: "#c05621"}


def place(speed: float) -> int:
    share = math.log(min(max(speed, SLOWEST), FASTEST) / SLOWEST, FASTEST / SLOWEST)
    return round(LABELS + share * (WIDTH - LABELS - 100))


def text(x: int, y: int, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def vertical_line(x: int, top: int, bottom: int, color: str, width: int = 1) -> str:
    return f'<path d="M{x} {top}V{bottom}" stroke="{color}" stroke-width="{width}"/>'


def label(id: str) -> str:
    setting = "compiled" if family(id) == "I" else id.partition(".")[2]
    return ROWS[id].work + (f", {setting}" if setting else "")


def svg(results: Results) -> str:
    """Whole programs come first. Of other rows it has those with a target and a rival."""
    targets = {
        id: target_of(ROWS[id], worst(ROWS[id], cases))
        for id, cases in results.items()
        if (family(id) == "U" and ("." not in id or ROWS[id].process == SUMMARY))
        or (family(id) in "WIKGC" and ROWS[id].target and not id.endswith((".memory", ".cold")))
    }
    bottom = TOP + LINE * len(targets)
    parts = [text(10, 20, "Tenon's speed over its peer's. The black mark is the target.")]
    for power in range(int(math.log2(SLOWEST)), int(math.log2(FASTEST)) + 1):
        x = place(2**power)
        parts += [
            vertical_line(x, TOP - 4, bottom, "#ddd"),
            text(x, TOP - 9, f"{2**power:g}x", "middle"),
        ]
    for index, (id, target) in enumerate(targets.items()):
        row, y = ROWS[id], TOP + LINE * index
        case = worst(row, results[id])
        speed, wanted = (it if row.is_rate else 1 / it for it in (case.ratio, target or 1))
        met = meets(row, case) is not False
        left, right = sorted((place(1), place(speed)))
        parts += [
            text(10, y + 13, id.partition(".")[0]),
            text(44, y + 13, label(id)),
            f'<path d="M{left} {y + 3}H{right + 1}v12H{left}z" fill="{COLORS[met]}"/>',
            text(max(right, place(wanted)) + 6, y + 13, f"{speed:.2f}x{'' if met else ', missed'}"),
        ]
        if target:
            parts.append(vertical_line(place(wanted), y + 1, y + 17, "#000", 2))
    size = f'width="{WIDTH}" height="{bottom + 10}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
