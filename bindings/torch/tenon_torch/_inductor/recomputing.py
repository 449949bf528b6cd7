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


def _with_state(device: torch.device, state: torch.Tensor, op: Any, *args: Any, **kwargs: Any) -> Any:
    current = _platform.get_rng_state(device)
    _platform.set_rng_state(state.cpu(), device)
    try:
        return op(*args, **kwargs)
    finally:
        _platform.set_rng_state(current, device)


def _extend(operator: Any, ours: Callable[..., Any], leading: int) -> None:
    """The random operator's own arguments follow so many."""
    key = torch._C.DispatchKey.BackendSelect
    usual = operator.py_kernels[key]

    def select(*args: Any, **kwargs: Any) -> Any:
        if rng_prims.get_device(args[leading:], kwargs) != DEVICE_TYPE:
            return usual(*args, **kwargs)
        tensors = (it for it in args[leading:] if isinstance(it, torch.Tensor))
        return ours(kwargs.get("device") or next(tensors).device, *args, **kwargs)

    operator.py_kernels[key] = select
    operator._dispatch_cache.clear()
    # The kernels for tracing call it directly.
    for kernel in operator.python_key_table.values():
        for cell in kernel.__closure__ or ():
            if cell.cell_contents is usual:
                cell.cell_contents = select


def install() -> None:
    _extend(rng_prims.run_and_save_rng_state, _saving_state, 1)
    _extend(rng_prims.run_with_rng_state, _with_state, 2)
