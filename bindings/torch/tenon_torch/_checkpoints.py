"""Loading what was saved by a process that had more devices than this one."""

import re
import warnings
from typing import Any

import torch

from ._devices import DEVICE_TYPE, DEVICES

_PRIORITY = 19  # Ahead of PyTorch's own loader for the out-of-tree device, which would refuse.


def install() -> None:
    torch.serialization.register_package(_PRIORITY, lambda storage: None, _onto_the_first_device)


def _onto_the_first_device(storage: Any, location: str) -> Any:
    named = re.fullmatch(rf"{DEVICE_TYPE}:(\d+)", location)
    if not named or int(named[1]) < len(DEVICES):
        return None
    warnings.warn(
        f"There is no device {location}, so its tensors are loaded onto {DEVICE_TYPE}:0.",
        stacklevel=1,
    )
    return storage.to(device=torch.device(DEVICE_TYPE, 0))
