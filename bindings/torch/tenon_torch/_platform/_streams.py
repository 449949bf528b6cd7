"""Streams and events."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import torch
from torch import accelerator

from .._devices import DEVICE_TYPE, DeviceLike, index_of
from ._current import device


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
