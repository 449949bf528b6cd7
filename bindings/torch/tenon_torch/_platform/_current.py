"""Which devices there are, and which is the current one."""

import torch
from torch import accelerator

from .._devices import DEVICE_TYPE, DEVICES, DeviceLike, are_inherited, index_of


def is_available() -> bool:
    return not are_inherited()


def is_initialized() -> bool:
    return True


def init() -> None:
    """Opens the current device, which its first use would do."""
    torch.empty(0, device=DEVICE_TYPE)


def device_count() -> int:
    return len(DEVICES)


def current_device() -> int:
    return index_of(None)


def set_device(device: DeviceLike) -> None:
    """A negative index does nothing."""
    if not (isinstance(device, int) and device < 0):
        accelerator.set_device_index(index_of(device))


class device:
    """Makes a device the current one, in a `with` block."""

    def __init__(self, device: DeviceLike) -> None:
        self._wanted = device

    def __enter__(self) -> None:
        self._previous = current_device()
        set_device(self._wanted)

    def __exit__(self, *exception: object) -> None:
        set_device(self._previous)


def device_of(tensor: torch.Tensor) -> device:
    return device(tensor.device if tensor.device.type == DEVICE_TYPE else -1)


def synchronize(device: DeviceLike = None) -> None:
    """A forked child has queued nothing, and the profiler calls this for work on the CPU too."""
    if not are_inherited():
        accelerator.synchronize(index_of(device))
