"""DLPack. PyTorch labels our tensors as of an unknown device, and they leave as what they are."""

import ctypes
import functools
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import DLDeviceType

import tenon

from . import _platform
from ._devices import DEVICE_TYPE, DEVICES, Cuda
from ._patching import Patches, replace

_CPU = (DLDeviceType.kDLCPU, 0)
_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}  # In the struct that each holds.


def _python_api(name: str, result: Any, *more: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, ctypes.py_object, *more)((name, ctypes.pythonapi))


_is_valid = _python_api("PyCapsule_IsValid", ctypes.c_int, ctypes.c_char_p)
_get_pointer = _python_api("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.c_char_p)
_get_context = _python_api("PyCapsule_GetContext", ctypes.c_void_p)
_set_context = _python_api("PyCapsule_SetContext", ctypes.c_int, ctypes.c_void_p)


def _device_in(capsule: object) -> Any:
    """The type and index, which may be written. None for anything but an unused capsule."""
    for name, offset in _DEVICE_OFFSETS.items():
        if _is_valid(capsule, name):
            return (ctypes.c_int32 * 2).from_address(_get_pointer(capsule, name) + offset)
    return None


@functools.cache
def _shared_as(device: tenon.Device) -> tuple[int, int] | None:
    try:
        return tenon.empty(0, device=device).__dlpack_device__()
    except BufferError:
        return None


def _label(index: int) -> tuple[int, int]:
    return _shared_as(DEVICES[index]) or (DLDeviceType.kDLExtDev, index)


def _is_ours(value: object) -> bool:
    return isinstance(value, Tensor) and value.device.type == DEVICE_TYPE


def _labelled(capsule: Any, index: int) -> Any:
    """Its context says which device it came from, for when it comes back."""
    _device_in(capsule)[:] = _label(index)
    _set_context(capsule, DEVICES[index].handle)
    return capsule


def _to_dlpack(original: Any) -> Any:
    def to_dlpack(tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        if args or kwargs or not _is_ours(tensor):
            return original(tensor, *args, **kwargs)
        if not _platform.is_current_stream_capturing():
            _platform.current_stream(tensor.device).synchronize()  # No consumer's stream is named.
        return _labelled(original(tensor), tensor.device.index)

    return to_dlpack


def _exporting(original: Any) -> Any:
    def export(
        self: Tensor, *, stream: Any = None, dl_device: Any = None, copy: Any = None, **version: Any
    ) -> Any:
        if not _is_ours(self) or torch.overrides.has_torch_function_unary(self):
            return original(self, stream=stream, dl_device=dl_device, copy=copy, **version)
        index = self.device.index
        if dl_device is not None and tuple(dl_device) != _label(index):
            if tuple(dl_device) != _CPU or copy is False:
                raise BufferError(f"{self.device} cannot share its memory with device {dl_device}")
            return original(self.cpu(), **version)
        capsule = _labelled(original(self.clone() if copy else self, **version), index)
        if _shared_as(DEVICES[index]) is None:
            return capsule  # Only PyTorch can take it.
        # Tenon's own tensors know how to order a consumer's stream after the default one.
        ours = _platform.current_stream(index)
        if stream != -1 and ours.stream_id != 0 and not _platform.is_current_stream_capturing():
            _platform.default_stream(index).wait_stream(ours)
        with tenon.default_stream(DEVICES[index]):
            return tenon.from_dlpack(capsule).__dlpack__(stream=stream, **version)

    return export


def _naming_the_device(original: Any) -> Any:
    return lambda self: _label(self.device.index) if _is_ours(self) else original(self)


def _from_capsule(original: Any) -> Any:
    def from_capsule(capsule: object) -> Any:
        """What to_dlpack() gave comes back as ours. So does a GPU's array under redirect_cuda()."""
        if (device := _device_in(capsule)) is not None:
            is_redirected = Cuda.is_redirected and tuple(device) != _CPU
            for index, each in enumerate(DEVICES):
                is_there = is_redirected and tuple(device) == _label(index)
                if is_there or _get_context(capsule) == each.handle:
                    device[:] = DLDeviceType.kDLExtDev, index
                    break
        return original(capsule)

    return from_capsule


def _importing(original: Any) -> Any:
    def from_dlpack(ext_tensor: Any, *, device: Any = None, copy: bool | None = None) -> Any:
        if not _is_ours(ext_tensor) or ext_tensor.requires_grad:
            return original(ext_tensor, device=device, copy=copy)
        shared = ext_tensor.detach()
        moved = shared.to(device or shared.device, copy=bool(copy))
        if copy is False and moved is not shared:
            raise BufferError(f"{shared.device} cannot share its memory with {device}")
        return moved

    return from_dlpack


def install() -> None:
    patches = Patches()
    patches.wrap(Tensor.__dlpack__, _exporting)
    patches.wrap(Tensor.__dlpack_device__, _naming_the_device)
    patches.wrap(torch.from_dlpack, _importing)
    replace(torch._C, "_from_dlpack", _from_capsule(torch._C._from_dlpack))
    to_dlpack = _to_dlpack(torch.to_dlpack)
    for owner in (torch, torch.utils.dlpack):
        replace(owner, "to_dlpack", to_dlpack)
