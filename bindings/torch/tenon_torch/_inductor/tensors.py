"""What several parts ask of a tensor. It needs none of Inductor."""

from typing import Any

from torch import Tensor

from .._devices import DEVICE_TYPE


def is_ours(value: Any) -> bool:
    return isinstance(value, Tensor) and value.device.type == DEVICE_TYPE


def distinct(tensor: Tensor) -> Tensor:
    """Its elements once each, though it is broadcast."""
    if 0 not in tensor.stride():
        return tensor
    return tensor[tuple(slice(1 if stride == 0 else None) for stride in tensor.stride())]
