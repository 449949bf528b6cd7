"""Tensors from Python's values."""

import math
from contextlib import nullcontext
from typing import Any

from tenon import _core, ops
from tenon._core import DType, Tensor
from tenon._dtypes import bool_, float32, int64
from tenon._errors import InvalidArgumentError
from tenon.typing import DeviceLike, DTypeLike, Shape


def tensor(data: Any, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Tensor:
    """A copy of a number, nested lists or an array of any library, on the current device.

    An array keeps its dtype. Python's floats become float32, and its integers int64.
    """
    import numpy as np

    wanted = None if dtype is None else DType(dtype)
    if hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray):
        return _core.from_dlpack(data).to(_core.device(device), wanted, copy=True)

    has_dtype = hasattr(data, "dtype")
    array = np.asarray(data)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"`data`: expected numbers that fit a dtype, given those of {array.dtype}")
    if wanted is None and not has_dtype and array.dtype == np.float64:
        wanted = float32
    if wanted is not None and not has_dtype and wanted.name.startswith(("int", "uint", "complex")):
        array = np.asarray(data, wanted.name)  # Refuses a number that does not fit.
    array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    # A cast must run now, also while a graph is being captured.
    with _core.Stream("host") if _core.current_stream("host").capturing else nullcontext():
        values = _core.from_dlpack(array).to(dtype=wanted)
    return _core.upload(values, values.shape, values.dtype, _core.device(device))


def full(
    shape: Shape, value: float, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor:
    """By default of bool, int64 or float32, as `value` is."""
    if dtype is None:
        dtype = bool_ if isinstance(value, bool) else int64 if _is_integer(value) else float32
    return ops.fill(value, out=_core.empty(shape, dtype, device))


def zeros(shape: Shape, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Tensor:
    """By default of float32. Any dtype will do."""
    result = _core.empty(shape, dtype, device)
    _core.clear(result)
    return result


def ones(shape: Shape, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Tensor:
    """By default of float32."""
    return full(shape, 1.0, dtype, device)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """As range(), and for floats too. By default of int64 or float32."""
    if stop is None:
        start, stop = 0, start
    if step == 0 or not all(map(math.isfinite, (start, stop, step))):
        raise InvalidArgumentError(
            f"arange: expected finite numbers and a step other than 0, given {start, stop, step}"
        )
    integral = all(map(_is_integer, (start, stop, step)))
    count = (
        -((int(start) - int(stop)) // int(step)) if integral else math.ceil((stop - start) / step)
    )
    if dtype is None:
        dtype = int64 if integral else float32
    return ops.arange(start, step, out=_core.empty(max(count, 0), dtype, device))


def _is_integer(value: object) -> bool:
    return hasattr(value, "__index__")
