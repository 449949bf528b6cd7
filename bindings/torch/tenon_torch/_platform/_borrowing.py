"""Running a copy of one of PyTorch's functions, which names CUDA, on Tenon's devices."""

from typing import Any

import torch

from .._devices import DEVICE_TYPE


class TorchForTenon:
    """What the copy reads in place of the module `torch`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, DEVICE_TYPE if name == "cuda" else name)

    def is_autocast_enabled(self, device_type: str = DEVICE_TYPE) -> bool:
        return bool(torch.is_autocast_enabled(device_type))
