"""Every Tenon device as a PyTorch device. docs/pytorch.md is the manual.

import torch, tenon.torch

tenon.torch.register()
x = torch.ones(3, device=tenon.torch.device("opencl:0"))
"""

import importlib
import importlib.util
import threading
from collections import Counter
from collections.abc import Iterable
from types import ModuleType

import torch

import tenon

from . import (
    _autocast,
    _autograd,
    _build,
    _checkpoints,
    _compositions,
    _data_parallel,
    _devices,
    _distributed,
    _dlpack,
    _inductor,
    _libraries,
    _optimizers,
    _platform,
    _profiling,
    _redirect,
    _report,
    _sparse,
    _tracers,
    _workarounds,
)
from ._devices import DEVICE_TYPE, bridge

__all__ = [
    "device",
    "device_id",
    "device_type",
    "fallbacks",
    "is_registered",
    "platform",
    "redirect_cuda",
    "register",
    "reset_fallbacks",
    "restore_cuda",
]

_lock = threading.RLock()
_registered = False
_counted_before: Counter[str] = Counter()


def register(devices: Iterable[str] | None = None) -> None:
    """Takes PyTorch's one slot for an out-of-tree device, under the name "tenon".

    `devices` are ids such as "cuda:0", and become tenon:0, tenon:1 and so on. By default they are
    Tenon's default device and the others of its plugin. Calling this again only adds devices.
    """
    global _registered
    if isinstance(devices, str):
        raise TypeError(f"devices: expected a list of ids, such as [{devices!r}], given a string")
    with _lock:
        if _registered:
            for name in devices or ():
                _devices.add(tenon.device(name))
            return
        holder = torch._C._get_privateuse1_backend_name()
        if holder != "privateuseone":
            raise RuntimeError(f"PyTorch has one slot for an out-of-tree device: {holder!r} has it")
        tenon.init()
        if devices is None:
            first = tenon.device()
            chosen = [first, *(each for each in tenon.devices() if each.plugin == first.plugin)]
        else:
            chosen = [tenon.device(name) for name in devices]
        if not chosen:
            raise ValueError("devices: expected at least one id, given none")
        settings = tenon.report(open_devices=False)["settings"]
        _build.load_bridge(settings["cache_dir"])
        for each in chosen:
            _devices.add(each)
        _install(settings["fallback"])
        _registered = True
        _report.install()
        _libraries.install()
        _apply_plugin_patches()


def _install(fallback: str) -> None:
    torch.utils.rename_privateuse1_backend(DEVICE_TYPE)
    policies = _autocast.policies()
    bridge.install(
        fallback,
        _compositions.define_all(),
        list(policies),
        list(policies.values()),
    )
    torch._register_device_module(DEVICE_TYPE, _platform)
    torch.get_device_module.cache_clear()
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    _autocast.set_default_dtype(_platform.get_amp_supported_dtype()[0])
    _platform.manual_seed_all(torch.initial_seed())  # So torch.manual_seed() may come first.
    _autograd.install()
    _checkpoints.install()
    _data_parallel.install()
    _distributed.install()
    _dlpack.install()
    _inductor.install()
    _optimizers.install()
    _platform.graphs.guard_optimizers()
    _profiling.install()
    _sparse.install()
    _tracers.install()
    _workarounds.install()


def _apply_plugin_patches() -> None:
    """Runs apply_patches() from each plugin package's `patches`. One that fails stops no other."""
    failures: dict[str, Exception] = {}
    # Several entry points may be in one package, and a single module is in none.
    packages = (each.module.__package__ for each in tenon.plugin_packages() if each.module)
    for name in dict.fromkeys(f"{package}.patches" for package in packages if package):
        try:
            if importlib.util.find_spec(name) is not None:
                importlib.import_module(name).apply_patches()
        except Exception as error:
            failures[name] = error
    if failures:
        causes = "; ".join(f"{name}: {error!r}" for name, error in failures.items())
        raise RuntimeError(f"a plugin's patches failed: {causes}") from [*failures.values()][0]


def is_registered() -> bool:
    return _registered


def device(name: "str | tenon.Device | None" = None) -> torch.device:
    """The torch.device of a Tenon device such as "cuda:0", or the current one. It registers."""
    with _lock:
        register()
        if name is None:
            return torch.device(DEVICE_TYPE, _platform.current_device())
        found = tenon.device(name) if isinstance(name, str) else name
        if not isinstance(found, tenon.Device):
            raise TypeError(f'name: expected an id such as "cuda:0", given {name!r}')
        return torch.device(DEVICE_TYPE, _devices.add(found))


def device_id(device: _devices.DeviceLike = None) -> str:
    """The inverse of device(): "opencl:0" for tenon:1, say."""
    register()
    return _devices.DEVICES[_devices.index_of(device)].id


def device_type() -> str:
    """What a library should write for "cuda": "tenon" once register() has run."""
    return DEVICE_TYPE if _registered else "cuda"


def platform() -> ModuleType:
    """What a library should write for torch.cuda: torch.tenon once register() has run."""
    return _platform if _registered else torch.cuda


def fallbacks() -> dict[str, int]:
    """How often each operator has run on the CPU in place of a device.

    "aten::NAME" is an operator that PyTorch's CPU kernel ran, and "tenon::NAME" one of Tenon's own
    that the host plugin ran, for a device with no kernel for it.
    """
    return dict(Counter(bridge.fallbacks()) - _counted_before) if _registered else {}


def reset_fallbacks() -> None:
    _counted_before.update(fallbacks())


def redirect_cuda() -> _redirect.Redirection:
    """Makes code that names CUDA run on Tenon's devices, so that cuda:N is tenon:N. It registers.

    restore_cuda() undoes it. So does leaving a `with` block on the result.
    """
    with _lock:
        register()
        return _redirect.apply()


def restore_cuda() -> None:
    """Undoes redirect_cuda(), if that is in force."""
    with _lock:
        _redirect.undo()
