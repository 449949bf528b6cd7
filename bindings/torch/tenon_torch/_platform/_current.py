"""Which devices there are, and which is the current one."""

import torch
from torch import accelerator

from .._devices import (
    DEVICE_TYPE,
    DEVICES,
    DeviceLike,
    are_inherited,
    follow_visible_devices,
    index_of,
)


def is_available() -> bool:
    return not are_inherited() and device_count() > 0


def is_initialized() -> bool:
    return True


def init() -> None:
    """Opens the current device, which its first use would do."""
    torch.empty(0, device=DEVICE_TYPE)


def device_count() -> int:
    follow_visible_devices()
    return len(DEVICES)


def current_device() -> int:
    return index_of(None)


def _index_or_negative(device: DeviceLike) -> int:
    index = getattr(device, "idx", device)
    return index if isinstance(index, int) and index < 0 else index_of(device)


def set_device(device: DeviceLike) -> None:
    """A negative index does nothing."""
    if (index := _index_or_negative(device)) >= 0:
        accelerator.set_device_index(index)


def exchange_device(index: int) -> int:
    """Gives the index that was current. A negative one does nothing, and gives -1."""
    previous = current_device() if index >= 0 else -1
    set_device(index)
    return previous


class device:
    """Makes a device the current one, in a `with` block."""

    def __init__(self, device: DeviceLike) -> None:
        self.idx = _index_or_negative(device)
        self.prev_idx = -1

    def __enter__(self) -> None:
        self.prev_idx = exchange_device(self.idx)

    def __exit__(self, *exception: object) -> None:
        set_device(self.prev_idx)


class device_of(device):
    """The same for the device of a tensor or a storage, if that is one of Tenon's."""

    def __init__(self, obj: torch.Tensor) -> None:
        super().__init__(obj.device if obj.device.type == DEVICE_TYPE else -1)


def synchronize(device: DeviceLike = None) -> None:
    """A forked child has queued nothing, and the profiler calls this for work on the CPU too."""
    if not are_inherited():
        accelerator.synchronize(index_of(device))
