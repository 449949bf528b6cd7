"""torch.tenon.amp: torch.amp with the device filled in, as torch.cuda.amp has it."""

import functools

import torch

from .._devices import DEVICE_TYPE

GradScaler = functools.partial(torch.amp.GradScaler, DEVICE_TYPE)
custom_fwd = functools.partial(torch.amp.custom_fwd, device_type=DEVICE_TYPE)
custom_bwd = functools.partial(torch.amp.custom_bwd, device_type=DEVICE_TYPE)


def autocast(
    enabled: bool = True, dtype: torch.dtype | None = None, cache_enabled: bool = True
) -> torch.autocast:
    return torch.autocast(DEVICE_TYPE, dtype, enabled, cache_enabled)
