"""torch.tenon: the names of torch.cuda, for Tenon's devices."""

from typing import NoReturn

from torch import AcceleratorError, OutOfMemoryError

from .. import _ranges as nvtx
from .._devices import are_inherited, follow_visible_devices
from .._ranges import emit_ranges
from . import _amp as amp
from . import _graphs as graphs
from . import _memory as memory
from . import _random as random
from . import _streams as streams
from ._absent import REASONS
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
from ._graphs import (
    CUDAGraph,
    graph,
    graph_pool_handle,
    is_current_stream_capturing,
    make_graphed_callables,
)
from ._memory import (
    empty_cache,
    get_allocator_backend,
    get_per_process_memory_fraction,
    host_memory_stats,
    host_memory_stats_as_nested_dict,
    ipc_collect,
    max_memory_allocated,
    max_memory_cached,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_cached,
    memory_reserved,
    memory_stats,
    memory_stats_as_nested_dict,
    memory_summary,
    reset_accumulated_memory_stats,
    reset_max_memory_allocated,
    reset_max_memory_cached,
    reset_peak_memory_stats,
    set_per_process_memory_fraction,
)
from ._properties import DeviceProperties as DeviceProperties
from ._properties import (
    can_device_access_peer,
    get_amp_supported_dtype,
    get_arch_list,
    get_device_capability,
    get_device_name,
    get_device_properties,
    is_bf16_supported,
    is_tf32_supported,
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
    StreamContext,
    current_stream,
    default_stream,
    set_stream,
    stream,
)
from ._tensor_types import TENSOR_TYPES

__all__ = [
    "is_available", "is_initialized", "init", "device_count", "current_device", "set_device",
    "device", "device_of", "synchronize", "get_device_name", "get_device_capability",
    "get_device_properties", "get_arch_list", "can_device_access_peer", "is_bf16_supported",
    "is_tf32_supported", "has_half", "get_amp_supported_dtype", "Stream", "Event", "StreamContext",
    "stream", "current_stream", "default_stream", "set_stream", "CUDAGraph", "graph",
    "graph_pool_handle", "make_graphed_callables", "is_current_stream_capturing", "empty_cache",
    "mem_get_info", "memory_stats", "memory_stats_as_nested_dict", "memory_summary",
    "memory_allocated", "memory_reserved", "memory_cached", "max_memory_allocated",
    "max_memory_reserved", "max_memory_cached", "reset_peak_memory_stats",
    "reset_max_memory_allocated", "reset_max_memory_cached", "reset_accumulated_memory_stats",
    "host_memory_stats", "host_memory_stats_as_nested_dict", "set_per_process_memory_fraction",
    "get_per_process_memory_fraction", "get_allocator_backend", "ipc_collect",
    "default_generators", "manual_seed", "manual_seed_all", "seed", "seed_all", "initial_seed",
    "get_rng_state", "get_rng_state_all", "set_rng_state", "set_rng_state_all", "emit_ranges",
    "AcceleratorError", "OutOfMemoryError", "amp", "graphs", "memory", "nvtx", "random", "streams",
]  # fmt: skip
__all__.extend(TENSOR_TYPES)
globals().update(TENSOR_TYPES)

has_half = True

# Activation checkpointing saves the RNG state only of a module that says so.
_initialized = True


def __getattr__(name: str) -> NoReturn:
    reason = f": {REASONS[name]}" if name in REASONS else ""
    raise AttributeError(f"module 'torch.tenon' has no attribute {name!r}{reason}")


def _lazy_init() -> None:
    """PyTorch calls it before it first uses a device. Without it 2.11 never waits for one."""
    follow_visible_devices()


def _is_in_bad_fork() -> bool:
    return are_inherited()
