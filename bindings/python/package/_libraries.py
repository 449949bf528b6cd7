"""What DLPack does not say about the streams of PyTorch and CuPy: how long they live."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

_PER_THREAD = 2  # The handle that stands for another stream on each thread.


class _Library(NamedTuple):
    """A library on one device."""

    current_stream: Callable[[], Any]
    handle_attribute: str
    is_capturing: Callable[[], bool]
    synchronize: Callable[[], None]
    """Waits for every stream of the device, destroyed ones too."""

    def current_handle(self) -> int | None:
        return getattr(self.current_stream(), self.handle_attribute, None)


def _libraries_on(index: int) -> list[_Library]:
    found = []
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        found.append(
            _Library(
                lambda: torch.cuda.current_stream(index),
                "cuda_stream",
                torch.cuda.is_current_stream_capturing,
                lambda: torch.cuda.synchronize(index),
            )
        )
    if cupy := sys.modules.get("cupy"):
        found.append(
            _Library(
                lambda: cupy.cuda.get_current_stream(index),
                "ptr",
                lambda: cupy.cuda.get_current_stream(index).is_capturing(),
                lambda: cupy.cuda.Device(index).synchronize(),
            )
        )
    return found


def may_be_destroyed(stream: object, handle: int) -> bool:
    """Whether the driver's stream can be destroyed while this object of Python's lives."""
    if handle == 0:
        return False
    if hasattr(stream, "stream_id"):  # PyTorch numbers an external stream by its handle.
        return bool(stream.stream_id == handle)
    return any(kind.__name__ in ("int", "ExternalStream") for kind in type(stream).__mro__)


class LibraryStream:
    """A stream that was current in PyTorch or CuPy. This object keeps one of CuPy's own alive."""

    def __init__(self, library: _Library, handle: int) -> None:
        self._library, self._handle, self._stream = library, handle, library.current_stream()
        self._may_be_destroyed = may_be_destroyed(self._stream, handle)
        self.lasts = hasattr(self._stream, "stream_id") and not self._may_be_destroyed
        """As long as the process, as those of PyTorch's pool do."""

    def release(self, tensor: object, follow: Callable[[], None]) -> None:
        """Lets go of a tensor that the library has given back, perhaps with work still queued.

        `follow` makes Tenon's memory wait for that work, and needs the stream to be alive.
        """
        _given_back.append((self, tensor, follow))
        for _ in range(len(_given_back)):
            if _given_back and not (entry := _given_back.popleft())[0]._try_order_release(entry[2]):
                _given_back.append(entry)

    def _try_order_release(self, follow: Callable[[], None]) -> bool:
        if self._library.is_capturing():
            return False
        is_alive = not self._may_be_destroyed or self._library.current_handle() == self._handle
        if is_alive and self._handle != _PER_THREAD:
            follow()
        else:
            self._library.synchronize()
        return True


# Only during a capture does anything stay here.
_given_back: deque[tuple[LibraryStream, object, Callable[[], None]]] = deque()


def library_stream(index: int, handle: int) -> LibraryStream | None:
    """The current stream of PyTorch or CuPy on the device of this index, if it has this handle."""
    owners = [it for it in _libraries_on(index) if it.current_handle() == handle]
    return LibraryStream(owners[0], handle) if owners else None
