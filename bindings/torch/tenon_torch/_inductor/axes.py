"""The loops that the nodes of one kernel share.

Inductor gives each node loops of its own. A kernel's axes cut them so finely that each node's loop
is a run of whole axes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
from torch._inductor.virtualized import V
from torch.utils._sympy.functions import FloorDiv

Sizes = Sequence[sympy.Expr]


def hint(size: Any) -> int:
    """What a size is likely to be. No result may depend on it."""
    sizes = V.graph.sizevars
    guess = getattr(sizes, "optimization_hint", None) or sizes.size_hint
    return int(guess(size, fallback=8192))


def is_equal(a: sympy.Expr, b: sympy.Expr) -> bool:
    return bool(a == b or V.graph.sizevars.statically_known_equals(a, b))


def _quotient(whole: sympy.Expr, part: sympy.Expr) -> sympy.Expr | None:
    if part == 0:
        return None
    if (exact := whole / part).is_integer:
        return exact
    is_multiple = V.graph.sizevars.statically_known_multiple_of(whole, part)
    return FloorDiv(whole, part) if is_multiple else None


def _refine(first: Sizes, second: Sizes) -> list[sympy.Expr] | None:
    a, b = ([size for size in each if size != 1] for each in (first, second))
    common: list[sympy.Expr] = []
    while a and b:
        if is_equal(a[-1], b[-1]):
            b.pop()
        elif (rest := _quotient(b[-1], a[-1])) is not None:
            b[-1] = rest
        elif (rest := _quotient(a[-1], b[-1])) is not None:
            a[-1] = rest
            a, b = b, a
        else:
            return None
        common.insert(0, a.pop())
    return None if a or b else common


def _refine_all(lists: Iterable[Sizes]) -> list[sympy.Expr] | None:
    first, *others = lists
    common: list[sympy.Expr] | None = [size for size in first if size != 1]
    for each in others:
        common = None if common is None else _refine(common, each)
    return common


@dataclass(frozen=True)
class Axis:
    symbol: sympy.Symbol
    size: sympy.Expr


def count_of(axes: Iterable[Axis]) -> sympy.Expr:
    return sympy.Mul(*(axis.size for axis in axes))


def position_in(axes: Sequence[Axis]) -> sympy.Expr:
    return sympy.Add(*(axis.symbol * count_of(axes[at + 1 :]) for at, axis in enumerate(axes)))


@dataclass(frozen=True)
class Axes:
    """An inner node runs along all axes, and an outer one only along those that are kept."""

    outer: list[Axis]
    inner: list[Axis]
    indices: dict[Any, list[list[sympy.Expr]]]  # For each node, its loops' variables.
    inner_nodes: set[Any]


def _sizes_of(node: Any) -> list[sympy.Expr]:
    return [V.graph.sizevars.simplify(size) for sizes in node.get_ranges() for size in sizes]


def _take(axes: list[Axis], size: sympy.Expr) -> list[Axis] | None:
    """Removes the first axes, which make up a loop of that size."""
    for count in range(len(axes) + 1):
        if is_equal(count_of(taken := axes[:count]), size):
            del axes[:count]
            return taken
    return None


def axes_for(nodes: Sequence[Any]) -> Axes | None:
    """None if the nodes cannot share a kernel."""
    rows, length = max(nodes, key=lambda node: node.is_reduction()).group[1]
    inner_nodes = set()
    for node in nodes:
        count, reduced = node.group[1]
        if node.is_reduction():
            fits = is_equal(count, rows) and is_equal(reduced, length)
        elif is_equal(count, rows):
            continue
        else:
            fits = is_equal(count, rows * length)
        if not fits:
            return None
        inner_nodes.add(node)
    sizes = _refine_all(_sizes_of(node) + [length] * (node not in inner_nodes) for node in nodes)
    if sizes is None:
        return None
    axes = [
        Axis(sympy.Symbol(f"axis{at}", integer=True, nonnegative=True), size)
        for at, size in enumerate(sizes)
    ]
    indices = {}
    for node in nodes:
        rest, kept = list(axes), len(node.get_ranges()[0])
        runs = [_take(rest, size) for size in _sizes_of(node)]
        variables = [position_in(run) for run in runs if run is not None]
        if len(variables) < len(runs):
            return None
        indices[node] = [variables[:kept], variables[kept:]]
    outer = _take(axes, rows)
    return None if outer is None else Axes(outer, axes, indices, inner_nodes)
