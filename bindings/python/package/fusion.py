"""Fusion: define a small graph once, then run it on any device and any sizes.

Python's operators and the functions of tenon.ops add to the graph when they are given its values.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tenon import _core, random
from tenon._core import Device, DType, Tensor
from tenon._dtypes import float32
from tenon._numbers import is_array_of_one
from tenon._recording import as_stored
from tenon._traced import Number, Numbers
from tenon._values import Scalar, Size, Sizes, Value, dtype_of, number_in, sizes_in
from tenon.typing import DTypeLike, Operand, SupportsDLPack

__all__ = ["Fused", "Fusion", "Plan", "Segment", "Size", "Value", "fuse"]


@dataclass(frozen=True)
class Segment:
    kind: str
    """One of "pointwise", "reduction", "matmul", "random" and "operator"."""
    operators: str
    kernels: int
    scratch_bytes: int
    sizes: tuple[int, int, int, int]
    """Of a matmul: batch, m, n and k."""
    layouts: tuple[str | None, str | None, str | None]
    """Of a matmul's two operands and its result: "row-major", "column-major" or "strided"."""


@dataclass(frozen=True)
class Plan:
    """How a run would go. It prints as a table."""

    segments: list[Segment]
    scratch_bytes: int
    fallback: str | None
    """Why the host would run it in the device's place."""
    text: str

    def __str__(self) -> str:
        return self.text


class Fusion:
    """A graph of standard operators. Autocast does not apply to it."""

    def __init__(self) -> None:
        self._graph = _core.FusionGraph()
        self._inputs = 0
        self._scalars: dict[int, Scalar] = {}  # By their places among the inputs.
        self._outputs = 0
        self._is_random = False

    def input(self, dtype: DTypeLike, shape: Sequence[int | Size | None] = ()) -> Value:
        """The next input. None is any size, and a 1 broadcasts."""
        number = self._graph.input(DType(dtype), sizes_in(self._graph, shape))
        self._inputs += 1
        return Value(self._graph, number)

    def scalar(self, dtype: DTypeLike) -> Value:
        """The next input, as a number: it widens no tensor of its own category."""
        scalar = self._scalars[self._inputs] = Scalar(self._graph, DType(dtype))
        self._inputs += 1
        return scalar

    def size_input(self) -> Size:
        """The next entry of each run's `sizes`."""
        return Size(self._graph, self._graph.size_input())

    def full(self, shape: Sizes, value: Value | float, dtype: DTypeLike | None = None) -> Value:
        """From a number, or a value of rank 0."""
        wanted = dtype_of(value) if dtype is None else DType(dtype)
        scalar = as_stored(self._graph, value, wanted)
        number, sizes = number_in(self._graph, scalar), sizes_in(self._graph, shape)
        return Value(self._graph, self._graph.full(number, wanted, sizes))

    def uniform(
        self, shape: Sizes, low: float = 0.0, high: float = 1.0, dtype: DTypeLike = float32
    ) -> Value:
        return self._random("uniform", low, high, dtype, shape)

    def normal(
        self, shape: Sizes, mean: float = 0.0, stddev: float = 1.0, dtype: DTypeLike = float32
    ) -> Value:
        return self._random("normal", mean, stddev, dtype, shape)

    def output(self, *values: Value) -> None:
        """Makes these the next outputs."""
        for number in [number_in(self._graph, value) for value in values]:
            self._graph.output(number)
            self._outputs += 1

    def __call__(
        self,
        *inputs: Operand,
        sizes: Sequence[int] = (),
        state: SupportsDLPack | None = None,
        out: Any = None,
    ) -> Any:
        """Queues a run, and gives its output or a tuple of them.

        Random values advance `state`, which by default is that of the device's default generator.
        """
        return self._run(inputs, sizes, state, out)

    def plan(self, *inputs: Operand, sizes: Sequence[int] = ()) -> Plan:
        """It compiles and runs nothing."""
        segments, *rest = self._graph.plan(inputs, sizes)
        return Plan([Segment(*fields) for fields in segments], *rest)

    def _run(
        self, inputs: tuple[Any, ...], sizes: Sequence[int], state: SupportsDLPack | None, out: Any
    ) -> Any:
        for place, scalar in self._scalars.items():
            if place < len(inputs):
                scalar.check(f"input {place}", inputs[place])
        source = _default_state if state is None and self._is_random else state
        if not isinstance(out, tuple):
            out = (None,) * self._outputs if out is None else (out,)
        results = self._graph.run(inputs, sizes, source, out)
        return results[0] if len(results) == 1 else tuple(results)

    def _random(self, op: str, a: float, b: float, dtype: DTypeLike, shape: Sizes) -> Value:
        number = self._graph.random(op, a, b, DType(dtype), sizes_in(self._graph, shape))
        self._is_random = True
        return Value(self._graph, number)


class Fused:
    """A function that fuse() has made."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._fusions: dict[tuple[Any, ...], tuple[Fusion, Numbers]] = {}
        functools.update_wrapper(self, function)

    def __call__(self, *inputs: Operand, out: Any = None) -> Any:
        fusion, numbers = self._fusion_for(inputs)
        return fusion._run(numbers.inputs_for(inputs), (), None, out)

    def plan(self, *inputs: Operand) -> Plan:
        fusion, numbers = self._fusion_for(inputs)
        return fusion.plan(*numbers.inputs_for(inputs))

    def _fusion_for(self, inputs: tuple[Any, ...]) -> tuple[Fusion, Numbers]:
        key = tuple(
            [
                (it.dtype, *[size == 1 for size in it.shape]) if _is_tensor(it) else type(it)
                for it in inputs
            ]
        )
        return self._fusions.get(key) or self._fusions.setdefault(key, self._trace(inputs))

    def _trace(self, inputs: tuple[Any, ...]) -> tuple[Fusion, Numbers]:
        fusion = Fusion()
        numbers = Numbers(fusion._graph, [None if _is_tensor(it) else it for it in inputs])
        values = [
            _input_like(fusion, it) if _is_tensor(it) else Number(numbers, place)
            for place, it in enumerate(inputs)
        ]
        results = self._function(*values)
        fusion.output(*results if isinstance(results, tuple | list) else [results])
        return fusion, numbers


def fuse(function: Callable[..., Any]) -> Fused:
    """Makes a function of tensors and numbers run as one fusion.

    It is traced once for each set of dtypes, ranks and axes of size 1. Other sizes and the numbers
    may change freely.
    """
    return Fused(function)


def _is_tensor(value: object) -> bool:
    return hasattr(value, "__dlpack__")


def _input_like(fusion: Fusion, tensor: Any) -> Value:
    if is_array_of_one(tensor):
        return fusion.scalar(tensor.dtype)
    return fusion.input(tensor.dtype, [1 if size == 1 else None for size in tensor.shape])


def _default_state(device: Device) -> Tensor:
    return random.default_generator(device).state
