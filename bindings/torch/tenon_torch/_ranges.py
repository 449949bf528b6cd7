"""torch.tenon.nvtx: named ranges in the vendor's profiler, as torch.cuda.nvtx has them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ._devices import bridge, index_of

__all__ = ["mark", "range", "range_pop", "range_push"]


class _OpenRanges(threading.local):
    def __init__(self) -> None:
        self.devices: list[int] = []


_open = _OpenRanges()


def range_push(msg: str) -> int:
    """Opens a range on the current device, and gives its depth."""
    index = index_of(None)
    bridge.range_push(index, msg)
    _open.devices.append(index)
    return len(_open.devices) - 1


def range_pop() -> int:
    """Closes this thread's innermost range, and gives its depth."""
    if not _open.devices:
        raise RuntimeError("range_pop: this thread has no open range")
    bridge.range_pop(_open.devices.pop())
    return len(_open.devices)


def mark(msg: str) -> None:
    range_push(msg)
    range_pop()


@contextmanager
def range(msg: str, *args: object, **kwargs: object) -> Iterator[None]:
    """Any further arguments go to msg.format()."""
    range_push(msg.format(*args, **kwargs) if args or kwargs else msg)
    try:
        yield
    finally:
        range_pop()


@contextmanager
def emit_ranges() -> Iterator[None]:
    """Within it every operator, and every torch.profiler.record_function(), is a range."""
    bridge.emit_ranges(True)
    try:
        yield
    finally:
        bridge.emit_ranges(False)
