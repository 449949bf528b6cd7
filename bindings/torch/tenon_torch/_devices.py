"""Which Tenon device each of tenon:0, tenon:1 and so on is."""

import os
from typing import TypeAlias

import torch

import tenon

DEVICE_TYPE = "tenon"
DEVICES: list[tenon.Device] = []

_adders: set[int] = set()  # The processes that have added one.

DeviceLike: TypeAlias = "torch.device | str | int | None"

# The operators of csrc/bridge.cpp.
bridge = torch.ops.tenon_bridge


def add(device: tenon.Device) -> int:
    """The index of a device, which gets the next one if it has none."""
    index: int = bridge.add_device(device.handle)
    if index == len(DEVICES):
        DEVICES.append(device)
        tenon._core.add_pytorch_device(device)  # For tenon.ops and fusions on its tensors.
        _adders.add(os.getpid())
    return index


def are_inherited() -> bool:
    """Whether this is a forked child that has only its parent's devices, which it cannot use."""
    return os.getpid() not in _adders


def index_of(device: DeviceLike) -> int:
    """None, or a device with no index, is the current one."""
    if device is None or isinstance(device, int):
        index = device
    else:
        parsed = torch.device(device)
        if parsed.type != DEVICE_TYPE:
            raise ValueError(f"expected a tenon device, given {parsed}")
        index = parsed.index
    if index is None:
        return int(torch.accelerator.current_device_index())
    if not 0 <= index < len(DEVICES):
        raise ValueError(f"there is no device tenon:{index}: the last is tenon:{len(DEVICES) - 1}")
    return index
