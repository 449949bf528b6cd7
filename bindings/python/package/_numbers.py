"""What becomes of one of Python's numbers where it meets a dtype. It never wraps."""

import math
import operator
from functools import cache
from typing import Any

from tenon._core import DType
from tenon._errors import InvalidArgumentError

COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})

# The bits of the significand, and the power of two at which the range ends.
_FLOATS = {"float16": (11, 16), "bfloat16": (8, 128), "float32": (24, 128), "float64": (53, 1024)}
_FLOAT32 = DType("float32")
FITS_ANY_FLOAT = 65504.0  # No float dtype's range ends before this.

# By operator and operand: -1 for a lower bound, and 1 for an upper one.
_BOUNDS = {
    ("maximum", 0): -1, ("maximum", 1): -1, ("clamp", 1): -1,
    ("minimum", 0): 1, ("minimum", 1): 1, ("clamp", 2): 1,
}  # fmt: skip


def plain(value: Any) -> Any:
    """Python's number for NumPy's scalar or array of rank 0. Anything else is left as it is."""
    is_scalar = hasattr(value, "item") and not hasattr(value, "__dlpack__")
    return value.item() if is_scalar or is_array_of_one(value) else value


def is_array_of_one(value: Any) -> bool:
    """Whether it is a NumPy array of rank 0."""
    return hasattr(value, "__array_finalize__") and value.ndim == 0


@cache
def category(dtype: DType) -> int:
    """0 for bool, 1 for integers and 2 for floats."""
    return 2 if "float" in dtype.name else int(dtype.name != "bool")


def is_castable(dtype: DType) -> bool:
    return dtype.name in _FLOATS or dtype.name.startswith(("bool", "int", "uint"))


def stored(argument: str, number: float, dtype: DType) -> float:
    """The number, which may be rounded to `dtype` but must be within its range."""
    if category(dtype) == 0:
        return bool(number)
    if not _is_within(number, dtype):
        is_long = isinstance(number, int) and number.bit_length() > 128
        given = f"an integer of {int(number).bit_length()} bits" if is_long else number
        raise OverflowError(f"`{argument}`: expected a number that fits {dtype}, given {given}")
    return number if -(2**63) <= number < 2**63 or category(dtype) == 1 else float(number)


def whole(argument: str, number: float, dtype: DType) -> int:
    """As stored(), for an integer dtype."""
    return int(stored(argument, number, dtype))


def operand(argument: str, number: float, dtype: DType, op: str, place: int) -> float:
    """A number that gives the right result as input `place` of a pointwise operator.

    `dtype` is the promoted one, or for a comparison that of the other input.
    """
    if op.startswith("logical_"):
        return bool(number)
    if op in COMPARISONS:
        return _compared(number, dtype, op, place)
    side = _BOUNDS.get((op, place), 0)
    if side and (number > 0 if side > 0 else number < 0) and not _is_within(number, dtype):
        return side * math.inf if dtype.name in _FLOATS else _limits(dtype)[side > 0]
    return stored(argument, number, computed_in(dtype, op))


@cache
def computed_in(dtype: DType, op: str) -> DType:
    """What a pointwise operator casts a number to, where `dtype` is the promoted one."""
    if category(dtype) < 2:
        return _FLOAT32 if op == "div" else dtype
    selects = op in ("where", "clamp", "minimum", "maximum")
    return _FLOAT32 if dtype.bits == 16 and not selects else dtype


def compared_part(name: str, number: float, dtype: DType, op: str, place: int, part: int) -> Any:
    """One of: whether all integers compare alike with the number, how, and else its stand-in."""
    fitted = operand(name, number, dtype, op, place)
    if isinstance(fitted, int):
        return (False, False, fitted)[part]
    return (True, getattr(operator, op)(*((0, fitted) if place else (fitted, 0))), 0)[part]


def check_range(start: float, step: float, count: int, dtype: DType) -> None:
    """Refuses an arange whose elements `dtype` cannot hold."""
    if category(dtype) == 1:
        if start % 1 != 0 or step % 1 != 0:
            raise InvalidArgumentError(
                f"arange: expected a whole start and step for {dtype}, given {start, step}"
            )
        start, step = int(start), int(step)
    if count > 0:
        stored("start", start, dtype)
        stored("start + (n - 1) * step", start + (count - 1) * step, dtype)


@cache
def _limits(dtype: DType) -> tuple[int, int]:
    """The least and the greatest finite value."""
    if dtype.name in _FLOATS:
        digits, end = _FLOATS[dtype.name]
        greatest = (1 << end) - (1 << (end - digits))
        return -greatest, greatest
    if dtype.name.startswith("int"):
        return -(1 << (dtype.bits - 1)), (1 << (dtype.bits - 1)) - 1
    return 0, 1 if dtype.name == "bool" else (1 << dtype.bits) - 1


@cache
def _open_range(dtype: DType) -> tuple[int, int]:
    """A cast only rounds the finite numbers between these two."""
    least, greatest = _limits(dtype)
    if dtype.name not in _FLOATS:
        return least - 1, greatest + 1
    digits, end = _FLOATS[dtype.name]
    half_step = 1 << (end - digits - 1)
    return least - half_step, greatest + half_step


def _is_within(number: float, dtype: DType) -> bool:
    low, high = _open_range(dtype)
    return low < number < high or (category(dtype) == 2 and not abs(number) < math.inf)


def _compared(number: float, dtype: DType, op: str, place: int) -> float:
    """A value of `dtype`, an infinity or NaN, with which each element compares as with `number`.

    A float is first rounded to a float dtype, so that 0.1 equals the 0.1 that a tensor was given.
    """
    if isinstance(number, float) and (
        not math.isfinite(number) or (category(dtype) == 2 and _is_within(number, dtype))
    ):
        return number
    below, above = _value_below(math.floor(number), dtype), _value_above(math.ceil(number), dtype)
    if op in ("eq", "ne"):
        return below if below == above else math.nan
    return above if (op in ("lt", "ge")) == (place == 1) else below


def _value_below(bound: int, dtype: DType) -> float:
    """The greatest value that is at most `bound`, or -inf."""
    least, greatest = _limits(dtype)
    if bound < least:
        return -math.inf
    bound = min(bound, greatest)
    if dtype.name not in _FLOATS:
        return bound
    dropped = max(bound.bit_length() - _FLOATS[dtype.name][0], 0)
    return float(bound >> dropped << dropped)


def _value_above(bound: int, dtype: DType) -> float:
    if dtype.name in _FLOATS:
        return -_value_below(-bound, dtype)
    least, greatest = _limits(dtype)
    return math.inf if bound > greatest else max(bound, least)
