"""Each device's default generator."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch

from .._devices import DeviceLike, bridge, index_of
from ._current import current_device, device_count


class _DefaultGenerators:
    """Indexed by device, as a tuple would be, but it knows of devices that are added later."""

    def __len__(self) -> int:
        return device_count()

    def __getitem__(self, index: int) -> Any:
        return bridge.default_generator(range(len(self))[index])

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


default_generators = _DefaultGenerators()


def manual_seed(seed: int) -> None:
    default_generators[current_device()].manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    """Devices that are added later get this seed too."""
    bridge.seed_all(torch.Generator().manual_seed(int(seed)))


def seed() -> None:
    default_generators[current_device()].seed()


def seed_all() -> None:
    manual_seed_all(torch.Generator().seed())


def initial_seed() -> int:
    return int(default_generators[current_device()].initial_seed())


def get_rng_state(device: DeviceLike = None) -> torch.Tensor:
    return default_generators[index_of(device)].get_state()


def get_rng_state_all() -> list[torch.Tensor]:
    return [generator.get_state() for generator in default_generators]


def set_rng_state(new_state: torch.Tensor, device: DeviceLike = None) -> None:
    default_generators[index_of(device)].set_state(new_state)


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    """States beyond the last device are for those that are added later."""
    for index, state in enumerate(new_states):
        bridge.default_generator(index).set_state(state)
