"""Pointwise operators."""

import math
from typing import Any

import torch
from torch import Tensor

from .table import composes, rounded_once, same_floats


@composes("isnan")
def isnan(self: Tensor) -> Any:
    return self != self


@composes("isposinf")
def isposinf(self: Tensor) -> Any:
    return self == math.inf


@composes("isneginf")
def isneginf(self: Tensor) -> Any:
    return self == -math.inf


@composes("sign", "sgn")
def sign(self: Tensor) -> Any:
    if self.dtype == torch.bool:
        return self
    return (self > 0).to(self.dtype) - (self < 0).to(self.dtype)


@composes("rsub.Tensor")
def rsub(self: Tensor, other: Any, *, alpha: float = 1) -> Any:
    return torch.sub(other, self, alpha=alpha)


@composes("leaky_relu")
def leaky_relu(self: Tensor, slope: float) -> Any:
    return torch.where(self > 0, self, self * slope) if same_floats(self) else NotImplemented


@composes("hardtanh")
def hardtanh(self: Tensor, low: float, high: float) -> Any:
    return self.clamp(low, high) if same_floats(self) else NotImplemented


@composes("gelu_backward")
@rounded_once
def gelu_backward(d_out: Tensor, self: Tensor, *, approximate: str = "none") -> Any:
    x = self.clamp(-40, 40)  # Beyond that the slope is 0 or 1, and powers of x could overflow.
    square = x * x
    if approximate == "none":
        share = (x * math.sqrt(0.5)).erf() * 0.5 + 0.5
        return d_out * share.add(x * (square * -0.5).exp(), alpha=1 / math.sqrt(2 * math.pi))
    if approximate != "tanh":
        return NotImplemented
    # (1 + tanh(u)) / 2 is sigmoid(2u).
    linear = 2 * math.sqrt(2 / math.pi)
    cubic = 0.044715 * linear
    share = (x * (square * cubic + linear)).sigmoid()
    return d_out * (share + share * (1 - share) * x * (square * (3 * cubic) + linear))


@composes("addcmul")
@rounded_once
def addcmul(self: Tensor, a: Tensor, b: Tensor, *, value: float = 1) -> Any:
    return self + a * value * b


@composes("addcdiv")
@rounded_once
def addcdiv(self: Tensor, a: Tensor, b: Tensor, *, value: float = 1) -> Any:
    return self + a * value / b


@composes("lerp.Scalar", "lerp.Tensor")
@rounded_once
def lerp(self: Tensor, end: Tensor, weight: Any) -> Any:
    """From the nearer end, so that a weight of 1 gives `end` exactly."""
    span = end - self
    if isinstance(weight, Tensor):
        return torch.where(weight.abs() < 0.5, self + span * weight, end - span * (1 - weight))
    return self + span * weight if abs(weight) < 0.5 else end - span * (1 - weight)
