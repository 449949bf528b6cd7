"""redirect_cuda(): the places where Python code names CUDA, patched to mean Tenon's devices."""

import functools
import inspect
from collections.abc import Iterator
from typing import Any

import torch
import torch.utils._device

from . import _platform, _ranges
from ._devices import DEVICE_TYPE, index_of
from ._patching import replace
from ._translation import Overridable, translated, translating, translating_class

Patch = tuple[object, str, object]

_INHERITED = object()
_originals: list[Patch] = []

# Besides the factories that PyTorch lists for its default device.
_FUNCTIONS = "empty_like zeros_like ones_like full_like rand_like randn_like randint_like normal"
_METHODS = "to new_empty new_empty_strided new_zeros new_ones new_full new_tensor"
_TENSOR_TYPES = "BFloat16 Bool Byte Char Double Float Half Int Long Short"


def _tensor_cuda(
    self: torch.Tensor, device: Any = None, non_blocking: bool = False, **options: Any
) -> torch.Tensor:
    index = index_of(translated(device))
    return self.to(torch.device(DEVICE_TYPE, index), non_blocking=non_blocking, **options)


def _cuda_module_patches() -> Iterator[Patch]:
    for name in _platform.__all__:
        ours = getattr(_platform, name)
        if inspect.isclass(ours):
            ours = translating_class(ours, "torch.cuda")
        elif inspect.isfunction(ours):
            ours = translating(ours)
        for module in (torch.cuda, torch.cuda.memory, torch.cuda.random, torch.cuda.streams):
            if hasattr(module, name) and not inspect.ismodule(ours):
                yield module, name, ours
    for name in _ranges.__all__:
        yield torch.cuda.nvtx, name, getattr(_ranges, name)
    yield torch.cuda, "_lazy_init", _platform.init
    yield torch.cuda, "ipc_collect", lambda: None  # No memory is shared with another process.


