"""Tensors from Python's values."""

import math
from contextlib import nullcontext
from typing import Any, cast

from tenon import _core, _numbers, ops
from tenon._core import DType, Tensor
from tenon._dtypes import bool_, float32, int64
from tenon._errors import InvalidArgumentError
from tenon.typing import DeviceLike, DTypeLike, Shape


def tensor(data: Any, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Tensor:
    """A copy of a number, nested lists or an array of any library, on the current device.

    An array keeps its dtype, or is cast. Python's floats become float32 and its integers int64, and
    one that the dtype cannot hold is an OverflowError.
    """
    import numpy as np

    wanted = None if dtype is None else DType(dtype)
    if hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray):
        on = _core.device(device)
        try:
            shared = _core.from_dlpack(data)
        except BufferError:  # Its library may still copy it to the host.
            shared = _core.from_dlpack(data, device="host")
        return shared.to(on, wanted, copy=True)

    array = np.asarray(data)
    if not hasattr(data, "dtype") or np.isscalar(data):
        array, wanted = _from_numbers(data, array, wanted)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"`data`: expected numbers that fit a dtype, given those of {array.dtype}")
    if not (array.flags.carray and array.dtype.isnative):
        array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    # A cast must run now, also while a graph is being captured.
    with _core.Stream("host") if _core.current_stream("host").capturing else nullcontext():
        values = _core.from_dlpack(array).to(dtype=wanted)
    return _core.upload(values, values.shape, values.dtype, _core.device(device))


def _from_numbers(data: Any, array: Any, wanted: DType | None) -> tuple[Any, DType | None]:
    """The array and dtype for Python's numbers, which unlike an array's must fit the dtype."""
    import numpy as np

    kind, is_scalar = array.dtype.kind, hasattr(data, "dtype")
    if kind not in "biufcO" or (wanted is None and (is_scalar or kind in "biuc")):
        return array, wanted
    if wanted is not None and wanted.name.startswith("complex"):
        return array.astype(wanted.name), wanted
    if kind == "c":
        raise TypeError(f"`data`: expected real numbers for {wanted}, given complex ones")
    if wanted is None and kind == "f" and array.itemsize < 8:  # A list of NumPy's floats.
        return array, wanted
    if wanted is not None and not _numbers.is_castable(wanted):
        return array, wanted  # The cast refuses it.

    takes_any_float = kind == "f" and _numbers.category(wanted or float32) == 2
    if takes_any_float and np.vdot(array, array).item() < _numbers.FITS_ANY_FLOAT**2:
        return array, wanted or float32
    checked = array[np.isfinite(array)] if takes_any_float else array
    # NumPy makes floats or objects of integers that no one dtype holds.
    if kind == "O" or (kind == "f" and not float(np.abs(checked).max(initial=0)) < 2**53):
        numbers = [_numbers.plain(it) for it in np.asarray(data, object).flat]
        if not all(isinstance(it, int | float) for it in numbers):
            return array, wanted
        wanted = wanted or (int64 if all(isinstance(it, int) for it in numbers) else float32)
        numbers = [_numbers.stored("data", it, wanted) for it in numbers]
        between = "float64" if _numbers.category(wanted) == 2 else wanted.name
        return np.asarray(numbers, between).reshape(array.shape), wanted

    if wanted is None:
        return array, float32
    for extreme in (checked.min(), checked.max()) if checked.size else ():
        _numbers.stored("data", extreme.item(), wanted)
    return array if _numbers.category(wanted) == 2 else array.astype(wanted.name), wanted


def full(
    shape: Shape, value: float, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor:
    """By default of bool, int64 or float32, as `value` is."""
    if dtype is None:
        value = _numbers.plain(value)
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
    start, stop, step = (cast(float, _numbers.plain(it)) for it in (start, stop, step))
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
