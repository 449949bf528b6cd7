"""torch.tenon: the names of torch.cuda, for Tenon's devices."""

from .. import _ranges as nvtx
from .._devices import are_inherited
from .._ranges import emit_ranges
from ._current import (
    current_device,
    device,
    device_count,
    device_of,
    init,
    is_available,
    is_initialized,
    set_device,
    synchronize,
)
from ._memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_accumulated_memory_stats,
    reset_peak_memory_stats,
)
from ._properties import DeviceProperties as DeviceProperties
from ._properties import (
    get_amp_supported_dtype,
    get_device_capability,
    get_device_name,
    get_device_properties,
    is_bf16_supported,
)
from ._random import (
    default_generators,
    get_rng_state,
    get_rng_state_all,
    initial_seed,
    manual_seed,
    manual_seed_all,
    seed,
    seed_all,
    set_rng_state,
    set_rng_state_all,
)
from ._streams import (
    Event,
    Stream,
    current_stream,
    default_stream,
    is_current_stream_capturing,
    set_stream,
    stream,
)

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
