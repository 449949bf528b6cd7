"""Layer norm and RMS norm over the last axis, with their gradients."""

from typing import Any

import torch
from torch import Tensor

import tenon

from .calls import native
from .enums import torch_dtype
from .quantization import is_quantized, plain, quantize

_aten = torch.ops.aten
_plus_one = tenon.fuse(lambda gamma: gamma.astype(tenon.float32) + 1.0)


def _parameter(given: Any, x: Tensor, zero_centred: bool = False) -> Tensor:
    """In the dtype of `x` or in float32. A half would lose the digits of a small gamma."""
    tensor = plain(given)
    if zero_centred:
        return _plus_one(tensor)
    return tensor if tensor.dtype == x.dtype else tensor.float()


def _deliver(y: Tensor, out: Any, quantizer: Any, out_dtype: int) -> Any:
    if out is None or is_quantized(out):
        return quantize(y.to(torch_dtype(out_dtype)), quantizer, out)
    return out.copy_(y)


@native
def layernorm_fwd(
    input: Any,
    weight: Any,
    bias: Tensor | None,
    eps: float,
    ln_out: Any,
    quantizer: Any,
    otype: int,
    sm_margin: int,
    zero_centered_gamma: bool,
) -> tuple[Any, Tensor, Tensor]:
    x = plain(input)
    gamma = _parameter(weight, x, zero_centered_gamma)
    beta = None if bias is None else _parameter(bias, x)
    y, mean, scale = torch.native_layer_norm(x, x.shape[-1:], gamma, beta, eps)
    return _deliver(y, ln_out, quantizer, otype), mean, scale


@native
def layernorm_bwd(
    gradient: Tensor,
    x: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Tensor,
    sm_margin: int,
    zero_centered_gamma: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    gamma = _parameter(weight, x, zero_centered_gamma)
    of_x, of_gamma, of_beta = _aten.native_layer_norm_backward.default(
        gradient.reshape(x.shape), x, x.shape[-1:], mean, scale, gamma, gamma, (True, True, True)
    )
    return of_x, of_gamma.to(weight.dtype), of_beta.to(weight.dtype)


@native
def rmsnorm_fwd(
    input: Any,
    weight: Any,
    eps: float,
    ln_out: Any,
    quantizer: Any,
    otype: int,
    sm_margin: int,
    zero_centered_gamma: bool,
) -> tuple[Any, None, Tensor]:
    x = plain(input)
    gamma = _parameter(weight, x, zero_centered_gamma)
    y, scale = _aten._fused_rms_norm.default(x, x.shape[-1:], gamma, eps)
    return _deliver(y, ln_out, quantizer, otype), None, scale


@native
def rmsnorm_bwd(
    gradient: Tensor,
    x: Tensor,
    scale: Tensor,
    weight: Tensor,
    sm_margin: int,
    zero_centered_gamma: bool,
) -> tuple[Tensor, Tensor]:
    gamma = _parameter(weight, x, zero_centered_gamma)
    of_x, of_gamma = _aten._fused_rms_norm_backward.default(
        gradient.reshape(x.shape), x, x.shape[-1:], scale, gamma, (True, True)
    )
    return of_x, of_gamma.to(weight.dtype)


@native
def rmsnorm_bwd_add(
    gradient: Tensor, x: Tensor, addend: Tensor, *others: Any
) -> tuple[Tensor, Tensor]:
    of_x, of_gamma = rmsnorm_bwd(gradient, x, *others)
    return of_x.add_(addend.reshape(x.shape)), of_gamma
