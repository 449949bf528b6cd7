"""The values of a fusion. A call of an operator on one adds to its graph, through _recording."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tenon import _core, _numbers
from tenon._core import DType, FusionGraph
from tenon._dtypes import bool_, float32, int64
from tenon._errors import InvalidArgumentError
from tenon.typing import DTypeLike, Shape

_NONE = -1  # TENON_FUSION_NONE, and TENON_FUSION_ANY.


@dataclass(frozen=True)
class Size:
    """A size that only each run knows."""

    graph: FusionGraph
    symbol: int


Sizes: TypeAlias = Sequence[int | Size]


def _call(name: str, *arguments: object) -> Value:
    result: Value = _core.operator(name)(*arguments)
    return result


def _binary(name: str, reflected: bool = False) -> Callable[[Value, Value | float], Value]:
    def method(self: Value, other: Value | float) -> Value:
        return self._operate(name, [other, self] if reflected else [self, other])

    return method


def _unary(name: str) -> Callable[[Value], Value]:
    return lambda self: self._operate(name, [self])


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
        return _call("sum", self, axes, keep_dims)

    def mean(self, axes: Shape | None = None, keep_dims: bool = False) -> Value:
        return _call("mean", self, axes, keep_dims)

    def max(self, axes: Shape | None = None, keep_dims: bool = False) -> Value:
        return _call("max", self, axes, keep_dims)

    def min(self, axes: Shape | None = None, keep_dims: bool = False) -> Value:
        return _call("min", self, axes, keep_dims)

    def argmax(self, axis: int = -1, keep_dims: bool = False) -> Value:
        return _call("argmax", self, axis, keep_dims)

    def __matmul__(self, other: Value) -> Value:
        return _call("matmul", self, other)

    def __bool__(self) -> bool:
        raise TypeError("a fusion's value is not known until it runs: use ops.where() to choose")

    def __repr__(self) -> str:
        return f"<tenon.fusion.Value of {self.dtype} and rank {self.ndim}>"

    def _operate(self, name: str, operands: Sequence[Value | float]) -> Value:
        """One of Python's operators. This value is among the operands."""
        return _call(name, *operands)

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
