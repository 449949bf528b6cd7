"""Which Tenon device each of tenon:0, tenon:1 and so on is, and what else names it."""

import os
from typing import Any, TypeAlias

import torch

import tenon

DEVICE_TYPE = "tenon"
DEVICES: list[tenon.Device] = []

_adders: set[int] = set()  # The processes that have added one.
_added: dict[tenon.Device, bool] = {}  # Whether each one's driver has hidden devices already.
_VISIBLE = "CUDA_VISIBLE_DEVICES"

DeviceLike: TypeAlias = "torch.device | str | int | None"

# The operators of csrc/bridge.cpp.
bridge = torch.ops.tenon_bridge


class Cuda:
    is_redirected = False
    visible: str | None = None  # The value of CUDA_VISIBLE_DEVICES that was last followed.


def add(device: tenon.Device) -> int:
    """The index of a device, which gets the next one if it has none."""
    follow_visible_devices()
    index: int = bridge.add_device(device.handle)
    if index == len(DEVICES):
        _number([*DEVICES, device])
        _adders.add(os.getpid())
        driver_follows = device.plugin in ("cuda", "hip") or device.name.startswith("NVIDIA")
        _added.setdefault(device, driver_follows and _VISIBLE in os.environ)
    return index


def _number(devices: list[tenon.Device]) -> None:
    DEVICES[:] = devices
    tenon._core.set_pytorch_devices(devices)  # For tenon.ops and fusions on their tensors.


def are_inherited() -> bool:
    """Whether this is a forked child that has only its parent's devices, which it cannot use."""
    return os.getpid() not in _adders


def follow_visible_devices() -> bool:
    """Under redirect_cuda(), keeps the devices that CUDA_VISIBLE_DEVICES picks, in its order.

    As on CUDA, a program may set that until it first uses a device. False if it is too late.
    """
    value = os.environ.get(_VISIBLE) if Cuda.is_redirected else None
    if value == Cuda.visible:
        return True
    Cuda.visible = value
    chosen = list(_added) if value is None else _visible_devices()
    if chosen != DEVICES and not bridge.renumber([device.handle for device in chosen]):
        return False
    _number(chosen)
    return True


def _visible_devices() -> list[tenon.Device]:
    known, chosen = list(_added), []
    entries = torch.cuda._parse_visible_devices()
    if any(_added.values()) or any(isinstance(entry, str) for entry in entries):  # A GPU's UUID.
        return known
    for entry in entries:
        if entry >= len(known):
            break
        chosen.append(known[entry])
    return chosen


def translated(value: Any) -> Any:
    """Under redirect_cuda(), the tenon device for a CUDA one, as a string if that is one."""
    if Cuda.is_redirected:
        if isinstance(value, torch.device) and value.type == "cuda":
            return torch.device(DEVICE_TYPE, value.index)
        if isinstance(value, str) and value.partition(":")[0] == "cuda":
            return DEVICE_TYPE + value.removeprefix("cuda")
    return value


def index_of(device: DeviceLike) -> int:
    """None, or a device with no index, is the current one."""
    follow_visible_devices()
    index = getattr(device, "idx", device)  # That of torch.cuda.device(), or of ours.
    if index is not None and not isinstance(index, int):
        parsed = torch.device(translated(device))
        if parsed.type != DEVICE_TYPE:
            raise ValueError(f"expected a tenon device, given {parsed}")
        index = parsed.index
    if not DEVICES:
        raise RuntimeError(f"there is no tenon device: {_VISIBLE} hides them all")
    if index is None:
        return int(torch.accelerator.current_device_index())
    if not 0 <= index < len(DEVICES):
        raise ValueError(f"there is no device tenon:{index}: the last is tenon:{len(DEVICES) - 1}")
    return int(index)