def _autocast_patches() -> Iterator[Patch]:
    start_autocast = torch.autocast.__init__
    start_scaler = translating(torch.amp.GradScaler.__init__)
    is_enabled = translating(torch.is_autocast_enabled)
    set_enabled = translating(torch.set_autocast_enabled)
    dtype_of = torch.get_autocast_dtype
    set_dtype = translating(torch.set_autocast_dtype)
    cast = torch.amp.autocast_mode._cast

    def autocast(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        # A script for CUDA counts on CUDA's default, and may scale its loss for it.
        if device_type == "cuda" and dtype is None and not is_enabled(DEVICE_TYPE):
            dtype = dtype_of("cuda")
        start_autocast(self, translated(device_type), dtype, *args, **kwargs)

    def scaler(self: Any, device: str = "cuda", *args: Any, **kwargs: Any) -> None:
        start_scaler(self, device, *args, **kwargs)

    def enable(*args: Any) -> None:
        set_enabled(*(("cuda", *args) if len(args) == 1 else args))

    def cast_for_custom_fwd(value: Any, device_type: str, dtype: torch.dtype) -> Any:
        return cast(value, translated(device_type), dtype)

    yield torch.autocast, "__init__", autocast
    yield torch.amp.GradScaler, "__init__", scaler
    yield torch, "is_autocast_enabled", lambda device_type="cuda": is_enabled(device_type)
    yield torch, "get_autocast_dtype", translating(dtype_of)
    yield torch, "get_autocast_gpu_dtype", lambda: dtype_of(DEVICE_TYPE)
    yield torch, "set_autocast_enabled", enable
    yield torch, "set_autocast_dtype", set_dtype
    yield torch, "set_autocast_gpu_dtype", lambda dtype: set_dtype("cuda", dtype)
    yield torch.amp.autocast_mode, "_cast", cast_for_custom_fwd


def _tensor_patches() -> Iterator[Patch]:
    factories = set(map(id, torch.utils._device._device_constructors()))
    taking_devices = [
        (module, name)
        for module in (torch, torch.fft)
        for name, value in vars(module).items()
        if id(value) in factories
    ]
    taking_devices += [(torch, name) for name in _FUNCTIONS.split()]
    taking_devices += [(torch.Tensor, name) for name in _METHODS.split()]
    for owner, name in taking_devices:
        yield owner, name, Overridable(owner, name, translating(getattr(owner, name)))
    yield torch.Tensor, "cuda", Overridable(torch.Tensor, "cuda", _tensor_cuda)
    yield torch.Tensor, "is_cuda", property(lambda self: self.device.type in ("cuda", DEVICE_TYPE))


class _TensorType(type):
    """The class of torch.cuda.FloatTensor and the like."""

    dtype: torch.dtype

    def __call__(cls, *args: Any, device: Any = None) -> torch.Tensor:
        return _tensor_cuda(getattr(torch, cls.__name__)(*args), device)

    def __instancecheck__(cls, instance: object) -> bool:
        return (
            isinstance(instance, torch.Tensor) and instance.is_cuda and instance.dtype == cls.dtype
        )


def _tensor_type_patches() -> Iterator[Patch]:
    theirs, ours = "torch.cuda.", f"torch.{DEVICE_TYPE}."
    original = torch.Tensor.type

    def tensor_type(self: torch.Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        if isinstance(dtype, _TensorType):
            dtype = ours + dtype.__name__
        elif isinstance(dtype, str):
            dtype = dtype.replace(theirs, ours)
        result = original(self, dtype, *args, **kwargs)
        return result.replace(ours, theirs) if isinstance(result, str) else result

    yield torch.Tensor, "type", Overridable(torch.Tensor, "type", tensor_type)
    for name in (f"{kind}Tensor" for kind in _TENSOR_TYPES.split()):
        members = {"dtype": getattr(torch, name).dtype, "__module__": "torch.cuda"}
        yield torch.cuda, name, _TensorType(name, (), members)


def _loading_patches() -> Iterator[Patch]:
    restorer = torch.serialization._get_restore_location

    def restore_location(map_location: Any) -> Any:
        if isinstance(map_location, dict):  # The file may be from either kind of device.
            map_location = {translated(k): v for k, v in map_location.items()} | map_location
        return restorer(map_location)

    yield torch.serialization, "_get_restore_location", restore_location


def _distributed_patches() -> Iterator[Patch]:
    """Gloo stands in for NCCL."""

    def over_gloo(function: Any) -> Any:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            call = signature.bind(*args, **kwargs)
            if "nccl" in str(call.arguments.get("backend")).lower():
                call.arguments["backend"] = "gloo"
                call.arguments.pop("pg_options", None)
            call.arguments.pop("device_id", None)  # It only makes NCCL connect early.
            return function(*call.args, **call.kwargs)

        return wrapper

    if torch.distributed.is_available():
        for name in ("init_process_group", "new_group"):
            yield torch.distributed, name, over_gloo(getattr(torch.distributed, name))


def _patches() -> Iterator[Patch]:
    yield from _cuda_module_patches()
    yield from _autocast_patches()
    yield from _tensor_patches()
    yield from _tensor_type_patches()
    yield from _loading_patches()
    yield from _distributed_patches()
    for owner, name in (
        (torch.utils._device.DeviceContext, "__init__"),
        (torch.autograd.profiler.profile, "__init__"),
        (torch.serialization, "default_restore_location"),
        (torch.storage._StorageBase, "to"),
    ):
        yield owner, name, translating(getattr(owner, name))
    yield torch, "Generator", translating_class(torch.Generator, "torch")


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
    if _originals:
        return Redirection(applied=False)
    for owner, name, replacement in list(_patches()):
        _originals.append((owner, name, vars(owner).get(name, _INHERITED)))
        replace(owner, name, replacement)
    return Redirection(applied=True)


def undo() -> None:
    while _originals:
        owner, name, original = _originals.pop()
        if original is _INHERITED:
            delattr(owner, name)
        else:
            setattr(owner, name, original)
