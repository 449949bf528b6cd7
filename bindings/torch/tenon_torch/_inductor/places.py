"""Where each thread is: the coordinates of its elements along a kernel's axes."""

from dataclasses import dataclass, replace

import sympy
import torch
from torch.utils._sympy.functions import FloorDiv

from .axes import Axis
from .code import TRUE, Code, Spread, Value, both, inline
from .indices import Indices
from .tiling import Tiling


@dataclass(frozen=True)
class Bounds:
    """Which elements exist. A chunk past the end has the last one's place, so it may load."""

    chunk: Value = TRUE
    lanes: Value | None = None  # How many are left in the row, if its last chunk may be short.

    @property
    def lane(self) -> Value:
        if self.lanes is None:
            return TRUE
        return replace(
            self.lanes, text=f"(j < {self.lanes})", spread=self.lanes.spread | Spread.LANE
        )

    def within(self, outer: "Bounds") -> "Bounds":
        return Bounds(both(outer.chunk, self.chunk), self.lanes or outer.lanes)


@dataclass(frozen=True)
class _Digit:
    axis: Axis
    count: sympy.Expr
    step: int


def _digits(tiling: Tiling, axes: list[Axis]) -> list[_Digit]:
    """Those of a chunk's number, lowest first."""
    digits = [_Digit(axis, axis.size, 1) for axis in reversed(axes)]
    if not digits:
        return digits
    last, lanes = axes[-1], tiling.lanes.count if axes[-1].symbol == tiling.lanes.symbol else 1
    packs = FloorDiv(last.size + lanes - 1, lanes)
    digits[0] = _Digit(last, packs, lanes)
    near = sympy.gcd(packs, 16 // lanes) if packs.is_Integer else 1
    if tiling.turned in axes[:-1] and near * lanes >= 4:
        turned = digits.pop(axes[::-1].index(tiling.turned))
        far = _Digit(last, packs // near, int(near) * lanes)
        digits[:1] = [_Digit(last, near, lanes), turned, far]
    return digits


def chunks_in(tiling: Tiling, axes: list[Axis]) -> sympy.Expr:
    return sympy.Mul(*(digit.count for digit in _digits(tiling, axes)))


def enter(
    code: Code, indices: Indices, tiling: Tiling, axes: list[Axis], number: Value, is_exact: bool
) -> Bounds:
    """Defines the symbols of the axes for a chunk. If it `is_exact`, none is past the end."""
    unsigned = f"(tn_u{8 * indices.dtype.itemsize})"

    def keep(text: str, dtype: torch.dtype = indices.dtype) -> Value:
        return code.keep(replace(number, text=text, dtype=dtype))

    rest, exists = keep(number.text), TRUE
    if not is_exact:
        count = indices.first(chunks_in(tiling, axes))
        rest, exists = keep(f"LESSER({rest}, {count} - 1)"), keep(f"{rest} < {count}", torch.bool)
    terms: dict[Axis, list[str]] = {axis: [] for axis in axes}
    digits = _digits(tiling, axes)
    for digit in digits:
        place = rest
        if digit is not digits[-1]:
            count = indices.first(digit.count)
            rest = keep(f"{unsigned}{place} / {unsigned}{count}")
            place = keep(f"{place} - {rest} * {count}")
        terms[digit.axis].append(f"{place} * {digit.step}")
    left = None
    for axis in axes:
        place = indices.symbols[axis.symbol] = keep(" + ".join(terms[axis]))
        if axis.symbol == tiling.lanes.symbol and not tiling.lanes.divides(axis.size):
            left = code.keep(inline(f"{indices.first(axis.size)} - {place}", indices.dtype, place))
    return Bounds(exists, left)
