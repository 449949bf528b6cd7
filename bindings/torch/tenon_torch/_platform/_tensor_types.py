"""FloatTensor and the like: a dtype and a device in one."""

from typing import Any

import torch

from .._devices import DEVICE_TYPE, DeviceLike, index_of


class TensorType(type):
    dtype: torch.dtype

    def __call__(cls, *args: Any, device: DeviceLike = None) -> torch.Tensor:
        given = (each.cpu() if isinstance(each, torch.Tensor) else each for each in args)
        made = getattr(torch, cls.__qualname__)(*given)
        return made.to(torch.device(DEVICE_TYPE, index_of(device)))

    def __instancecheck__(cls, instance: object) -> bool:
        return (
            isinstance(instance, torch.Tensor)
            and instance.device.type == DEVICE_TYPE
            and instance.dtype == cls.dtype
        )


def _tensor_type(name: str) -> TensorType:
    members = {"dtype": getattr(torch, name).dtype, "layout": torch.strided, "is_cuda": True}
    names = {"__module__": f"torch.{DEVICE_TYPE}", "__qualname__": name}
    # Tensor.type() knows a class by its full name.
    return TensorType(f"torch.{DEVICE_TYPE}.{name}", (), members | names)


_KINDS = "BFloat16 Bool Byte Char Double Float Half Int Long Short"
TENSOR_TYPES = {f"{kind}Tensor": _tensor_type(f"{kind}Tensor") for kind in _KINDS.split()}
