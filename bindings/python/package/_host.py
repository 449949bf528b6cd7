"""The methods of Tensor that bring its elements to Python."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenon import _core
from tenon._core import Device, DType, Tensor
from tenon._dtypes import bfloat16, float32
from tenon._errors import InvalidArgumentError, InvalidStateError


def _fetch(tensor: Tensor) -> Tensor:
    """On the host, once its work has finished. It is the same tensor if it was there already."""
    stream = _core.current_stream(tensor.device)
    if stream.capturing:
        raise InvalidStateError(
            "cannot read a tensor while the current stream is capturing a graph"
        )
    if tensor.device.plugin == "host":
        stream.synchronize()  # Reports a kernel's fault.
    return tensor.to("host")


def _share(tensor: Tensor) -> NDArray[Any]:
    if not hasattr(np, tensor.dtype.name):
        hint = ": use .astype(tenon.float32) first" if tensor.dtype == bfloat16 else ""
        raise TypeError(f"NumPy has no {tensor.dtype}{hint}")
    return np.from_dlpack(tensor)


def _values(tensor: Tensor) -> NDArray[Any]:
    fetched = _fetch(tensor)
    return _share(fetched.astype(float32) if tensor.dtype == bfloat16 else fetched)


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    return to_array(tensor, copy=True)


def to_array(tensor: Tensor, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    if copy is False and tensor.device.plugin != "host":
        raise InvalidArgumentError(f"NumPy cannot read a tensor on {tensor.device} without a copy")
    fetched = _fetch(tensor)
    return np.asarray(_share(fetched), dtype, copy=copy if fetched is tensor else None)


def to_list(tensor: Tensor) -> Any:
    return _values(tensor).tolist()


def to_number(tensor: Tensor) -> Any:
    if tensor.size != 1:
        raise InvalidArgumentError(f"expected a tensor of one element, given shape {tensor.shape}")
    return _values(tensor).item()


def to_bool(tensor: Tensor) -> bool:
    return bool(to_number(tensor))


def to_int(tensor: Tensor) -> int:
    return int(to_number(tensor))


def to_float(tensor: Tensor) -> float:
    return float(to_number(tensor))


def to_text(tensor: Tensor) -> str:
    prefix = "tenon.tensor("
    details = f"dtype={tensor.dtype!r}, device='{tensor.device}'"
    # Fetching a large one would take long, and most of it would not be shown.
    if 0 < tensor.size <= np.get_printoptions()["threshold"]:
        try:
            values = np.array2string(_values(tensor), separator=", ", prefix=prefix)
            return f"{prefix}{values}, {details})"
        except (TypeError, InvalidStateError):
            pass
    return f"<tenon.Tensor shape={tensor.shape}, {details}>"


def to_formatted(tensor: Tensor, spec: str) -> str:
    return format(to_number(tensor), spec) if spec else to_text(tensor)


def to_pickle(tensor: Tensor) -> tuple[Any, ...]:
    data = _core.bytes_of(_fetch(tensor).contiguous())
    return from_pickle, (data, tensor.shape, tensor.dtype, tensor.device)


def from_pickle(data: bytes, shape: tuple[int, ...], dtype: DType, device: Device) -> Tensor:
    """Stored pickles call it by this module and name, with these arguments."""
    return _core.upload(_core.from_dlpack(np.frombuffer(data, np.uint8)), shape, dtype, device)
