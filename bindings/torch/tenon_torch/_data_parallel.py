"""nn.DataParallel, whose copies between devices PyTorch has written only for CUDA."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _platform
from ._devices import DEVICE_TYPE
from ._patching import Patches, copy_of
from ._platform._borrowing import TorchForTenon


def install() -> None:
    module = sys.modules["torch.nn.parallel.data_parallel"]
    for name, answer in (
        ("_get_available_device_type", lambda: DEVICE_TYPE if _platform.is_available() else None),
        ("_get_all_device_indices", lambda: list(range(_platform.device_count()))),
    ):
        setattr(module, name, answer)
    for copy in (_broadcast, _broadcast_coalesced, _scatter, _gather):
        setattr(torch._C, copy.__name__, copy)
    patches = Patches()
    # Its threads take autocast from the caller's state for CUDA.
    patches.wrap(torch.nn.parallel.parallel_apply, lambda old: copy_of(old, torch=TorchForTenon()))
    patches.wrap(torch.cuda.nccl.is_available, _only_for_cuda)


def _only_for_cuda(is_available: Any) -> Any:
    return lambda tensors: all(x.device.type == "cuda" for x in tensors) and is_available(tensors)


def _on(index: int, tensor: Tensor) -> Tensor:
    """An index of -1 is the CPU."""
    if index < 0:
        return tensor.cpu()
    return tensor.to(torch.device(DEVICE_TYPE, index), non_blocking=True)


def _broadcast(tensor: Tensor, devices: Sequence[int]) -> list[Tensor]:
    return [_on(index, tensor) for index in devices]


def _broadcast_coalesced(
    tensors: Sequence[Tensor], devices: Sequence[int], buffer_size: int
) -> list[list[Tensor]]:
    with torch.no_grad():
        return [[_on(index, tensor) for tensor in tensors] for index in devices]


def _scatter(
    tensor: Tensor, devices: Sequence[int], sizes: Sequence[int] | None, dim: int, streams: object
) -> list[Tensor]:
    """On each device's current stream. A small batch gives fewer parts than there are devices."""
    parts = tensor.split(list(sizes), dim) if sizes else tensor.chunk(len(devices), dim)
    return [_on(index, part) for index, part in zip(devices, parts, strict=False)]


def _gather(tensors: Sequence[Tensor], dim: int, destination: int) -> Tensor:
    return torch.cat([_on(destination, tensor) for tensor in tensors], dim)
