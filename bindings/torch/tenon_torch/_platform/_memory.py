"""The allocator's cache and statistics."""

import functools
from typing import Any

import torch
from torch import accelerator

from .._devices import DEVICES, DeviceLike, bridge, index_of
from .._patching import copy_of

_fractions: dict[int, float] = {}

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


def memory_stats_as_nested_dict(device: DeviceLike = None) -> dict[str, Any]:
    return _nested(memory_stats(device))


def _nested(stats: dict[str, int]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in stats.items():
        *path, last = key.split(".")
        functools.reduce(lambda level, part: level.setdefault(part, {}), path, nested)[last] = value
    return nested


_summary = copy_of(
    torch.cuda.memory_summary,
    memory_stats=memory_stats,
    _get_device_index=lambda device, optional: index_of(device),
)


def memory_summary(device: DeviceLike = None, abbreviated: bool = False) -> str:
    """PyTorch's table. A figure that Tenon does not keep is 0."""
    return str(_summary(device, abbreviated))


def host_memory_stats() -> dict[str, int]:
    """Pinned memory, in use or cached."""
    return {"allocated_bytes.current": sum(each.memory_stats()["pinned_bytes"] for each in DEVICES)}


def host_memory_stats_as_nested_dict() -> dict[str, Any]:
    return _nested(host_memory_stats())


def set_per_process_memory_fraction(fraction: float, device: DeviceLike = None) -> None:
    """Beyond that share of the device's memory in use, a new tensor raises OutOfMemoryError."""
    if not 0 <= fraction <= 1:
        raise ValueError(f"fraction: expected one from 0 to 1, given {fraction}")
    index = index_of(device)
    limit = max(int(fraction * DEVICES[index].memory_bytes), 1)
    bridge.limit_memory(index, 0 if fraction == 1 else limit)
    _fractions[index] = fraction


def get_per_process_memory_fraction(device: DeviceLike = None) -> float:
    return _fractions.get(index_of(device), 1.0)


def get_allocator_backend() -> str:
    return "native"


def ipc_collect() -> None:
    """No memory is shared with another process, so none is waiting to be collected."""


# Their older names.
memory_cached = memory_reserved
max_memory_cached = max_memory_reserved
reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats
