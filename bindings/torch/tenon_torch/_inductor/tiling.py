"""Which elements of a kernel each thread takes. It is chosen for speed alone."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import sympy
import torch
from torch._inductor.loop_body import MemoryUsageType
from torch._inductor.virtualized import V

from .axes import Axes, Axis, count_of, hint
from .lanes import Lanes
from .target import Target

_HELD_ELEMENTS = 24  # Of a row, in one thread's registers.


@dataclass(frozen=True)
class Tiling:
    """generated.tn has the terms."""

    outer: list[Axis]  # In the order that threads take them. Lanes lie along the last of a list.
    inner: list[Axis]
    threads: int
    lanes: Lanes
    chunks: int | None = 1  # None for as many as a whole row needs, which then takes no loop.
    group: int = 1
    across: bool = False
    moments_in: torch.dtype = torch.float32  # At least.
    turned: Axis | None = None  # Neighbouring threads go along it too, for a transposed operand.


@dataclass(frozen=True)
class _Access:
    index: sympy.Expr
    item_bytes: int
    weight: int  # Roughly the bytes that it moves.
    along: Axis | None  # Its elements are neighbours along this.


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _accesses(axes: Axes, local: set[str]) -> list[_Access]:
    everything, found = axes.outer + axes.inner, {}
    ranges = {axis.symbol: axis.size for axis in everything}
    for node, variables in axes.indices.items():
        indices = node._body.indexing_from_args(variables)
        for kind in (MemoryUsageType.LOAD, MemoryUsageType.STORE):
            for entry in node._body.memory_usage[kind]:
                if entry.buffer_name not in local:
                    index = V.graph.sizevars.simplify_with_ranges(indices[entry.index_name], ranges)
                    found[entry.buffer_name, index] = node._body.indirect_vars
    accesses = []
    for (name, index), indirect in found.items():
        moving = [axis for axis in everything if axis.symbol in index.free_symbols]
        origin = dict.fromkeys((*ranges, *indirect), sympy.S.Zero)
        first = index.xreplace(origin)
        dense = [
            it for it in moving if index.xreplace(origin | {it.symbol: sympy.S.One}) - first == 1
        ]
        item_bytes = V.graph.get_dtype(name).itemsize
        reached = everything if index.free_symbols & {*indirect} else moving
        weight = item_bytes * max(hint(count_of(reached)), 1)
        accesses.append(_Access(index, item_bytes, weight, dense[-1] if dense else None))
    return accesses


def _widest_lanes(axis: Axis, accesses: list[_Access], most: int) -> Lanes:
    """The most for which half of the bytes along the axis move in whole packs."""
    dense = [it for it in accesses if it.along == axis]
    total = sum(it.weight for it in dense)
    narrowest = min((it.item_bytes for it in dense if 16 * it.weight >= total), default=16)
    for count in (8, 4, 2):
        lanes, size = Lanes(axis.symbol, count), hint(axis.size)
        wastes_little = size % count == 0 or size >= 8 * count
        packed = sum(it.weight for it in dense if lanes.is_pack(it.index))
        if count <= min(most, 16 // narrowest) and wastes_little and 2 * packed >= total:
            return lanes
    return Lanes()


def _ending_in(axes: list[Axis], last: Axis | None) -> list[Axis]:
    return sorted(axes, key=lambda axis: axis == last)


def _state_bytes(axes: Axes) -> int:
    """At most, of what a reduction keeps."""
    reductions: list[Any] = [node.node.data for node in axes.indices if node.is_reduction()]
    is_wide = any(
        torch.float64 in (it.dtype, it.src_dtype) or torch.int64 in (it.dtype, it.src_dtype)
        for it in reductions
    )
    return 24 if is_wide else 16


def choose_tiling(target: Target, axes: Axes, local: set[str]) -> Tiling:
    """`local` names the buffers that are never stored."""
    plain = Tiling(axes.outer, axes.inner, target.threads, Lanes())
    if target.is_cpu:
        # One thread takes a whole row, and the rounding errors of its running mean would add up.
        return replace(plain, moments_in=torch.float64) if torch.float64 in target.dtypes else plain
    accesses = _accesses(axes, local)
    weights = Counter[Axis]()
    for access in accesses:
        if access.along is not None:
            weights[access.along] += access.weight
    if not weights:
        weights.update((axes.outer + axes.inner)[-1:])
    if not weights:
        return plain
    best, *others = (axis for axis, _ in weights.most_common())
    tiling = replace(plain, outer=_ending_in(axes.outer, best), inner=_ending_in(axes.inner, best))
    if not axes.inner_nodes:
        lanes = _widest_lanes(best, accesses, 8)
        plenty = hint(count_of(axes.outer)) >= 8 * target.busy_threads
        turned = others[0] if others and 4 * weights[others[0]] >= weights[best] else None
        chunks = max(4 // lanes.count, 1) if plenty else 1
        return replace(tiling, lanes=lanes, chunks=chunks, turned=turned)
    if best in axes.inner:
        return _along(target, replace(tiling, lanes=_widest_lanes(best, accesses, 8)))
    room = target.shared_bytes // target.threads // _state_bytes(axes)
    return _across(target, replace(tiling, lanes=_widest_lanes(best, accesses, room)))


def _along(target: Target, tiling: Tiling) -> Tiling:
    """A group of neighbouring threads takes a row."""
    lanes, length = tiling.lanes.count, count_of(tiling.inner)
    packs, rows = -(-hint(length) // lanes), max(hint(count_of(tiling.outer)), 1)
    held = _HELD_ELEMENTS // lanes if lanes >= 4 else 8
    least = _power_of_two(max(-(-packs // held), min(packs, 4)))
    group = max(least, min(_power_of_two(packs), _power_of_two(target.busy_threads // rows)))
    group = min(group, target.most_threads)
    is_held = length.is_Integer and least <= group
    chunks = None if is_held else max(2, 8 // lanes)
    return replace(tiling, group=group, threads=max(group, tiling.threads), chunks=chunks)


def _across(target: Target, tiling: Tiling) -> Tiling:
    """Neighbouring threads take neighbouring columns, and a group is spread over the block."""
    columns, length = max(hint(count_of(tiling.outer)), 1), hint(count_of(tiling.inner))
    most = min(_power_of_two(length // 4), tiling.threads)
    # Too few threads are worse than narrow accesses.
    is_starved = columns // tiling.lanes.count * 32 < target.busy_threads // 4 and most > 32
    lanes = Lanes() if is_starved else tiling.lanes
    wanted = _power_of_two(target.busy_threads * lanes.count // columns)
    group = max(1, min(wanted, most, tiling.threads // (2 if is_starved else 8)))
    return replace(
        tiling, lanes=lanes, group=group, across=True, chunks=2 if lanes.count > 4 else 4
    )


def parts_of_reduction(target: Target, length: int, outputs: int, is_along: bool) -> int:
    """Few outputs cannot keep a device busy. A first kernel then reduces so many parts of each."""
    if target.is_cpu:
        least_part, threads_each = 4096, 1
    else:
        least_part, threads_each = (8192, target.threads) if is_along else (128, 4)
    most = min(length // least_part, 2 * target.busy_threads // max(outputs * threads_each, 1))
    if most < 4:
        return 1
    # Equal parts need no mask, and parts of whole packs are read as such.
    equal = [parts for parts in range(most, most // 3, -1) if length % parts == 0]
    return min(equal, key=lambda parts: length // parts % 8 != 0, default=most)
