"""The allocator's cache and statistics."""

from torch import accelerator

from .._devices import DeviceLike, index_of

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
