"""How an operator's call adds to a fusion, where numbers are promoted as they are unfused."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from tenon import _core, _numbers
from tenon._core import DType, FusionGraph, Operator
from tenon._dtypes import bool_, float32, float64, int64
from tenon._numbers import category
from tenon._traced import Number, carrier_for, fit_for
from tenon._values import Scalar, Value, dtype_of, dtype_of_number, number_in


def _constant(graph: FusionGraph, number: float, dtype: DType) -> Value:
    carrier = carrier_for(dtype) if category(dtype) == 2 else dtype_of_number(number)
    value = Value(graph, graph.constant(carrier, number))
    value.is_number = True
    return value


def as_stored(graph: FusionGraph, operand: Value | float, dtype: DType) -> Value:
    """A value that is about to be cast to `dtype`. A number must fit that."""
    if isinstance(operand, Number):
        return operand.as_stored(dtype)
    if isinstance(operand, Scalar):
        operand.must_fit.add(dtype)
    if isinstance(operand, Value):
        return operand
    dtype_of_number(operand)  # Refuses what is no number.
    return _constant(graph, fit_for(dtype)("value", _numbers.plain(operand), dtype), dtype)


def _promoted(operands: Sequence[Value | float], compares: bool) -> DType:
    """The dtype that the numbers among them meet."""
    tensors = [
        it for it in operands if isinstance(it, Value) and not isinstance(it, Number | Scalar)
    ]
    scalars = [it.dtype for it in operands if isinstance(it, Scalar)]
    if compares and (tensors or scalars):
        return tensors[0].dtype if tensors else scalars[0]
    highest = max(category(dtype_of(it)) for it in operands)
    peers = [it for it in tensors if category(it.dtype) == highest]
    dtypes = {it.dtype for it in [it for it in peers if it.ndim > 0] or peers}
    if not dtypes:
        return float64 if float64 in scalars else (bool_, int64, float32)[highest]
    return functools.reduce(_core.promote, dtypes)


def _as_operand(graph: FusionGraph, it: Value | float, dtype: DType, op: str, place: int) -> Value:
    if isinstance(it, Number):
        carrier = carrier_for(_numbers.computed_in(dtype, op))
        return it.passed(
            bool_ if op.startswith("logical_") else carrier, _numbers.operand, dtype, op, place
        )
    if isinstance(it, Value):
        return it
    return _constant(graph, _numbers.operand(op, _numbers.plain(it), dtype, op, place), dtype)


def _compare_integers(name: str, tensor: Value, number: Number, place: int) -> Value:
    """An input's dtype is fixed, so it cannot be an integer at one call and NaN at the next."""
    alike, outcome, whole = (
        number.passed(dtype, _numbers.compared_part, tensor.dtype, name, place, part)
        for part, dtype in enumerate((bool_, bool_, int64))
    )
    compared = _apply(tensor.graph, name, [tensor, whole] if place else [whole, tensor])
    return _apply(tensor.graph, "where", [alike, outcome, compared])


def _compare_mixed(name: str, a: Value, b: Value) -> Value:
    """An integer and a float, exactly: as integers where rounding makes them equal."""
    whole, real = (a, b) if category(a.dtype) == 1 else (b, a)
    graph, wide = a.graph, float64 if real.dtype == float64 else float32
    exact = Value.astype(real, wide)
    # The greatest integers round to 2**63, which no int64 holds.
    greatest = _constant(graph, 2.0**63 - 2.0 ** (10 if wide == float64 else 39), wide)
    rounded = _apply(graph, "minimum", [Value.astype(whole, wide), greatest])
    as_floats = _apply(graph, name, [rounded, exact] if whole is a else [exact, rounded])
    as_integers = _apply(graph, name, [Value.astype(it, int64) for it in (a, b)])
    return _apply(graph, "where", [_apply(graph, "eq", [rounded, exact]), as_integers, as_floats])


def _rounded_if_within(scalar: Scalar, dtype: DType) -> Value:
    """A float scalar as a narrower `dtype` has it, unless that would make it infinite."""
    rounded = Value.astype(scalar, dtype).astype(scalar.dtype)
    return _apply(scalar.graph, "where", [abs(rounded) < math.inf, rounded, scalar])


def _compare_with_scalar(name: str, a: Value, b: Value) -> Value:
    """As a comparison with one of Python's numbers goes."""
    categories = {category(a.dtype), category(b.dtype)}
    if categories == {1, 2}:
        return _compare_mixed(name, a, b)
    if categories == {1}:
        return _apply(a.graph, name, [Value.astype(it, int64) for it in (a, b)])
    narrow, wide = sorted((a, b), key=lambda it: it.dtype.bits)
    if categories != {2} or not isinstance(wide, Scalar) or narrow.dtype.bits == wide.dtype.bits:
        return _apply(a.graph, name, [a, b])
    pair = [Value.astype(narrow, wide.dtype), _rounded_if_within(wide, narrow.dtype)]
    return _apply(a.graph, name, pair if narrow is a else pair[::-1])


def _pointwise(graph: FusionGraph, name: str, operands: Sequence[Value | float | None]) -> Value:
    first = int(name == "where")
    given = [it for it in operands[first:] if it is not None]
    compares = name in _numbers.COMPARISONS
    dtype = _promoted(given, compares)
    if compares and category(dtype) < 2:
        for place, (it, other) in enumerate((given, given[::-1])):
            if isinstance(it, Number) and isinstance(other, Value):
                return _compare_integers(name, other, it, place)
    if compares and any(isinstance(it, Scalar) for it in given):
        a, b = (_as_operand(graph, it, dtype, name, at) for at, it in enumerate(given))
        return _compare_with_scalar(name, a, b)
    scalars = [it for it in given if isinstance(it, Scalar) and category(it.dtype) == 1]
    if scalars and category(dtype) == 1 and name != "div":
        if name.startswith("logical_"):
            operands = [Value.astype(it, int64) if isinstance(it, Value) else it for it in operands]
        else:
            for scalar in scalars:
                scalar.must_fit.add(dtype)
    values = [
        None if it is None else _as_operand(graph, it, dtype if at >= first else bool_, name, at)
        for at, it in enumerate(operands)
    ]
    return _apply(graph, name, values)


def _apply(graph: FusionGraph, name: str, values: Sequence[Value | None]) -> Value:
    result = _call(graph, _core.operator(name), *values)
    tensors = [value.dtype for value in values if value is not None and not value.is_number]
    result.is_number = not tensors
    # To a fusion a number is like any value of rank 0, and widens others of that rank.
    peers = {dtype for dtype in tensors if category(dtype) == category(result.dtype)}
    return result.astype(*peers) if len(peers) == 1 and result.dtype not in peers else result


def _call(graph: FusionGraph, op: Operator, *inputs: Any) -> Value:
    def number_of(operand: Value | float | None) -> int:
        if operand is not None and not isinstance(operand, Value):
            operand = _constant(graph, operand, dtype_of_number(operand))
        return number_in(graph, operand)

    return Value(graph, graph.call(op, inputs, number_of))


def record(op: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Value:
    """What a call of `op` does when a value is among its arguments."""
    bound = op.signature.bind(*args, **kwargs)
    bound.apply_defaults()
    if bound.arguments.pop("out", None) is not None:
        raise TypeError(f"{op.name}() takes no `out` in a fusion")
    given = list(bound.arguments.values())
    graph = next(it.graph for it in given if isinstance(it, Value))
    if not _core.is_pointwise(op):
        return _call(graph, op, *given)
    return _pointwise(graph, op.name, given)
