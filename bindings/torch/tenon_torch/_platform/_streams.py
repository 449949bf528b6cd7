"""Streams and events."""

from typing import Any, Self

import torch
from torch import accelerator

from .._devices import DEVICE_TYPE, DeviceLike, bridge, index_of
from ._current import current_device, set_device

_high_priority: set[int] = set()  # The ids of such streams.


class Event(torch.Event):  # type: ignore[misc]
    def __new__(
        cls,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> Self:
        if interprocess or external:
            raise NotImplementedError(
                "a tenon event cannot be shared with another process, or lead out of a graph"
            )
        made: Self = super().__new__(
            cls, DEVICE_TYPE, enable_timing=enable_timing, blocking=blocking
        )
        return made

    def elapsed_time(self, end_event: torch.Event) -> float:
        """In milliseconds."""
        if not isinstance(end_event, torch.Event) or end_event.device.type != DEVICE_TYPE:
            raise TypeError(f"end_event: expected a tenon event, given {end_event!r}")
        return float(bridge.elapsed_time(self.event_id, end_event.event_id))


class Stream(torch.Stream):  # type: ignore[misc]
    def __new__(cls, device: DeviceLike = None, priority: int = 0, **identity: int) -> Self:
        new = identity or {
            "device": torch.device(DEVICE_TYPE, index_of(device)),
            "priority": priority,
        }
        made: Self = super().__new__(cls, **new)
        if priority < 0:
            _high_priority.add(made.stream_id)
        return made

    @property
    def priority(self) -> int:
        return -1 if self.stream_id in _high_priority else 0

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1

    @property
    def cuda_stream(self) -> int:
        """The driver's handle, such as a CUstream. Where there is none, it is the stream's id."""
        try:
            return int(self.native_handle)
        except RuntimeError:
            return int(self.stream_id)

    # PyTorch's own take no subclass of torch.Event.
    def record_event(self, event: torch.Event | None = None) -> torch.Event:
        event = Event() if event is None else event
        event.record(self)
        return event

    def wait_event(self, event: torch.Event) -> None:
        event.wait(self)


def _with_id(stream_id: int, like: torch.Stream) -> Stream:
    return Stream(stream_id=stream_id, device_index=like.device_index, device_type=like.device_type)


def current_stream(device: DeviceLike = None) -> Stream:
    now = accelerator.current_stream(index_of(device))
    return _with_id(now.stream_id, now)


def default_stream(device: DeviceLike = None) -> Stream:
    return _with_id(0, accelerator.current_stream(index_of(device)))


def set_stream(stream: torch.Stream | None) -> None:
    """Its device becomes the current one too."""
    if stream is not None:
        accelerator.set_stream(stream)


class StreamContext:
    """Makes a stream and its device the current ones, in a `with` block. None does nothing."""

    def __init__(self, stream: torch.Stream | None) -> None:
        self.stream = stream
        self._previous: list[tuple[int, torch.Stream]] = []

    def __enter__(self) -> None:
        if self.stream is not None:
            self._previous.append((current_device(), current_stream(self.stream.device)))
            set_stream(self.stream)

    def __exit__(self, *exception: Any) -> None:
        if self.stream is not None:
            index, previous = self._previous.pop()
            set_stream(previous)
            set_device(index)


def stream(stream: torch.Stream | None) -> StreamContext:
    return StreamContext(stream)
