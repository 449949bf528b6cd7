"""Matrix products, in cuBLAS's column-major terms: in PyTorch's, the result is op(B) @ op(A)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._refusals import refuse
from . import activations
from .calls import as_matrix, native, reshaped
from .enums import torch_dtype
from .quantization import codes_of, is_quantized, plain, quantize


def _product(
    a: Any, transa: bool, b: Any, transb: bool, dtype: torch.dtype | None, bias: Tensor | None
) -> Tensor:
    is_fp8 = is_quantized(a) and is_quantized(b)
    # NVIDIA's matrix units want both operands in fp8 to be contiguous along the axis of the sum.
    first, second = (codes_of(b, not transb), codes_of(a, transa)) if is_fp8 else map(plain, (b, a))
    left = as_matrix(first).t() if transb else as_matrix(first)
    right = as_matrix(second).t() if transa else as_matrix(second)
    dtype = dtype or (b._dtype if is_fp8 else first.dtype)
    if is_fp8:
        out = torch._scaled_mm(left, right, b._scale_inv, a._scale_inv, bias, out_dtype=dtype)
    elif left.dtype == right.dtype == dtype and (bias is None or bias.dtype == dtype):
        out = torch.mm(left, right) if bias is None else torch.addmm(bias, left, right)
    else:
        are_halves = left.dtype == right.dtype != torch.float32
        out = torch.mm(left, right, torch.float32) if are_halves else left.float() @ right.float()
        out = (out if bias is None else out.add_(bias)).to(dtype)
    return out if transb else reshaped(out, (*first.shape[:-1], out.size(1)))


@native
def generic_gemm(
    a: Any,
    transa: bool,
    b: Any,
    transb: bool,
    out: Any,
    quantizer: Any,
    out_dtype: int | None,
    bias: Tensor | None,
    bias_dtype: int,
    gelu: bool,
    gelu_in: Tensor | None,
    grad: bool,
    workspace: Tensor,
    workspace_size: int,
    accumulate: bool,
    use_split_accumulator: bool,
    comm_overlap: Any = None,
    alpha: float = 1.0,
    beta: float | None = None,
    **of_the_overlap: Any,
) -> tuple[Any, Tensor | None, Tensor | None, None]:
    """With `grad`, a bias asks for its gradient, and `gelu` for that of GELU at `gelu_in`."""
    if comm_overlap is not None:
        refuse("overlap of products with communication (Userbuffers)")
    if bias is not None and bias.numel() == 0:
        bias = None
    dtype = out.dtype if out is not None else None if out_dtype is None else torch_dtype(out_dtype)
    addend = None if grad else bias
    if alpha == 1:
        result = _product(a, transa, b, transb, dtype, addend)
    else:
        dtype = dtype or plain(b).dtype
        result = _product(a, transa, b, transb, torch.float32, None).mul_(alpha)
        result = (result if addend is None else result.add_(addend)).to(dtype)
    if accumulate:
        kept = plain(out) if beta in (None, 1) else plain(out).mul_(beta)
        result = kept.add_(result.view(kept.shape))
    before_gelu = result if gelu and not grad else None
    if gelu:
        name, operands = ("dgelu", (result, gelu_in)) if grad else ("gelu", (result,))
        result = activations.NATIVE[name](*operands)
    if out is None or is_quantized(out):
        out = quantize(result, quantizer, out)
    elif result is not out:
        out.copy_(result.view(out.shape))
    bias_gradient = as_matrix(plain(b)).sum(0) if grad and bias is not None else None
    return out, bias_gradient, before_gelu, None


@native
def te_general_grouped_gemm(
    a: Sequence[Any],
    transa: bool,
    b: Sequence[Any],
    transb: bool,
    outs: Sequence[Tensor],
    out_dtype: int,
    sizes: Sequence[int],
    biases: Sequence[Tensor],
    bias_dtype: int,
    single_output: bool,
    gelu_inputs: Sequence[Tensor],
    grad: bool,
    workspaces: Sequence[Tensor],
    workspace_size: int,
    accumulate: bool,
    *for_cuda: Any,
) -> Sequence[Tensor]:
    """With `grad`, `biases` receive their gradients."""
    if any(each.numel() for each in gelu_inputs):
        refuse("grouped product with GELU")
    parts = outs[0].data.view(-1, outs[0].size(-1)).split(list(sizes)) if single_output else outs
    for weight, rows, out, bias in zip(a, b, parts, biases, strict=True):
        has_bias = bias.numel() != 0
        addend = bias if has_bias and not grad else None
        result = _product(weight, transa, rows, transb, out.dtype, addend).view(out.shape)
        (out.add_ if accumulate else out.copy_)(result)
        if has_bias and grad:
            bias.copy_(as_matrix(plain(rows)).sum(0))
    return biases


def _copy_groups(
    source: Tensor, out: Tensor, sizes: Sequence[int], out_sizes: Sequence[int]
) -> None:
    """Each group of rows is cut to its new size, or filled up with zeros."""
    if sum(out_sizes) > sum(sizes):
        out.zero_()
    pairs = zip(source.split(list(sizes)), out.split(list(out_sizes)), strict=True)
    targets, rows = zip(*((to[: len(of)], of[: len(to)]) for of, to in pairs), strict=True)
    torch._foreach_copy_(targets, rows)


native(_copy_groups, "fused_multi_row_padding")
native(_copy_groups, "fused_multi_row_unpadding")
