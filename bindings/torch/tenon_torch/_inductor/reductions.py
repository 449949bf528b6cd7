"""Reductions: each thread accumulates its own elements, and then its group joins the totals."""

from dataclasses import replace

import torch

from .axes import count_of
from .code import Code, Spread, Value, inline
from .tiling import Tiling

_FOLDS = {
    "sum": ("add", "zero"), "prod": ("mul", "one"), "max": ("maximum", "least"),
    "min": ("minimum", "greatest"), "any": ("maximum", "zero"), "xor_sum": ("bitwise_xor", "zero"),
}  # fmt: skip
# A thread that may add more floats than this in a row carries its rounding errors along.
_LONGEST_CHAIN = 256


class Reductions:
    def __init__(self, code: Code, tiling: Tiling) -> None:
        self.code, self.tiling = code, tiling
        self.definitions: dict[str, None] = {}  # Lines that go before the kernel.
        self.shared_words = 0  # For each thread.
        self._known: dict[tuple[str, str], Value] = {}

    def fold(self, kind: str, x: Value, counts: Value) -> Value:
        """`counts` is whether an element exists, with the spread and the section of them all."""
        holder = x.holder
        combine, identity = (f"{name}_{holder}" for name in _FOLDS[kind])
        length = count_of(self.tiling.inner)
        is_short = length.is_Integer and length <= _LONGEST_CHAIN * self.tiling.group
        if kind == "sum" and holder == "f32" and self.tiling.chunks and not is_short:
            own = self._accumulate("Total", "no_total()", f"add_term({{}}, {x})", x.dtype, counts)
            own = self.code.keep(replace(own, text=f"rounded({own})"))
        else:
            own = self._accumulate("", f"{identity}()", f"{combine}({{}}, {x})", x.dtype, counts)
        return self._join(own, f"tn_{holder}", combine, 1)

    def best(self, kind: str, x: Value, place: Value, counts: Value) -> tuple[Value, Value]:
        """The greatest or least, and its place."""
        holder = x.holder
        self.definitions[f"DEFINE_BEST({holder})"] = None
        worst = "least" if kind == "argmax" else "greatest"
        start = f"best_{holder}({worst}_{holder}(), greatest_i{8 * place.dtype.itemsize}())"
        step = f"{kind}_{holder}({{}}, best_{holder}({x}, {place}))"
        own = self._accumulate(f"Best_{holder}", start, step, x.dtype, counts)
        best = self._join(own, f"Best_{holder}", f"{kind}_{holder}", 2)
        return _field(best, "value"), replace(
            best, text=f"((tn_i64){best}.place)", dtype=torch.int64
        )

    def moments(self, terms: tuple[Value, ...], counts: Value) -> tuple[Value, ...]:
        """The mean, the sum of squares about it, and the count: of numbers, or of such triples."""
        x = terms[0]
        holder = x.holder
        if len(terms) == 1 and self.tiling.chunks is None:
            length = Value(f"((tn_{holder}){count_of(self.tiling.inner)})", x.dtype)
            total = self.fold("sum", x, counts)
            mean = self.code.keep(replace(total, text=f"{total} / {length}"))
            square = inline(f"({x} - {mean}) * ({x} - {mean})", x.dtype, x, mean)
            return mean, self.fold("sum", square, counts), length
        self.definitions[f"DEFINE_MOMENTS({holder})"] = None
        if len(terms) == 1:
            chunk = " + k" * (Spread.CHUNK in counts.spread)
            text = f"1 / (tn_{holder})((start >> GROUP_BITS){chunk} + 1)"
            share = self.code.keep(
                Value(text, x.dtype, counts.spread & Spread.CHUNK, counts.section)
            )
            step = f"observe_{holder}({{}}, {x}, {share})"
        else:
            step = f"join_{holder}({{}}, moments_{holder}({', '.join(map(str, terms))}))"
        kind, start = f"Moments_{holder}", f"moments_{holder}(0, 0, 0)"
        own = self._accumulate(kind, start, step, x.dtype, counts)
        joined = self._join(own, kind, f"join_{holder}", 3 if holder == "f64" else 2)
        return tuple(_field(joined, name) for name in ("mean", "squares", "weight"))

    def _accumulate(
        self, kind: str, start: str, step: str, dtype: torch.dtype, counts: Value
    ) -> Value:
        """`step` has {} for the total so far. In a loop each lane has a total of its own."""
        key = step, f"{counts.section}"
        if key not in self._known:
            is_loop = counts.section % 2 == 1
            spread = counts.spread & Spread.LANE if is_loop else Spread.NONE
            total = self.code.declare(Value("", dtype, spread), kind)
            self.code.assign(total, start)
            self.code.run(replace(counts, text=f"if ({counts}) {total} = {step.format(total)}"))
            self._known[key] = replace(total, section=counts.section + is_loop)
        return self._known[key]

    def _join(self, own: Value, kind: str, combine: str, words: int) -> Value:
        """Gives every thread of a group the combination of their totals."""
        key = own.text, combine
        if key in self._known:
            return self._known[key]
        joined = own
        if not self.tiling.across and Spread.LANE in own.spread:
            joined = self.code.declare(replace(own, spread=Spread.NONE), kind)
            step = f"if (j > 0) {joined} = {combine}({joined}, {own})"
            self.code.write(own.section, f"{joined} = {own.text.replace('[j]', '[0]')};")
            self.code.run(replace(own, text=step))
        if self.tiling.group > 1 and self.tiling.across:
            self.shared_words = max(self.shared_words, words * self.tiling.lanes.count)
            self.code.write(own.section, f"REDUCE_ACROSS({kind}, {combine}, {joined})")
        elif self.tiling.group > 1:
            self.shared_words = max(self.shared_words, words)
            self.definitions[f"DEFINE_GROUP_REDUCE(group_{combine}, {kind}, {combine})"] = None
            self.code.assign(
                joined, f"group_{combine}({joined}, GROUP, (TN_IN_SHARED {kind}*)shared)"
            )
        self._known[key] = joined
        return joined


def _field(of: Value, name: str) -> Value:
    return replace(of, text=f"{of}.{name}")
