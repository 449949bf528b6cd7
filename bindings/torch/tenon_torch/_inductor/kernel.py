"""Writes one kernel for a set of fused nodes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy
import torch
from torch._inductor.virtualized import V

from .._devices import DEVICE_TYPE
from .axes import Axes, count_of, hint
from .code import TRUE, Code, Spread, Value
from .indices import Indices
from .operations import Level, Operations
from .parameters import Parameters, python_for
from .places import Bounds, chunks_in, enter
from .reductions import Reductions
from .runtime import Description
from .target import Target
from .tiling import choose_tiling

_NARROW_LIMIT = 2**30  # Of the elements that 32-bit indices serve, with room for a last block.


def _rounds(axes: Axes) -> list[list[Any]]:
    """In a round the outer nodes run, and then the inner ones in one pass along the rows."""
    round_of: dict[Any, int] = {}
    rounds = defaultdict(list)
    for node in axes.indices:
        is_outer = node not in axes.inner_nodes
        after = (
            number + (it.is_reduction() or (is_outer and it in axes.inner_nodes))
            for it, number in round_of.items()
            if it.get_name() in node.ancestors
        )
        round_of[node] = max(after, default=0)
        rounds[round_of[node]].append(node)
    return [rounds[number] for number in sorted(rounds)]


def _index_dtype(nodes: Sequence[Any], axes: Axes) -> torch.dtype:
    """A size that may grow gets a guard, which compiles again if it passes the limit."""
    names = {dep.name for node in nodes for dep in node.read_writes.reads_and_writes()}
    buffers = filter(None, map(V.graph.try_get_buffer, names))
    extents = [it.get_layout().storage_size() for it in buffers if it.has_tensor_output()]
    extents = [sympy.sympify(it) for it in (*extents, count_of(axes.outer + axes.inner))]
    has_unknown = any(
        torch.fx.experimental.symbolic_shapes.free_unbacked_symbols(it) for it in extents
    )
    if has_unknown or max(map(hint, extents)) > _NARROW_LIMIT:
        return torch.int64
    for extent in extents:
        V.graph.sizevars.check_leq(extent, _NARROW_LIMIT)
    return torch.int32


class Kernel:
    def __init__(self, target: Target, axes: Axes) -> None:
        nodes = list(axes.indices)
        names = {node.get_name() for node in nodes}
        self._axes, self._rounds = axes, _rounds(axes)
        # The buffers that only this kernel uses, and that so need no memory.
        self.local = {
            buffer
            for node in nodes
            for buffer in node.get_buffer_names()
            if buffer in V.graph.removed_buffers
            or V.graph.scheduler.can_buffer_be_removed_through_fusion(buffer, names)
        }
        self._tiling = tiling = choose_tiling(target, axes, self.local)
        if tiling.chunks is not None:
            self.local -= self._crossing_loops()
        self._code, self._parameters = Code(), Parameters()
        self._indices = Indices(self._parameters, tiling.lanes, _index_dtype(nodes, axes))
        self._reductions = Reductions(self._code, tiling)
        self._chunks = Spread.NONE if tiling.chunks == 1 else Spread.CHUNK
        self._lanes = Spread.NONE if tiling.lanes.count == 1 else Spread.LANE
        self._write()
        if not self._parameters.written:  # It only asserts, and Tenon skips a call with no output.
            self._parameters.tensor(f"torch.empty(1, device={DEVICE_TYPE!r})", writes=True)

    def _crossing_loops(self) -> set[str]:
        written: set[str] = set()
        crossing = set()
        for nodes in self._rounds:
            crossing |= written & {dep.name for node in nodes for dep in node.read_writes.reads}
            for node in nodes:
                if node in self._axes.inner_nodes and not node.is_reduction():
                    written |= set(node.get_buffer_names())
        return crossing

    def _write(self) -> None:
        outer = inner = self._enter_items()
        operations = Operations(self._reductions, self._indices, self._axes, outer, self.local)
        for nodes in self._rounds:
            along = [node for node in nodes if node in self._axes.inner_nodes]
            for node in nodes:
                if node not in along:
                    operations.run(node, outer)
            has_loop = bool(along) and self._tiling.chunks is not None
            if has_loop or (along and inner is outer):
                inner = self._enter_rows(outer.bounds)
            for node in along:
                operations.run(node, inner)
            self._code.outside += 2 * has_loop

    def _enter_items(self) -> Level:
        tiling, dtype = self._tiling, self._indices.dtype
        if self._axes.inner_nodes or not self._chunks:
            number, leaves = Value("ITEM", dtype), tiling.group == 1
        else:
            number = Value("(BLOCK * CHUNKS + k) * THREADS + THREAD", dtype, Spread.CHUNK)
            leaves = False
        if leaves:
            self._code.write(0, f"if (ITEM >= {self._indices.first(self._items())}) return;")
        bounds = enter(self._code, self._indices, tiling, tiling.outer, number, leaves)
        self._code.write(0, "tn_dependency_wait();")
        return Level(bounds, TRUE, Value("(PART == 0)", torch.bool) if tiling.group > 1 else TRUE)

    def _enter_rows(self, outer: Bounds) -> Level:
        tiling, section = self._tiling, 0
        count = chunks_in(tiling, tiling.inner)
        number = "k * GROUP + PART" if self._chunks else "PART"
        if tiling.chunks is not None:
            end = self._indices.first(count)
            head = f"for (index_t start = 0; start < {end}; start += GROUP * CHUNKS)"
            number, section = f"start + {number}", self._code.open_loop(head)
        is_exact = V.graph.sizevars.statically_known_multiple_of(
            count, tiling.group * (tiling.chunks or 1)
        )
        first = Value(number, self._indices.dtype, self._chunks, section)
        bounds = enter(self._code, self._indices, tiling, tiling.inner, first, is_exact)
        each = replace(TRUE, spread=self._chunks | self._lanes, section=section)
        return Level(bounds.within(outer), each, counted=bounds)

    def _items(self) -> sympy.Expr:
        return chunks_in(self._tiling, self._tiling.outer)

    def description(self, name: str) -> Description:
        tiling, parameters = self._tiling, self._parameters
        chunks = tiling.chunks or f"(({chunks_in(tiling, tiling.inner)} + GROUP - 1) / GROUP)"
        words = self._reductions.shared_words
        shared = f"  TN_SHARED tn_u64 shared[{words} * THREADS];\n" * (words > 0)
        head = f"TN_KERNEL(THREADS) void {name}({parameters.declarations()})"
        return Description(
            name=name,
            macros={
                "index_t": f"tn_i{8 * self._indices.dtype.itemsize}",
                "LANES": tiling.lanes.count,
                "CHUNKS": chunks,
                "ACROSS": int(tiling.across),
            },
            text="\n".join(
                (*self._reductions.definitions, f"{head} {{\n{shared}{self._code.text()}}}\n")
            ),
            threads=tiling.threads,
            group=tiling.group,
            items_each=1 if self._axes.inner_nodes else tiling.chunks or 1,
            tensors=len(parameters.tensors),
            numbers=len(parameters.host_tensors) + len(parameters.numbers),
            may_fault=parameters.may_fault,
        )

    def arguments(self) -> str:
        """Those of runtime.Kernel's call."""
        return f"{python_for(self._items())}, {self._parameters.arguments()}"
