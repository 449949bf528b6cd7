"""The values of a fusion, and how an operator's call on them adds to its graph."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tenon import _core, _numbers
from tenon._core import DType, FusionGraph, Operator
from tenon._dtypes import bool_, float32, float64, int64
from tenon._errors import InvalidArgumentError
from tenon._numbers import category
from tenon.typing import DTypeLike, Shape

_NONE = -1  # TENON_FUSION_NONE, and TENON_FUSION_ANY.


@dataclass(frozen=True)
class Size:
    """A size that only each run knows."""

    graph: FusionGraph
    symbol: int


Sizes: TypeAlias = Sequence[int | Size]


# Python's operators, where Tenon's have other names.
_IN_PYTHON = {
    "div": "truediv", "floor_divide": "floordiv", "remainder": "mod", "bitwise_not": "invert",
    "bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor",
}  # fmt: skip


def _operate(value: Value, name: str, operands: Sequence[Value | float]) -> Value:
    """One of Python's operators. `value` is among the operands."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    if isinstance(value, Number) and all(isinstance(it, Number) for it in values):
        return value.numbers.derive(getattr(operator, _IN_PYTHON.get(name, name)), operands)
    return _pointwise(value.graph, name, operands)


def _binary(name: str, reflected: bool = False) -> Callable[[Value, Value | float], Value]:
    def method(self: Value, other: Value | float) -> Value:
        return _operate(self, name, [other, self] if reflected else [self, other])

    return method


def _unary(name: str) -> Callable[[Value], Value]:
    return lambda self: _operate(self, name, [self])


