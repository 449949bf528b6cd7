"""Lets a compiled graph draw an operator's random numbers again, as activation checkpointing does.

PyTorch's two operators for it have a fixed list of devices.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._prims import rng_prims

from .. import _platform
from .._devices import DEVICE_TYPE


def _saving_state(device: torch.device, op: Any, *args: Any, **kwargs: Any) -> Any:
    return _platform.get_rng_state(device), op(*args, **kwargs)


def _with_state(
    device: torch.device, state: torch.Tensor, op: Any, *args: Any, **kwargs: Any
) -> Any:
    current = _platform.get_rng_state(device)
    _platform.set_rng_state(state.cpu(), device)
    try:
        return op(*args, **kwargs)
    finally:
        _platform.set_rng_state(current, device)


def _device_of(args: Any, kwargs: Any) -> torch.device:
    devices = (
        getattr(it, "device", it) for it in args if isinstance(it, torch.Tensor | torch.device)
    )
    return torch.device(kwargs.get("device") or next(devices, "cpu"))


def _extend(operator: Any, ours: Callable[..., Any], leading: int) -> None:
    """The random operator's own arguments follow so many."""
    select = operator.py_kernels[torch._C.DispatchKey.BackendSelect]
    cell = select.__closure__[select.__code__.co_freevars.index("impl_cpu")]
    on_cpu = cell.cell_contents

    def on_either(*args: Any, **kwargs: Any) -> Any:
        device = _device_of(args[leading:], kwargs)
        return (
            ours(device, *args, **kwargs) if device.type == DEVICE_TYPE else on_cpu(*args, **kwargs)
        )

    cell.cell_contents = on_either


def install() -> None:
    """The device goes the CPU's way, and parts from it there."""
    kind_of = rng_prims.get_device
    rng_prims.get_device = lambda *call: (
        "cpu" if _device_of(*call).type == DEVICE_TYPE else kind_of(*call)
    )
    _extend(rng_prims.run_and_save_rng_state, _saving_state, 1)
    _extend(rng_prims.run_with_rng_state, _with_state, 2)
