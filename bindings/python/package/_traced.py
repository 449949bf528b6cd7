"""Python's numbers among the arguments of a function that fuse() traces."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from tenon import _core, _numbers
from tenon._core import DType, FusionGraph
from tenon._dtypes import bool_, float32, float64, int64
from tenon._numbers import category
from tenon._values import Value, dtype_of_number
from tenon.typing import DTypeLike

# Python's operators, where Tenon's have other names.
_IN_PYTHON = {
    "div": "truediv", "floor_divide": "floordiv", "remainder": "mod", "bitwise_not": "invert",
    "bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor",
}  # fmt: skip


def carrier_for(dtype: DType) -> DType:
    """What a number travels as on its way to `dtype`."""
    return dtype if dtype == float64 else (bool_, int64, float32)[category(dtype)]


def fit_for(dtype: DType) -> Callable[[str, Any, DType], Any]:
    """What makes a number fit `dtype`, or refuses it."""
    return _numbers.whole if category(dtype) == 1 else _numbers.stored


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
        return self.as_stored(DType(dtype)).astype(dtype)

    def as_stored(self, dtype: DType) -> Value:
        """An input that is about to be cast to `dtype`, which the number must fit."""
        return self.passed(carrier_for(dtype), fit_for(dtype), dtype)

    def _operate(self, name: str, operands: Sequence[Value | float]) -> Value:
        if all(isinstance(it, Number) for it in operands if isinstance(it, Value)):
            return self.numbers.derive(getattr(operator, _IN_PYTHON.get(name, name)), operands)
        return super()._operate(name, operands)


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
