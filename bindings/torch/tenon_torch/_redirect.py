"""redirect_cuda(): makes the name "cuda" mean Tenon's devices.

Tensors get there in PyTorch's dispatcher (csrc/redirect.cpp), and autocast by its four accessors
(_autocast.py). What is left is here: torch.cuda itself, and the few places that read a device's
type before any operator does.
"""

import functools
import inspect
import warnings
from typing import Any

import torch

from . import _platform, _ranges, _tracers
from ._devices import (
    DEVICE_TYPE,
    Cuda,
    bridge,
    follow_visible_devices,
    index_of,
    translated,
)
from ._patching import Patches
from ._platform._absent import REASONS
from ._platform._current import exchange_device
from ._platform._tensor_types import TensorType
from ._translation import Overridable, translating, translating_class

_patches = Patches()
_default_type = Patches()  # While the default tensor type is one of ours.


def _redirect_the_module() -> None:
    cuda = torch.cuda
    for name in _platform.__all__:
        ours, theirs = getattr(_platform, name), getattr(cuda, name, None)
        if inspect.isfunction(theirs):
            _patches.forward(theirs, ours)
        elif not inspect.ismodule(ours):
            for module in (cuda, cuda.graphs, cuda.streams):
                if name in vars(module):
                    _patches.set(module, name, ours)
    for name, reason in REASONS.items():
        _refuse(name, reason)
    for name in ("range_push", "range_pop", "mark"):
        _patches.forward(getattr(cuda.nvtx, name), getattr(_ranges, name))
    for name in ("start", "stop"):  # They only tell Nsight when to listen.
        _patches.forward(getattr(cuda.profiler, name), lambda: None)

    # PyTorch's own code goes through these.
    _patches.forward(cuda._lazy_init, _platform._lazy_init)
    _patches.wrap(cuda._get_device_index, _reading_tenon_as_cuda)
    _patches.set(cuda, "_exchange_device", exchange_device)
    _patches.set(cuda, "_maybe_exchange_device", lambda index: exchange_device(index))
    _patches.wrap(torch.accelerator._utils._get_device_index, translating)
    for name in ("Generator", "Event"):
        _patches.set(torch, name, translating_class(getattr(torch, name), "torch"))


def _refuse(name: str, reason: str) -> None:
    def refuse(*args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"torch.cuda.{name} does not work on Tenon: {reason}")

    theirs = getattr(torch.cuda, name, None)
    if inspect.isfunction(theirs):
        _patches.forward(theirs, refuse)
    elif inspect.isclass(theirs) and not issubclass(theirs, (Exception, torch.TypedStorage)):
        _patches.set(theirs, "__new__", refuse)


