"""Random tensors. The same seed gives the same bits on every device."""

import operator
import os
from contextlib import nullcontext

from tenon import _core, _creation, ops
from tenon._core import Device, Tensor
from tenon._errors import InvalidArgumentError
from tenon.typing import DeviceLike, DTypeLike, Shape

__all__ = ["Generator", "default_generator", "normal", "seed", "uniform"]


class Generator:
    """A sequence of random numbers on one device. Without a seed, the system gives one.

    Its `state` is a tensor, which each draw advances on the device. So each launch of a graph
    draws fresh numbers, and draws on two streams need a wait between them.
    """

    def __init__(self, seed: int | None = None, device: DeviceLike | None = None) -> None:
        first = (_fresh_seed() if seed is None else seed, 0)
        # A graph that recorded this would start again at each launch.
        capturing = _core.current_stream(device).capturing
        with _core.Stream(device) if capturing else nullcontext():
            self.state = _creation.tensor(_as_int64(first), device=device)
            _core.current_stream(device).synchronize()

    @property
    def device(self) -> Device:
        return self.state.device

    def get_state(self) -> tuple[int, int]:
        """The seed and the counter. It waits for the current stream."""
        seed, counter = self.state.tolist()
        return seed % 2**64, counter % 2**64

    def set_state(self, state: tuple[int, int]) -> None:
        """Graphs that draw from this generator follow."""
        self.state[...] = _creation.tensor(_as_int64(state), device=self.device)

    def uniform(
        self, shape: Shape, low: float = 0.0, high: float = 1.0, dtype: DTypeLike | None = None
    ) -> Tensor:
        """Floats in [low, high), by default float32."""
        return ops.uniform(self.state, low, high, out=_core.empty(shape, dtype, self.device))

    def normal(
        self, shape: Shape, mean: float = 0.0, stddev: float = 1.0, dtype: DTypeLike | None = None
    ) -> Tensor:
        """Normally distributed floats, by default float32."""
        return ops.normal(self.state, mean, stddev, out=_core.empty(shape, dtype, self.device))


_seed: int | None = None
_defaults: dict[Device, Generator] = {}


def default_generator(device: DeviceLike | None = None) -> Generator:
    """The one that uniform() and normal() draw from."""
    on = _core.device(device)
    return _defaults.get(on) or _defaults.setdefault(on, Generator(_seed, on))


def seed(value: int) -> None:
    """Starts the default generator of every device again."""
    global _seed
    _as_int64((value, 0))
    _seed = value
    for generator in list(_defaults.values()):
        generator.set_state((value, 0))


def uniform(
    shape: Shape,
    low: float = 0.0,
    high: float = 1.0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Floats in [low, high), from the device's default generator."""
    return default_generator(device).uniform(shape, low, high, dtype)


def normal(
    shape: Shape,
    mean: float = 0.0,
    stddev: float = 1.0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Normally distributed floats, from the device's default generator."""
    return default_generator(device).normal(shape, mean, stddev, dtype)


def _fresh_seed() -> int:
    return int.from_bytes(os.urandom(8))


def _as_int64(state: tuple[int, int]) -> list[int]:
    numbers = [operator.index(number) for number in state]
    if len(numbers) != 2 or not all(-(2**63) <= number < 2**64 for number in numbers):
        raise InvalidArgumentError(f"expected a seed and a counter of 64 bits, given {state}")
    return [(number + 2**63) % 2**64 - 2**63 for number in numbers]
