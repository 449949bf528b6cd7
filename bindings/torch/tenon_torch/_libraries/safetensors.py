"""safetensors, whose list of devices is in compiled code."""

import sys
from types import ModuleType
from typing import Any

import torch

from .._devices import DEVICE_TYPE, index_of
from .changes import Changes


def _adapt(safetensors: ModuleType) -> None:
    original = safetensors.safe_open

    class Opener(type):
        def __call__(cls, filename: Any, framework: str, device: Any = "cpu", **more: Any) -> Any:
            return original(filename, framework, _as_index(device), **more)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original)

    ours = Opener("safe_open", (), {"__module__": "safetensors", "__doc__": original.__doc__})
    # Also where it was imported by name before register().
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and vars(module).get("safe_open") is original:
            vars(module)["safe_open"] = ours


def _as_index(device: Any) -> Any:
    """safetensors hands a bare index to PyTorch, for which that is a device of the accelerator."""
    is_ours = isinstance(device, str | torch.device) and str(device).startswith(DEVICE_TYPE)
    return index_of(device) if is_ours else device


CHANGES: Changes = {"safetensors": [_adapt]}