def _reading_tenon_as_cuda(original: Any) -> Any:
    def device_index(device: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(device, (str, torch.device)) and torch.device(device).type == DEVICE_TYPE:
            device = torch.device("cuda", torch.device(device).index)
        return original(getattr(device, "idx", device), *args, **kwargs)

    return device_index


def _redirect_tensors() -> None:
    def cuda(self: torch.Tensor, device: Any = None, non_blocking: bool = False, **how: Any) -> Any:
        """PyTorch's would refuse an index, as that names the accelerator's device."""
        target = torch.device(DEVICE_TYPE, index_of(device))
        return self.to(target, non_blocking=non_blocking, **how)

    theirs, ours = "torch.cuda.", f"torch.{DEVICE_TYPE}."
    original_type = torch.Tensor.type

    def tensor_type(self: torch.Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        dtype = dtype.replace(theirs, ours) if isinstance(dtype, str) else dtype
        result = original_type(self, dtype, *args, **kwargs)
        return result.replace(ours, theirs) if isinstance(result, str) else result

    _patches.set(torch.Tensor, "cuda", Overridable(torch.Tensor, "cuda", cuda))
    _patches.set(torch.Tensor, "type", Overridable(torch.Tensor, "type", tensor_type))
    is_cuda = property(lambda self: self.device.type in (DEVICE_TYPE, "cuda"))
    for owner in (torch.Tensor, torch.storage._StorageBase, torch.TypedStorage):
        _patches.set(owner, "is_cuda", is_cuda)
    _patches.set(torch.storage._StorageBase, "to", translating(torch.storage._StorageBase.to))
    _patches.set(torch.UntypedStorage, "__new__", translating(torch.UntypedStorage.__new__))
    _patches.wrap(torch.set_default_tensor_type, _with_our_tensor_types)


def _with_our_tensor_types(original: Any) -> Any:
    """One of ours sets the default dtype and device, and where torch.Tensor() makes its result."""

    def new(cls: type, *args: Any, **kwargs: Any) -> Any:
        made = torch._C.TensorBase.__new__(cls, *args, **kwargs)
        is_new = cls is torch.Tensor and not kwargs and not any(map(torch.is_tensor, args))
        return made.to(DEVICE_TYPE) if is_new else made

    def set_default_tensor_type(kind: Any) -> None:
        kind = torch._utils._import_dotted_name(kind) if isinstance(kind, str) else kind
        is_ours = isinstance(kind, TensorType)
        original(getattr(torch, kind.__qualname__) if is_ours else kind)
        _forget_default_type()
        if is_ours:
            torch.set_default_device(DEVICE_TYPE)
            _default_type.set(torch.Tensor, "__new__", new)

    return set_default_tensor_type


def _forget_default_type() -> None:
    if _default_type.originals:
        _default_type.undo()
        torch.set_default_device(None)


def _redirect_amp() -> None:
    start_scaler = torch.amp.GradScaler.__init__

    @functools.wraps(start_scaler)
    def scaler(self: Any, device: str = "cuda", *args: Any, **kwargs: Any) -> None:
        start_scaler(self, translated(device), *args, **kwargs)

    def casting(cast: Any) -> Any:
        return lambda value, device_type, dtype: cast(value, translated(device_type), dtype)

    _patches.set(torch.amp.GradScaler, "__init__", scaler)
    _patches.wrap(torch.amp.autocast_mode._cast, casting)
    _patches.set(torch, "get_autocast_gpu_dtype", lambda: torch.get_autocast_dtype("cuda"))
    _patches.set(torch, "set_autocast_gpu_dtype", lambda to: torch.set_autocast_dtype("cuda", to))


def _redirect_loading() -> None:
    def from_either(restorer: Any) -> Any:
        def restore_location(map_location: Any) -> Any:
            if isinstance(map_location, dict):  # The file may be from either kind of device.
                map_location = {translated(k): v for k, v in map_location.items()} | map_location
            return restorer(map_location)

        return restore_location

    _patches.wrap(torch.serialization._get_restore_location, from_either)
    _patches.wrap(torch.serialization.default_restore_location, translating)


def _redirect_distributed() -> None:
    """Gloo stands in for NCCL."""

    def over_gloo(function: Any) -> Any:
        signature = inspect.signature(function)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            call = signature.bind(*args, **kwargs)
            if "nccl" in str(call.arguments.get("backend")).lower():
                call.arguments["backend"] = "gloo"
                call.arguments.pop("pg_options", None)
            call.arguments.pop("device_id", None)  # It only makes NCCL connect early.
            return function(*call.args, **call.kwargs)

        return wrapper

    if torch.distributed.is_available():
        _patches.wrap(torch.distributed.init_process_group, over_gloo)
        _patches.wrap(torch.distributed.new_group, over_gloo)


class Redirection:
    """What redirect_cuda() gives. Leaving a `with` block undoes what that call did."""

    def __init__(self, applied: bool) -> None:
        self._applied = applied

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        if self._applied:
            undo()


def apply() -> Redirection:
    if Cuda.is_redirected:
        return Redirection(applied=False)
    _redirect_the_module()
    _redirect_tensors()
    _redirect_amp()
    _redirect_loading()
    _redirect_distributed()
    if not _switch(True):
        warnings.warn("CUDA_VISIBLE_DEVICES is ignored, as a device is in use.", stacklevel=3)
    return Redirection(applied=True)


def undo() -> None:
    if Cuda.is_redirected:
        _forget_default_type()
        _patches.undo()
        _switch(False)


def _switch(on: bool) -> bool:
    """False if it is too late to change which devices are visible."""
    bridge.redirect_cuda(on)
    Cuda.is_redirected = on
    _tracers.forget()
    return follow_visible_devices()
