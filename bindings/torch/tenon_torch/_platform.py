"""torch.tenon: the names of torch.cuda, for Tenon's devices."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import accelerator

from . import _ranges as nvtx
from ._devices import DEVICE_TYPE, DEVICES, DeviceLike, are_inherited, bridge, index_of
from ._ranges import emit_ranges

__all__ = [
    "is_available", "is_initialized", "init", "device_count", "current_device", "set_device",
    "device", "device_of", "synchronize", "get_device_name", "get_device_capability",
    "get_device_properties", "is_bf16_supported", "get_amp_supported_dtype", "Stream", "Event",
    "stream", "current_stream", "default_stream", "set_stream", "is_current_stream_capturing",
    "empty_cache", "mem_get_info", "memory_stats", "memory_allocated", "memory_reserved",
    "max_memory_allocated", "max_memory_reserved", "reset_peak_memory_stats",
    "reset_accumulated_memory_stats", "default_generators", "manual_seed", "manual_seed_all",
    "seed", "seed_all", "initial_seed", "get_rng_state", "get_rng_state_all", "set_rng_state",
    "set_rng_state_all", "nvtx", "emit_ranges",
]  # fmt: skip

# Activation checkpointing saves the RNG state only of a module that says so.
_initialized = True


def _lazy_init() -> None:
    """Without it PyTorch 2.11 takes the devices for unused, and synchronize() does not wait."""


def _is_in_bad_fork() -> bool:
    return are_inherited()


# Devices


def is_available() -> bool:
    return not are_inherited()


def is_initialized() -> bool:
    return True


def init() -> None:
    """Opens the current device, which its first use would do."""
    torch.empty(0, device=DEVICE_TYPE)


def device_count() -> int:
    return len(DEVICES)


def current_device() -> int:
    return index_of(None)


def set_device(device: DeviceLike) -> None:
    """A negative index does nothing."""
    if not (isinstance(device, int) and device < 0):
        accelerator.set_device_index(index_of(device))


class device:
    """Makes a device the current one, in a `with` block."""

    def __init__(self, device: DeviceLike) -> None:
        self._wanted = device

    def __enter__(self) -> None:
        self._previous = current_device()
        set_device(self._wanted)

    def __exit__(self, *exception: object) -> None:
        set_device(self._previous)


def device_of(tensor: torch.Tensor) -> device:
    return device(tensor.device if tensor.device.type == DEVICE_TYPE else -1)


def synchronize(device: DeviceLike = None) -> None:
    """A forked child has queued nothing, and the profiler calls this for work on the CPU too."""
    if not are_inherited():
        accelerator.synchronize(index_of(device))


@dataclass(frozen=True)
class DeviceProperties:
    id: str
    name: str
    architecture: str
    total_memory: int
    multi_processor_count: int
    warp_size: int
    major: int
    minor: int


def get_device_properties(device: DeviceLike = None) -> DeviceProperties:
    found = DEVICES[index_of(device)]
    nvidia = re.match(r"sm_(\d+)", found.architecture)
    return DeviceProperties(
        found.id,
        found.name,
        found.architecture,
        found.memory_bytes,
        found.compute_units,
        found.lane_width,
        *divmod(int(nvidia[1]) if nvidia else 0, 10),
    )


def get_device_name(device: DeviceLike = None) -> str:
    return get_device_properties(device).name


def get_device_capability(device: DeviceLike = None) -> tuple[int, int]:
    """NVIDIA's compute capability. It is (0, 0) for a device that has none."""
    properties = get_device_properties(device)
    return properties.major, properties.minor


def get_amp_supported_dtype() -> list[torch.dtype]:
    """Those of the current device, with its default first."""
    return [getattr(torch, name) for name in bridge.autocast_dtypes(current_device())]


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return torch.bfloat16 in get_amp_supported_dtype()


# Streams and events


class Stream(torch.Stream):  # type: ignore[misc]
    def __new__(cls, device: DeviceLike = None, priority: int = 0, **identity: int) -> Self:
        new = {"device": torch.device(DEVICE_TYPE, index_of(device)), "priority": priority}
        made: Self = super().__new__(cls, **(identity or new))
        return made


class _EventType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch.Event) and instance.device.type == DEVICE_TYPE


class Event(metaclass=_EventType):
    """It makes a plain torch.Event, as PyTorch's methods refuse one of a subclass."""

    def __new__(
        cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> Any:
        if interprocess:
            raise NotImplementedError("a tenon event cannot be shared with another process")
        return torch.Event(DEVICE_TYPE, enable_timing=enable_timing, blocking=blocking)


def current_stream(device: DeviceLike = None) -> Stream:
    now = accelerator.current_stream(index_of(device))
    return Stream(
        stream_id=now.stream_id, device_index=now.device_index, device_type=now.device_type
    )


def default_stream(device: DeviceLike = None) -> Stream:
    now = current_stream(device)
    return Stream(stream_id=0, device_index=now.device_index, device_type=now.device_type)


def set_stream(stream: torch.Stream | None) -> None:
    """Its device becomes the current one too."""
    if stream is not None:
        accelerator.set_stream(stream)


@contextmanager
def stream(stream: torch.Stream | None) -> Iterator[None]:
    if stream is None:
        yield
        return
    with device(stream.device):
        previous = current_stream()
        set_stream(stream)
        try:
            yield
        finally:
            set_stream(previous)


def is_current_stream_capturing() -> bool:
    """PyTorch cannot capture a graph on a tenon device."""
    return False


# Memory

empty_cache = accelerator.empty_cache


def mem_get_info(device: DeviceLike = None) -> tuple[int, int]:
    """The bytes that no process is using, and the total."""
    free, total = accelerator.get_memory_info(index_of(device))
    return free, total


def memory_stats(device: DeviceLike = None) -> dict[str, int]:
    return dict(accelerator.memory_stats(index_of(device)))


def memory_allocated(device: DeviceLike = None) -> int:
    return memory_stats(device)["allocated_bytes.all.current"]


def max_memory_allocated(device: DeviceLike = None) -> int:
    return memory_stats(device)["allocated_bytes.all.peak"]


def memory_reserved(device: DeviceLike = None) -> int:
    return memory_stats(device)["reserved_bytes.all.current"]


def max_memory_reserved(device: DeviceLike = None) -> int:
    return memory_stats(device)["reserved_bytes.all.peak"]


def reset_peak_memory_stats(device: DeviceLike = None) -> None:
    accelerator.reset_peak_memory_stats(index_of(device))


def reset_accumulated_memory_stats(device: DeviceLike = None) -> None:
    accelerator.reset_accumulated_memory_stats(index_of(device))


# Random numbers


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
