"""Graphs: capture work once, and replay it. csrc/graphs.hpp has their memory and random numbers."""

import functools
import weakref
from typing import Any, Self, TypeAlias

import torch

from .._devices import DEVICE_TYPE, bridge
from .._patching import copy_of
from ._borrowing import TorchForTenon
from ._current import current_device, synchronize
from ._streams import Stream, StreamContext

PoolHandle: TypeAlias = tuple[int, int]

_CAPTURE_MODES = ("global", "thread_local", "relaxed")


def is_current_stream_capturing() -> bool:
    return bool(bridge.is_capturing())


def graph_pool_handle() -> PoolHandle:
    """Graphs that are captured with the same handle reuse each other's freed memory."""
    return 0, bridge.new_pool()


class CUDAGraph:
    """Options that tune or inspect CUDA's own graphs are accepted, and change nothing."""

    _handle: int

    def __new__(cls, *options: Any, **named_options: Any) -> Self:
        made = super().__new__(cls)
        made._handle = bridge.new_graph()
        weakref.finalize(made, bridge.delete_graph, made._handle).atexit = False
        return made

    def __init__(self, keep_graph: bool = False, **options: Any) -> None:
        pass

    def __reduce__(self) -> str:
        raise TypeError("a graph cannot be copied or pickled")

    def capture_begin(
        self, pool: PoolHandle | None = None, capture_error_mode: str = "global", **options: Any
    ) -> None:
        """On the current stream. Anything may go on beside a capture, whatever the mode."""
        if capture_error_mode not in _CAPTURE_MODES:
            given = repr(capture_error_mode)
            raise ValueError(f"capture_error_mode: expected one of {_CAPTURE_MODES}, given {given}")
        if not (pool is None or (isinstance(pool, tuple) and len(pool) == 2)):
            raise TypeError(f"pool: expected what graph_pool_handle() gives, given {pool!r}")
        bridge.begin_capture(self._handle, pool[1] if pool else 0)

    def capture_end(self) -> None:
        bridge.end_capture(self._handle)

    def instantiate(self) -> None:
        """The end of the capture has done it."""

    def register_generator_state(self, generator: torch.Generator) -> None:
        """A graph follows each generator that it draws from, without being told."""

    def replay(self) -> None:
        bridge.replay_graph(self._handle)

    def reset(self) -> None:
        """Releases the graph, or abandons its capture. It may then be captured again."""
        bridge.reset_graph(self._handle)

    def pool(self) -> PoolHandle:
        return 0, bridge.pool_of_graph(self._handle)


@functools.cache
def _capture_stream(index: int) -> Stream:
    return Stream(index)


class graph:
    """Captures the work of a `with` block. An exception abandons the capture."""

    def __init__(
        self,
        cuda_graph: CUDAGraph,
        pool: PoolHandle | None = None,
        stream: torch.Stream | None = None,
        capture_error_mode: str = "global",
        **options: Any,
    ) -> None:
        self.cuda_graph = cuda_graph
        self.capture_stream = _capture_stream(current_device()) if stream is None else stream
        self._options = pool, capture_error_mode
        self._on_stream = StreamContext(self.capture_stream)

    def __enter__(self) -> None:
        synchronize(self.capture_stream.device)
        self._on_stream.__enter__()
        try:
            self.cuda_graph.capture_begin(*self._options)
        except BaseException:
            self._on_stream.__exit__()
            raise

    def __exit__(self, kind: object, *exception: object) -> None:
        try:
            if kind is None:
                self.cuda_graph.capture_end()
            else:
                self.cuda_graph.reset()
        finally:
            self._on_stream.__exit__()


_make_graphed_callables = copy_of(
    torch.cuda.make_graphed_callables, torch=TorchForTenon(), graph_pool_handle=graph_pool_handle
)


def make_graphed_callables(*args: Any, **kwargs: Any) -> Any:
    """PyTorch's own, on these graphs."""
    return _make_graphed_callables(*args, **kwargs)


def guard_optimizers() -> None:
    """Before 2.16 PyTorch lets a step be captured whose count of steps would stay on the CPU."""
    check = torch.optim.Optimizer._accelerator_graph_capture_health_check

    @functools.wraps(check)
    def checked(self: torch.optim.Optimizer) -> None:
        is_captured = not torch.compiler.is_compiling() and is_current_stream_capturing()
        if is_captured and not all(group.get("capturable") for group in self.param_groups):
            raise RuntimeError(
                f"{type(self).__name__}.step() needs capturable=True in a {DEVICE_TYPE} graph"
            )
        check(self)

    torch.optim.Optimizer._accelerator_graph_capture_health_check = checked
