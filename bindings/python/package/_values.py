"""The values of a fusion, and how an operator's call on them adds to its graph."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tenon import _core
from tenon._core import DType, FusionGraph, Operator
from tenon._dtypes import bool_, float32, float64, int64
from tenon._errors import InvalidArgumentError, UnsupportedError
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
        return _reduce("sum", self, axes, keep_dims)

    def mean(self, axes: Shape | None = None, keep_dims: bool = False) -> Value:
        return _reduce("mean", self, axes, keep_dims)

    def max(self, axes: Shape | None = None, keep_dims: bool = False) -> Value:
        return _reduce("max", self, axes, keep_dims)

    def min(self, axes: Shape | None = None, keep_dims: bool = False) -> Value:
        return _reduce("min", self, axes, keep_dims)

    def argmax(self, axis: int = -1, keep_dims: bool = False) -> Value:
        return _reduce("argmax", self, axis, keep_dims)

    def __matmul__(self, other: Value) -> Value:
        return _matmul(self.graph, self, other, None, None)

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


class Number(Value):
    """The next input of a traced function, which each call feeds with one of Python's numbers."""

    def __init__(self, numbers: Numbers, place: int, beside: Sequence[DType] = ()) -> None:
        dtype = dtype_of_number(numbers.traced[place], beside)
        super().__init__(numbers.graph, numbers.graph.scalar(dtype))
        self.is_number = True
        self.numbers = numbers
        self.place = place

    def beside(self, dtypes: Sequence[DType]) -> Number:
        """A float travels as float32, and once more as float64 where it meets one."""
        widens = self.dtype == float32 and float64 in dtypes
        return self.numbers.derive(float, [self], dtypes) if widens else self

    def astype(self, dtype: DTypeLike) -> Value:
        return Value.astype(self.beside([DType(dtype)]), dtype)


class Numbers:
    """The arithmetic that a traced function does on numbers alone.

    Python does it at each call, as it would unfused, and each result is one more input.
    """

    def __init__(self, graph: FusionGraph, traced: list[Any]) -> None:
        self.graph = graph
        self.traced = traced  # By input, the numbers of the call that is traced.
        self._steps: list[Callable[[list[Any]], Any]] = []

    def derive(
        self, function: Callable[..., Any], operands: Sequence[Any], beside: Sequence[DType] = ()
    ) -> Number:
        def step(inputs: list[Any]) -> Any:
            return function(
                *[inputs[it.place] if isinstance(it, Number) else it for it in operands]
            )

        self.traced.append(step(self.traced))
        self._steps.append(step)
        return Number(self, len(self.traced) - 1, beside)

    def extend(self, arguments: Sequence[Any]) -> list[Any]:
        """All the inputs of a call with these arguments."""
        inputs = list(arguments)
        for step in self._steps:
            inputs.append(step(inputs))
        return inputs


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


def dtype_of_number(number: object, beside: Sequence[DType] = ()) -> DType:
    """A float is as wide as need be for the dtypes that it is used with, and no wider."""
    is_scalar = not hasattr(number, "__dlpack__")  # Such as numpy.float32(1).
    plain = number.item() if is_scalar and hasattr(number, "item") else number
    if isinstance(plain, float):
        return float64 if float64 in beside else float32
    if isinstance(plain, int):
        return bool_ if isinstance(plain, bool) else int64
    raise TypeError(
        f"expected a value of the fusion or a number, given {type(number).__name__}: "
        "a tensor must be one of the fusion's inputs"
    )


def as_value(graph: FusionGraph, operand: Value | float, beside: Sequence[DType] = ()) -> Value:
    if isinstance(operand, Value):
        return operand.beside(beside) if isinstance(operand, Number) else operand
    value = Value(graph, graph.constant(dtype_of_number(operand, beside), operand))
    value.is_number = True
    return value


def _pointwise(graph: FusionGraph, name: str, operands: Sequence[Value | float | None]) -> Value:
    dtypes = [operand.dtype for operand in operands if isinstance(operand, Value)]
    values = [None if it is None else as_value(graph, it, dtypes) for it in operands]
    result = Value(graph, graph.pointwise(name, [number_in(graph, value) for value in values]))
    tensors = [value.dtype for value in values if value is not None and not value.is_number]
    result.is_number = not tensors
    # To a fusion a number is like any value of rank 0, and widens others of that rank.
    peers = {dtype for dtype in tensors if _category(dtype) == _category(result.dtype)}
    return result.astype(*peers) if len(peers) == 1 and result.dtype not in peers else result


def _category(dtype: DType) -> int:
    return 2 if "float" in dtype.name else int(dtype != bool_)


def _reduce(
    name: str, value: Value, axes: Shape | None, keep_dims: bool, dtype: DTypeLike | None = None
) -> Value:
    reduced = range(value.ndim) if axes is None else axes
    return Value(
        value.graph, value.graph.reduce(name, value.number, reduced, bool(keep_dims), dtype)
    )


def _matmul(
    graph: FusionGraph, a: Value, b: Value, bias: Value | None, dtype: DTypeLike | None
) -> Value:
    numbers = number_in(graph, a), number_in(graph, b), number_in(graph, bias)
    return Value(graph, graph.matmul(*numbers, dtype))


def record(op: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Value:
    """What a call of `op` does when a value is among its arguments."""
    bound = op.signature.bind(*args, **kwargs)
    bound.apply_defaults()
    if bound.arguments.pop("out", None) is not None:
        raise TypeError(f"{op.name}() takes no `out` in a fusion")
    given = list(bound.arguments.values())
    graph = next(it.graph for it in given if isinstance(it, Value))
    if op.name in ("sum", "mean", "max", "min", "argmax"):
        return _reduce(op.name, *given)
    if op.name == "matmul":
        return _matmul(graph, *given)
    if not _core.is_pointwise(op):
        raise UnsupportedError(f"{op.name} cannot be part of a fusion")
    return _pointwise(graph, op.name, given)
