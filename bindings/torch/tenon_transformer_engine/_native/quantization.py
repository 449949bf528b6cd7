"""fp8 with one scale for each tensor. Codes are kept as uint8, and a value is code * scale_inv."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
import transformer_engine as te
from torch import Tensor

import tenon
from tenon import float32, ops
from tenon.fusion import Value

from .._refusals import refuse
from .calls import as_matrix, native
from .enums import torch_dtype

_GREATEST = torch.finfo(torch.float32).max
_SIGN_AND_EXPONENT = -(1 << 23)


def _greatest_magnitude(x: Value) -> Any:
    """It passes over NaN, which would otherwise fix a scale for as long as the history is."""
    return ops.where(x == x, abs(x.astype(float32)), 0.0).max()


def _scale_for(amax: Value, limit: Value, otherwise: Value | float) -> Any:
    is_usable = (amax > 0.0) & (amax < math.inf)
    return ops.where(is_usable, ops.minimum(limit / amax, _GREATEST), otherwise)


_amax = tenon.fuse(_greatest_magnitude)
_next_scale = tenon.fuse(_scale_for)


@tenon.fuse
def _current_scale(x: Value, limit: Value, least_amax: Value) -> Any:
    return _scale_for(ops.maximum(_greatest_magnitude(x), least_amax), limit, 1.0)


@tenon.fuse
def _scaled(x: Value, scale: Value, *amax: Value) -> tuple[Any, ...]:
    raised = (ops.maximum(it, _greatest_magnitude(x)) for it in amax)
    return x.astype(float32) * scale, 1.0 / scale, *raised


def encode(x: Tensor, codes: Tensor, scale: Tensor, inverse: Tensor, *amax: Tensor) -> None:
    """Writes `codes`, which are fp8, and `inverse`, and raises any `amax`. Autograd is not told."""
    numbers = [each.data.view(()) for each in (inverse, *amax)]
    scaled, *_ = _scaled(x, scale.view(()), *numbers[1:], out=(None, *numbers))
    ops.cast_fp8(scaled, dtype=codes.dtype, saturate=True, out=codes.data)


def _scale_of(x: Tensor, quantizer: Any) -> Tensor:
    if quantizer.with_amax_reduction:
        x = _amax(x)
        group = quantizer._canonicalized_amax_reduction_group()
        torch.distributed.all_reduce(x, torch.distributed.ReduceOp.MAX, group)
    limit = torch.finfo(torch_dtype(quantizer.dtype)).max
    scale: Tensor = _current_scale(x, limit, float(quantizer.amax_epsilon))
    if quantizer.force_pow_2_scales:
        scale.view(torch.int32).bitwise_and_(_SIGN_AND_EXPONENT)
    return scale


def _fill(x: Tensor, quantizer: Any, codes: Tensor, inverse: Tensor) -> None:
    codes = codes.view(torch_dtype(quantizer.dtype))
    if x.numel() == 0:  # It has no greatest element, but its rank still takes part in a reduction.
        x, codes = x.new_zeros(1), codes.new_empty(1)
    if isinstance(quantizer, te.pytorch.Float8Quantizer):
        encode(x, codes, quantizer.scale, inverse, quantizer.amax)
    else:
        encode(x, codes, _scale_of(x, quantizer), inverse)


def _usage(quantizer: Any) -> tuple[bool, bool]:
    """Whether its tensors keep their codes, and a transposed copy of those."""
    if not isinstance(
        quantizer, (te.pytorch.Float8Quantizer, te.pytorch.Float8CurrentScalingQuantizer)
    ):
        refuse(type(quantizer).__name__)
    if te.pytorch.utils.is_non_tn_fp8_gemm_supported():
        return True, False
    return quantizer.rowwise_usage, quantizer.columnwise_usage


def _wrap(quantizer: Any, shape: Sequence[int], dtype: torch.dtype, **parts: Any) -> Any:
    parts |= {"fp8_dtype": quantizer.dtype, "quantizer": quantizer}
    if quantizer.internal:
        return te.pytorch.Float8TensorStorage(fake_dtype=dtype, **parts)
    device = parts["fp8_scale_inv"].device
    return te.pytorch.Float8Tensor(shape=shape, dtype=dtype, device=device, **parts)


@native
def create_empty_quantized_tensor(
    quantizer: Any, shape: Sequence[int], dtype: torch.dtype, device: torch.device, pinned: bool
) -> Any:
    by_rows, by_columns = _usage(quantizer)
    empty = functools.partial(torch.empty, dtype=torch.uint8, device=device, pin_memory=pinned)
    inverse = empty(1, dtype=torch.float32)
    if isinstance(quantizer, te.pytorch.Float8Quantizer):
        inverse.copy_(quantizer.scale.reciprocal())
    return _wrap(
        quantizer,
        shape,
        dtype,
        data=empty(shape) if by_rows else None,
        data_transpose=empty([*shape[-1:], *shape[:-1]]) if by_columns else None,
        fp8_scale_inv=inverse,
    )


@native
def quantize(tensor: Any, quantizer: Any, output: Any = None, noop: Tensor | None = None) -> Any:
    """With no quantizer it gives `tensor`. `output` stays as it is if `noop` holds 1."""
    if quantizer is None:
        return tensor
    by_rows, by_columns = _usage(quantizer)
    x = plain(tensor)
    is_in_place = output is not None and output._data is not None
    if is_in_place and noop is None:
        codes, inverse = output._data, output._scale_inv
    else:
        codes = x.new_empty(x.shape, dtype=torch.uint8)
        inverse = x.new_empty(1, dtype=torch.float32)
    _fill(x, quantizer, codes, inverse)
    if output is None:
        return _wrap(
            quantizer,
            x.shape,
            x.dtype,
            data=codes if by_rows else None,
            data_transpose=fp8_transpose(codes) if by_columns else None,
            fp8_scale_inv=inverse,
        )
    if is_in_place and noop is not None:
        is_kept = noop.view(()) == 1
        codes = torch.where(is_kept, output._data, codes, out=output._data.data)
        inverse = torch.where(is_kept, output._scale_inv, inverse)
    if inverse is not output._scale_inv:
        output._scale_inv.data.copy_(inverse)
    output._data = codes if by_rows else None
    output._transpose = fp8_transpose(codes, out=output._transpose) if by_columns else None
    output._transpose_invalid = not by_columns
    output._fp8_dtype = quantizer.dtype
    return output


@native
def split_quantize(
    tensor: Tensor, sizes: Sequence[int], quantizers: Sequence[Any], **for_cuda: Any
) -> list[Any]:
    return [quantize(*pair) for pair in zip(plain(tensor).split(sizes), quantizers, strict=True)]


@native
def bgrad_quantize(gradient: Any, quantizer: Any) -> tuple[Tensor, Any]:
    return as_matrix(plain(gradient)).sum(0), quantize(gradient, quantizer)


@native
def fp8_transpose(input: Tensor, dtype: int | None = None, *, out: Tensor | None = None) -> Tensor:
    """Moves the last axis to the front."""
    moved = input.movedim(-1, 0)
    if out is None or out.shape != moved.shape:
        return moved.clone(memory_format=torch.contiguous_format)
    out.data.copy_(moved)
    return out


@native
def swap_first_dims(tensor: Tensor, *, out: Tensor | None = None) -> Tensor:
    swapped = tensor.transpose(0, 1)
    return swapped.contiguous() if out is None else out.copy_(swapped)


def is_quantized(tensor: Any) -> bool:
    return isinstance(tensor, te.pytorch.QuantizedTensorStorage)


def codes_of(tensor: Any, along_rows: bool = True) -> Tensor:
    """In fp8, with the tensor's shape. Given both copies, the flag picks the contiguous axis."""
    if not isinstance(tensor, te.pytorch.Float8TensorStorage):
        refuse(type(tensor).__name__)
    codes = tensor._data
    if codes is None or not (along_rows or tensor._transpose is None or tensor._transpose_invalid):
        codes = tensor._transpose.movedim(0, -1)
    return codes.view(torch_dtype(tensor._fp8_dtype))


@native
def dequantize(input: Any, otype: int) -> Tensor:
    codes = codes_of(input)
    out = codes.new_empty(codes.shape, dtype=torch_dtype(otype))
    return torch.mul(codes.float(), input._scale_inv.view(()), out=out)


def plain(tensor: Any) -> Tensor:
    return tensor.dequantize() if is_quantized(tensor) else tensor


@native
def fused_amax_and_scale_update_after_reduction(
    newest: Tensor,
    histories: list[Tensor],
    scales: list[Tensor],
    algorithm: str,
    fp8_dtype: int,
    margin: float,
) -> None:
    """For all modules at once. Row 0 of a history is for the step to come, and row 1 is oldest."""
    older = torch.cat(histories, 1)[1:]
    history = torch.cat([torch.zeros_like(newest[None]), older[1:], newest[None]])[: len(older) + 1]
    amax = torch.maximum(newest, older.amax(0)) if algorithm == "max" and len(older) else newest
    limit = torch.finfo(torch_dtype(fp8_dtype)).max / 2**margin
    widths = [len(scale) for scale in scales]
    torch._foreach_copy_(scales, _next_scale(amax, limit, torch.cat(scales)).split(widths))
    torch._foreach_copy_(histories, history.split(widths, 1))
