"""redirect_cuda(): the places where Python code names CUDA, patched to mean Tenon's devices."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.utils._device

from . import _platform, _ranges
from ._devices import DEVICE_TYPE, index_of

Patch = tuple[object, str, object]

_INHERITED = object()
_originals: list[Patch] = []
_known_to_torchscript: list[object] = []  # Kept, so that their ids are never reused.

# Besides the factories that PyTorch lists for its default device.
_FUNCTIONS = "empty_like zeros_like ones_like full_like rand_like randn_like randint_like normal"
_METHODS = "to new_empty new_empty_strided new_zeros new_ones new_full new_tensor"


def _translated(value: Any) -> Any:
    """The tenon device for a CUDA one, as a string if that is. Anything else stays as it is."""
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device(DEVICE_TYPE, value.index)
    if isinstance(value, str) and value.partition(":")[0] == "cuda":
        return DEVICE_TYPE + value.removeprefix("cuda")
    return value


def _translating(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return function(*map(_translated, args), **{k: _translated(v) for k, v in kwargs.items()})

    return wrapper


def _tensor_cuda(
    self: torch.Tensor, device: Any = None, non_blocking: bool = False, **options: Any
) -> torch.Tensor:
    index = index_of(_translated(device))
    return self.to(torch.device(DEVICE_TYPE, index), non_blocking=non_blocking, **options)


def _translating_class(original: type) -> type:
    """It makes instances of the original, and takes those for its own."""

    class Translating(type(original)):  # type: ignore[misc]
        __call__ = staticmethod(_translating(original))

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original)

    return Translating(original.__name__, (original,), {})


def _cuda_module_patches() -> Iterator[Patch]:
    for name in _platform.__all__:
        ours = getattr(_platform, name)
        if inspect.isclass(ours):
            ours = _translating_class(ours)
        elif inspect.isfunction(ours):
            ours = _translating(ours)
        for module in (torch.cuda, torch.cuda.random, torch.cuda.memory):
            if hasattr(module, name) and not inspect.ismodule(ours):
                yield module, name, ours
    for name in _ranges.__all__:
        yield torch.cuda.nvtx, name, getattr(_ranges, name)
    yield torch.cuda, "_lazy_init", _platform.init


def _autocast_patches() -> Iterator[Patch]:
    start_autocast = torch.autocast.__init__
    start_scaler = _translating(torch.amp.GradScaler.__init__)
    is_enabled = _translating(torch.is_autocast_enabled)
    dtype_of = torch.get_autocast_dtype

    def autocast(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        # A script for CUDA counts on CUDA's default, and may scale its loss for it.
        if device_type == "cuda" and dtype is None and not is_enabled(DEVICE_TYPE):
            dtype = dtype_of("cuda")
        start_autocast(self, _translated(device_type), dtype, *args, **kwargs)

    def scaler(self: Any, device: str = "cuda", *args: Any, **kwargs: Any) -> None:
        start_scaler(self, device, *args, **kwargs)

    yield torch.autocast, "__init__", autocast
    yield torch.amp.GradScaler, "__init__", scaler
    yield torch, "is_autocast_enabled", lambda device_type="cuda": is_enabled(device_type)
    yield torch, "get_autocast_dtype", _translating(dtype_of)
    yield torch, "get_autocast_gpu_dtype", lambda: dtype_of(DEVICE_TYPE)


def _patches() -> Iterator[Patch]:
    yield from _cuda_module_patches()
    yield from _autocast_patches()
    factories = set(map(id, torch.utils._device._device_constructors()))
    taking_devices = [
        *((torch, name) for name, value in vars(torch).items() if id(value) in factories),
        *((torch, name) for name in _FUNCTIONS.split()),
        *((torch.Tensor, name) for name in _METHODS.split()),
        (torch.utils._device.DeviceContext, "__init__"),
        (torch.serialization, "default_restore_location"),
    ]
    for owner, name in taking_devices:
        yield owner, name, _translating(getattr(owner, name))
    yield torch, "Generator", _translating_class(torch.Generator)
    yield torch.Tensor, "cuda", _tensor_cuda
    yield torch.Tensor, "is_cuda", property(lambda self: self.device.type in ("cuda", DEVICE_TYPE))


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
    builtins = torch.jit._builtins._get_builtin_table() if hasattr(torch.jit, "script") else {}
    for owner, name, replacement in list(_patches()):
        original = vars(owner).get(name, _INHERITED)
        _originals.append((owner, name, original))
        setattr(owner, name, replacement)
        # TorchScript knows PyTorch's functions by their ids, and could not compile a wrapper.
        if id(original) in builtins:
            builtins[id(replacement)] = builtins[id(original)]
            _known_to_torchscript.append(replacement)
    return Redirection(applied=True)


def undo() -> None:
    while _originals:
        owner, name, original = _originals.pop()
        if original is _INHERITED:
            delattr(owner, name)
        else:
            setattr(owner, name, original)
