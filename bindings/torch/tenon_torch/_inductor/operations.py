"""Inductor's operations that touch memory, reduce, or depend on an element's place."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import sympy
import torch
from torch._inductor.virtualized import V
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from .arithmetic import Arithmetic
from .axes import Axes, position_in
from .code import TRUE, Spread, Value, both, holder_of, inline
from .indices import Indices
from .parameters import real_name
from .places import Bounds
from .reductions import Reductions
from .target import DTYPES


@dataclass
class Level:
    """The elements that a node runs on."""

    bounds: Bounds
    each: Value  # It is true, with their spread and their section.
    stores: Value = TRUE  # Whether this thread is the one of its group that stores them.
    counted: Bounds = field(default_factory=Bounds)  # Those that count in a reduction.


class Operations(Arithmetic):
    def __init__(
        self, reductions: Reductions, indices: Indices, axes: Axes, outer: Level, local: set[str]
    ) -> None:
        self.code, self.indices, self.reductions = reductions.code, indices, reductions
        self.parameters = indices.parameters
        self._axes, self._local = axes, local
        self._ranges = {axis.symbol: axis.size for axis in axes.outer + axes.inner}
        self._stored: dict[str, Value] = {}
        self._valid: dict[sympy.Symbol, Value] = {}  # Whether an index from data is in its range.
        self._indirect: dict[str, sympy.Symbol] = {}
        self._level = self._outer = outer
        self._mask = self._checked = TRUE
        self._scatters = False

    def run(self, node: Any, level: Level) -> None:
        self._level, self._checked = level, TRUE
        self._scatters = isinstance(node.node.data, torch._inductor.ir.Scatter)
        with V.set_ops_handler(self):
            node._body(*self._axes.indices[node])

    def _simplified(self, index: sympy.Expr) -> sympy.Expr:
        index = sympy.sympify(index)
        return (
            V.graph.sizevars.simplify_with_ranges(index, self._ranges)
            if index.is_integer
            else index
        )

    def report(self, condition: Value) -> None:
        bounds = self._level.bounds
        self.code.run(self.parameters.fault(both(condition, self._mask, bounds.chunk, bounds.lane)))

    def masked(self, mask: Any, body: Callable[[], Any], other: Any) -> Value:
        outer = self._mask
        self._mask = self.code.keep(both(outer, self.to_dtype(mask, torch.bool)))
        (result,) = self._alike((body(),))
        self._mask = outer
        return self.where(mask, result, self.constant(other, result.dtype))

    def output(self, result: Any) -> Any:
        return result

    # ---- Indices. ----

    def index_expr(self, index: sympy.Expr, dtype: torch.dtype) -> Value:
        index = self._simplified(index)
        if index.is_Integer:
            return self.constant(int(index), dtype)
        if not index.is_integer:
            own = dtype if dtype.is_floating_point else torch.float32
        else:
            own = torch.int32 if self._fits_32_bits(index) else torch.int64
        value = self.to_dtype(self.code.keep(self.indices.value(index, own)), dtype)
        is_kept = index.is_integer and dtype in (torch.int32, torch.int64)
        return replace(value, index=index if is_kept else None)

    value_expr = index_expr

    def _fits_32_bits(self, index: sympy.Expr) -> bool:
        known = {it: ValueRanges(0, size) for it, size in self._ranges.items() if size.is_Integer}
        if not index.free_symbols <= known.keys():
            return False
        parts = (it for it in sympy.preorder_traversal(index) if it.is_integer)
        return all(bound_sympy(it, known).issubset(ValueRanges(-(2**30), 2**30)) for it in parts)

    def indirect_indexing(
        self, x: Any, size: sympy.Expr, check: bool = True, wrap_neg: bool = True
    ) -> sympy.Symbol:
        """An index out of range stands for 0, and masks whatever uses it."""
        x, limit = self.to_dtype(x, torch.int64), self.indices.first(size, torch.int64)
        if wrap_neg:
            x = self._keep(f"{x} < 0 ? {x} + {limit} : {x}", torch.int64, x)
        valid = self._keep(f"(tn_u64){x} < (tn_u64){limit}", torch.bool, x)
        if check:
            self.report(inline(f"!{valid}", torch.bool, valid))
        if valid.text not in self._indirect:
            symbol = sympy.Symbol(f"tmp{len(self._indirect)}", integer=True, nonnegative=True)
            self._indirect[valid.text], self._valid[symbol] = symbol, valid
            self.indices.symbols[symbol] = self._keep(f"{valid} ? {x} : 0", self.indices.dtype, x)
        return self._indirect[valid.text]

    def check_bounds(self, index: sympy.Expr, size: sympy.Expr, lower: bool, upper: bool) -> None:
        """For an index that Inductor has worked out from constants."""
        if lower or upper:
            x, limit = self.index_expr(index, torch.int64), self.indices.first(size, torch.int64)
            tests = [f"({x} >= 0)"] * lower + [f"({x} < {limit})"] * upper
            valid = self._keep(" & ".join(tests), torch.bool, x)
            self.report(inline(f"!{valid}", torch.bool, valid))
            excused = inline(f"({valid} | !{self._mask})", torch.bool, valid, self._mask)
            self._checked = both(self._checked, excused)

    def device_assert_async(self, condition: Value, message: str) -> Value:
        self.report(inline(f"!{condition}", torch.bool, condition))
        return condition

    # ---- Memory. ----

    def _access(self, index: sympy.Expr, *masks: Value) -> tuple[Value, Value, bool]:
        """The place, the condition, and whether the lanes move together.

        If they do, the place is the first lane's and the condition is a count of lanes.
        """
        index = self._simplified(index)
        bounds = self._level.bounds
        valid = (self._valid[it] for it in sorted(index.free_symbols & self._valid.keys(), key=str))
        mask = both(self._mask, *valid, *masks)
        if self.indices.is_pack(index) and Spread.LANE not in mask.spread:
            lanes = bounds.lanes or Value("LANES", torch.int32)
            count = inline(f"({mask} ? {lanes} : 0)", torch.int32, mask, lanes)
            return self.code.keep(self.indices.first(index)), count, True
        place = self.indices.value(index)
        return place, both(mask, bounds.lane) if Spread.LANE in place.spread else mask, False

    def load(self, name: str, index: sympy.Expr) -> Value:
        dtype = V.graph.get_dtype(name)
        stored = self._stored.get(real_name(name))
        if stored is not None and self.code.is_visible(stored):
            return self.to_dtype(stored, dtype)
        if V.graph.get_buffer(name).get_device().type == "cpu":
            return self.parameters.host_element(name, self._simplified(index))
        place, mask, is_pack = self._access(index, self._checked)
        source = (
            f"value_{holder_of(dtype)}, {self.parameters.tensor(name)}, {place}, {DTYPES[dtype]}"
        )
        if not is_pack:
            return self._keep(f"{mask} ? LOAD({source}) : 0", dtype, place, mask)
        return self.code.keep_lanes("LOAD_LANES", inline(f"{source}, {mask}", dtype, place, mask))

    def load_seed(self, name: str, offset: int) -> Value:
        return self.load(name, sympy.sympify(offset))

    def store(self, name: str, index: sympy.Expr, value: Any, mode: str | None = None) -> None:
        if mode is not None:
            raise NotImplementedError(f"Tenon's back end for torch.compile cannot store by {mode}")
        dtype, level = V.graph.get_dtype(name), self._level
        (value,) = self._alike((value,))
        if value.holder != holder_of(dtype):
            value = self.to_dtype(value, dtype)
        self._stored[real_name(name)] = value
        if name in self._local:
            return
        checked = self._checked if self._scatters else TRUE
        place, mask, is_pack = self._access(index, level.bounds.chunk, level.stores, checked)
        if level.stores != TRUE and real_name(name) in self.parameters.tensors:
            self.code.write(value.section, "tn_barrier();")  # The group may have yet to read it.
        tensor = self.parameters.tensor(name, writes=True)
        target = f"bits_{value.holder}, {tensor}, {place}, {DTYPES[dtype]}"
        if is_pack:
            statement = inline(f"STORE_LANES({target}, {mask}, {value})", dtype, place, mask, value)
            self.code.run(replace(statement, spread=statement.spread & ~Spread.LANE))
        else:
            mask = both(mask, level.bounds.lane) if Spread.LANE in value.spread else mask
            self.code.run(
                inline(f"if ({mask}) STORE({target}, {value})", dtype, place, mask, value)
            )

    # ---- Reductions. ----

    def reduction(
        self, dtype: torch.dtype, src_dtype: torch.dtype, kind: str, value: Any
    ) -> Value | tuple[Value, ...]:
        level = self._level
        counts = replace(level.each, text=both(level.counted.chunk, level.counted.lane).text)
        terms = tuple(self._alike(value if isinstance(value, tuple) else (value,)))
        if kind.startswith("welford"):
            wide = tuple(self._alike(terms, self.reductions.tiling.moments_in))
            result = torch.promote_types(dtype, torch.float32)
            return tuple(self.to_dtype(it, result) for it in self.reductions.moments(wide, counts))
        if kind.startswith("arg"):
            place = self.indices.value(position_in(self._axes.inner))
            best = self.reductions.best(kind[: len("argmax")], terms[0], place, counts)
            return best if kind.endswith("with_value") else best[not kind.endswith("value")]
        term = terms[0]
        if kind == "any" or term.holder != holder_of(dtype):
            term = self.to_dtype(term, dtype)
        return self.reductions.fold(kind, term, counts)

    def store_reduction(self, name: str, index: sympy.Expr, value: Value) -> None:
        inner, self._level = self._level, self._outer
        self.store(name, index, value)
        self._level = inner
