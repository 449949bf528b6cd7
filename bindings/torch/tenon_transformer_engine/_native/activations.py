"""Activations and dropout. Each activation is one fusion, which computes in float32.

A gated one multiplies the activation of the first half of the last axis by the second half.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import tenon
from tenon import float32, ops
from tenon.fusion import Fused, Value

from .calls import SERVED as NATIVE
from .calls import as_matrix, native, opaque
from .quantization import bgrad_quantize, plain, quantize

__all__ = ["NATIVE", "bias_gelu", "bias_gelu_gradients"]

_Formula = Callable[..., Any]
_QUICK = 1.702

# By the names of the plain and the gated form: the function of x, and of a gradient and x.
_FORMULAS: dict[tuple[str, str], tuple[_Formula, _Formula]] = {
    ("gelu", "geglu"): (ops.gelu_tanh, ops.gelu_tanh_gradient),
    ("relu", "reglu"): (ops.relu, ops.relu_gradient),
    ("silu", "swiglu"): (ops.silu, ops.silu_gradient),
    ("qgelu", "qgeglu"): (
        lambda x: x * ops.sigmoid(_QUICK * x),
        lambda g, x: ops.silu_gradient(g, _QUICK * x),
    ),
    ("srelu", "sreglu"): (lambda x: ops.relu(x) * ops.relu(x), lambda g, x: 2.0 * g * ops.relu(x)),
    ("sigmoid", "glu"): (ops.sigmoid, lambda g, x: ops.sigmoid_gradient(g, ops.sigmoid(x))),
}


def in_float32(formula: _Formula) -> Fused:
    """Its results have the dtype of its first operand."""

    def widened(*operands: Value) -> list[Value]:
        results = formula(*(it if it.is_number else it.astype(float32) for it in operands))
        several = results if isinstance(results, tuple) else (results,)
        return [it.astype(operands[0].dtype) for it in several]

    return tenon.fuse(widened)


def _halves(x: Tensor) -> Any:
    if x.size(-1) % 2:
        raise ValueError(
            f"a gated activation needs a last axis of even size, given {list(x.shape)}"
        )
    return x.tensor_split(2, -1)


def _gated_gradient(fusion: Fused, gradient: Any, input: Any, *numbers: float) -> Tensor:
    x = plain(input)
    out, halves = x.new_empty(x.shape), _halves(x)
    fusion(*halves, plain(gradient).reshape(halves[0].shape), *numbers, out=_halves(out))
    return out


def _serve(name: str, gated_name: str, function: _Formula, derivative: _Formula) -> None:
    alone = in_float32(function)
    slope = in_float32(lambda x, g: derivative(g, x))
    gated = in_float32(lambda a, b: function(a) * b)
    gated_slopes = in_float32(lambda a, b, g: (derivative(g * b, a), g * function(a)))

    def forward(input: Any, quantizer: Any = None) -> Any:
        return quantize(alone(plain(input)), quantizer)

    def backward(grad: Any, fwd_input: Any, quantizer: Any = None) -> Any:
        x = plain(fwd_input)
        return quantize(slope(x, plain(grad).reshape(x.shape)), quantizer)

    def backward_with_bias(grad: Any, fwd_input: Any, quantizer: Any) -> tuple[Tensor, Any]:
        return bgrad_quantize(backward(grad, fwd_input), quantizer)

    def gated_forward(input: Any, quantizer: Any) -> Any:
        return quantize(gated(*_halves(plain(input))), quantizer)

    def gated_backward(grad: Any, fwd_input: Any, quantizer: Any) -> Any:
        return quantize(_gated_gradient(gated_slopes, grad, fwd_input), quantizer)

    native(forward, name)
    native(backward, f"d{name}")
    native(backward_with_bias, f"dbias_d{name}")
    native(gated_forward, gated_name)
    native(gated_backward, f"d{gated_name}")


for _names, _formulas in _FORMULAS.items():
    _serve(*_names, *_formulas)


def _clamped_factors(a: Value, b: Value, limit: Value, alpha: Value, offset: Value) -> Any:
    a = ops.minimum(a, limit)
    return a * ops.sigmoid(alpha * a), ops.clamp(b, -limit, limit) + offset


@in_float32
def _clamped(*operands: Value) -> Any:
    activated, gate = _clamped_factors(*operands)
    return activated * gate


@in_float32
def _clamped_slopes(a: Value, b: Value, g: Value, limit: Value, alpha: Value, offset: Value) -> Any:
    activated, gate = _clamped_factors(a, b, limit, alpha, offset)
    of_a = ops.where(a <= limit, ops.silu_gradient(g * gate, alpha * a), 0.0)
    return of_a, ops.where(abs(b) <= limit, g * activated, 0.0)


@native
def clamped_swiglu(
    input: Any,
    quantizer: Any,
    limit: float = 7.0,
    alpha: float = _QUICK,
    glu_linear_offset: float = 1.0,
) -> Any:
    return quantize(_clamped(*_halves(plain(input)), limit, alpha, glu_linear_offset), quantizer)


@native
def clamped_dswiglu(
    grad: Any,
    fwd_input: Any,
    quantizer: Any,
    limit: float = 7.0,
    alpha: float = _QUICK,
    glu_linear_offset: float = 1.0,
) -> Any:
    slopes = _gated_gradient(_clamped_slopes, grad, fwd_input, limit, alpha, glu_linear_offset)
    return quantize(slopes, quantizer)


# TransformerEngine leaves these two to torch.compile.
bias_gelu = opaque(in_float32(lambda x, bias: ops.gelu_tanh(x + bias)))
_bias_gelu_slope = in_float32(lambda g, x, bias: ops.gelu_tanh_gradient(g, x + bias))


@opaque
def bias_gelu_gradients(gradient: Tensor, x: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    slope = _bias_gelu_slope(gradient, x, bias)
    return as_matrix(slope).sum(0), slope


@native
def dropout_fwd(input: Any, probability: float) -> tuple[Tensor, Tensor]:
    out, mask = torch.native_dropout(plain(input), probability, True)
    return out, mask


@native
def dropout_bwd(gradient: Tensor, mask: Tensor, probability: float) -> Tensor:
    scale = 1 / (1 - probability) if probability < 1 else 0.0
    return torch.ops.aten.native_dropout_backward.default(gradient, mask, scale)