class Value(_core.Symbolic):
    """A tensor in a fusion. Its dtype and rank are fixed, and its sizes follow from each run's."""

    __array_ufunc__ = None  # Makes NumPy's numbers leave an operator to the value.

    def __init__(self, graph: FusionGraph, number: int) -> None:
        super().__init__()
        self.graph = graph
        self.number = number
        self.dtype, self.ndim = graph.describe(number)
        self.is_number = False  # It stands for Python's numbers, which widen no tensor.
        self._shape: tuple[Size, ...] | None = None

    @property
    def shape(self) -> tuple[Size, ...]:
        if self._shape is None:
            symbols = (self.graph.size_of(self.number, axis) for axis in range(self.ndim))
            self._shape = tuple(Size(self.graph, symbol) for symbol in symbols)
        return self._shape

    def astype(self, dtype: DTypeLike) -> Value:
        return Value(self.graph, self.graph.cast(self.number, DType(dtype)))

    def unsqueeze(self, axis: Shape) -> Value:
        return Value(self.graph, self.graph.unsqueeze(self.number, axis))

    def permute(self, *axes: Any) -> Value:
        order = axes[0] if len(axes) == 1 else axes
        return Value(self.graph, self.graph.transpose(self.number, order))

    def transpose(self, a: int = -2, b: int = -1) -> Value:
        order = list(range(self.ndim))
        if not all(-self.ndim <= axis < self.ndim for axis in (a, b)):
            raise InvalidArgumentError(
                f"transpose: expected axes of rank {self.ndim}, given {a, b}"
            )
        order[a], order[b] = order[b], order[a]
        return self.permute(order)

    @property
    def T(self) -> Value:
        return self.permute(range(self.ndim)[::-1])

    def broadcast(self, shape: Sizes, axes: Shape | None = None) -> Value:
        """Axis i becomes axis `axes[i]` of `shape`. By default they are the last ones."""
        places = range(-self.ndim, 0) if axes is None else axes
        return Value(
            self.graph, self.graph.broadcast(self.number, sizes_in(self.graph, shape), places)
        )

    def sum(self, axes: Shape | None = None, keep_dims: bool = False) -> Value:
        return _call(self.graph, _core.operator("sum"), self, axes, keep_dims)

    def mean(self, axes: Shape | None = None, keep_dims: bool = False) -> Value:
        return _call(self.graph, _core.operator("mean"), self, axes, keep_dims)

    def max(self, axes: Shape | None = None, keep_dims: bool = False) -> Value:
        return _call(self.graph, _core.operator("max"), self, axes, keep_dims)

    def min(self, axes: Shape | None = None, keep_dims: bool = False) -> Value:
        return _call(self.graph, _core.operator("min"), self, axes, keep_dims)

    def argmax(self, axis: int = -1, keep_dims: bool = False) -> Value:
        return _call(self.graph, _core.operator("argmax"), self, axis, keep_dims)

    def __matmul__(self, other: Value) -> Value:
        return _call(self.graph, _core.operator("matmul"), self, other)

    def __bool__(self) -> bool:
        raise TypeError("a fusion's value is not known until it runs: use ops.where() to choose")

    def __repr__(self) -> str:
        return f"<tenon.fusion.Value of {self.dtype} and rank {self.ndim}>"

    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("bitwise_not")
    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", True)
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _binary("floor_divide", True)
    __mod__, __rmod__ = _binary("remainder"), _binary("remainder", True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", True)
    __and__, __rand__ = _binary("bitwise_and"), _binary("bitwise_and", True)
    __or__, __ror__ = _binary("bitwise_or"), _binary("bitwise_or", True)
    __xor__, __rxor__ = _binary("bitwise_xor"), _binary("bitwise_xor", True)
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")
    __eq__, __ne__ = _binary("eq"), _binary("ne")  # type: ignore[assignment]
    __hash__ = object.__hash__


class Scalar(Value):
    """An input of a fusion that is built by hand. It is promoted as a number."""

    def __init__(self, graph: FusionGraph, dtype: DType) -> None:
        super().__init__(graph, graph.scalar(dtype))
        self.must_fit: set[DType] = set()  # The dtypes that its uses cast it to.

    def astype(self, dtype: DTypeLike) -> Value:
        self.must_fit.add(DType(dtype))
        return super().astype(dtype)

    def check(self, argument: str, given: Any) -> None:
        """Refuses a number that one of its uses would wrap."""
        if isinstance(number := _numbers.plain(given), int | float):
            for dtype in self.must_fit:
                _numbers.stored(argument, number, dtype)


class Number(Value):
    """One of Python's numbers in a traced function. Each use of it is an input of the fusion."""

    def __init__(self, numbers: Numbers, place: int) -> None:
        _core.Symbolic.__init__(self)
        self.graph, self.numbers, self.place = numbers.graph, numbers, place
        self.dtype, self.ndim, self._shape = dtype_of_number(numbers.traced[place]), 0, ()
        self.is_number = True
        self._uses: dict[tuple[Any, ...], Value] = {}

    @property
    def number(self) -> int:  # type: ignore[override]
        return self.passed(self.dtype, _numbers.stored, self.dtype).number

    def passed(self, dtype: DType, fit: Callable[..., Any], *details: Any) -> Value:
        """An input of `dtype`, which each call feeds with `fit(name, the number, *details)`."""
        key = (dtype, fit, *details)
        if key not in self._uses:
            place, unchanged = self.place, _numbers.FITS_ANY_FLOAT if category(dtype) == 2 else 0

            def source(known: list[Any]) -> Any:
                number = known[place]
                if type(number) is float and abs(number) < unchanged:
                    return number
                return fit("number", number, *details)

            self.numbers.feed(source)
            self._uses[key] = Value(self.graph, self.graph.scalar(dtype))
            self._uses[key].is_number = True
        return self._uses[key]

    def astype(self, dtype: DTypeLike) -> Value:
        return as_stored(self.graph, self, DType(dtype)).astype(dtype)


class Numbers:
    """The arithmetic that a traced function does on numbers alone.

    Python does it at each call, as it would unfused.
    """

    def __init__(self, graph: FusionGraph, traced: list[Any]) -> None:
        self.graph = graph
        # The arguments of the call that is traced, with None for a tensor, and what they led to.
        self.traced = [_numbers.plain(it) for it in traced]
        self._numbers = [place for place, it in enumerate(traced) if it is not None]
        self._steps: list[Callable[[list[Any]], Any]] = []
        self._feeds: list[Callable[[list[Any]], Any]] = [
            operator.itemgetter(place) for place, it in enumerate(traced) if it is None
        ]

    def derive(self, function: Callable[..., Any], operands: Sequence[Any]) -> Number:
        terms = [_numbers.plain(it) for it in operands]

        def step(known: list[Any]) -> Any:
            return function(*[known[it.place] if isinstance(it, Number) else it for it in terms])

        self.traced.append(step(self.traced))
        self._steps.append(step)
        return Number(self, len(self.traced) - 1)

    def feed(self, source: Callable[[list[Any]], Any]) -> None:
        """Says what the next input of the fusion is made from."""
        self._feeds.append(source)

    def inputs_for(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        """Those of the fusion: the tensors, and then a number for each use of one."""
        if not self._numbers:
            return arguments
        known = list(arguments)
        for place in self._numbers:
            if type(known[place]) not in (float, int):
                known[place] = _numbers.plain(known[place])
        for step in self._steps:
            known.append(step(known))
        return tuple([feed(known) for feed in self._feeds])


def number_in(graph: FusionGraph, value: Value | None) -> int:
    if value is None:
        return _NONE
    if not isinstance(value, Value):
        raise TypeError(f"expected a value of the fusion, given {type(value).__name__}")
    if value.graph is not graph:
        raise InvalidArgumentError("expected a value of this fusion, given one of another")
    return value.number


def sizes_in(graph: FusionGraph, shape: Sequence[int | Size | None]) -> list[int]:
    def entry(size: int | Size | None) -> int:
        if size is None:
            return _NONE
        if isinstance(size, Size) and size.graph is graph:
            return size.symbol
        if isinstance(size, Size) or operator.index(size) < 0:
            raise InvalidArgumentError(f"`shape`: expected sizes of this fusion, given {size}")
        return size

    return [entry(size) for size in shape]


def dtype_of_number(number: object) -> DType:
    plain = _numbers.plain(number)
    if isinstance(plain, int | float):
        return float32 if isinstance(plain, float) else bool_ if isinstance(plain, bool) else int64
    raise TypeError(
        f"expected a value of the fusion or a number, given {type(number).__name__}: "
        "a tensor must be one of the fusion's inputs"
    )


def dtype_of(operand: Value | float) -> DType:
    return operand.dtype if isinstance(operand, Value) else dtype_of_number(operand)


def _carrier(dtype: DType) -> DType:
    """What a number travels as on its way to `dtype`."""
    return dtype if dtype == float64 else (bool_, int64, float32)[category(dtype)]


def _constant(graph: FusionGraph, number: float, dtype: DType) -> Value:
    carrier = _carrier(dtype) if category(dtype) == 2 else dtype_of_number(number)
    value = Value(graph, graph.constant(carrier, number))
    value.is_number = True
    return value


def as_stored(graph: FusionGraph, operand: Value | float, dtype: DType) -> Value:
    """A value that is about to be cast to `dtype`. A number must fit that."""
    fit = _numbers.whole if category(dtype) == 1 else _numbers.stored
    if isinstance(operand, Number):
        return operand.passed(_carrier(dtype), fit, dtype)
    if isinstance(operand, Scalar):
        operand.must_fit.add(dtype)
    if isinstance(operand, Value):
        return operand
    dtype_of_number(operand)  # Refuses what is no number.
    return _constant(graph, fit("value", _numbers.plain(operand), dtype), dtype)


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
        carrier = _carrier(_numbers.computed_in(dtype, op))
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
