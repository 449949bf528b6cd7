"""Pointwise operators, reductions and products."""

import math
from typing import Any

import torch
from torch import Tensor

from .table import composes, same_floats, widened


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


@composes("addcmul")
def addcmul(self: Tensor, a: Tensor, b: Tensor, *, value: float = 1) -> Any:
    if not same_floats(self, a, b):
        return NotImplemented
    return (self + widened(a) * value * b).to(self.dtype)


@composes("addcdiv")
def addcdiv(self: Tensor, a: Tensor, b: Tensor, *, value: float = 1) -> Any:
    if not same_floats(self, a, b):
        return NotImplemented
    return (self + widened(a) * value / b).to(self.dtype)


@composes("lerp.Scalar", "lerp.Tensor")
def lerp(self: Tensor, end: Tensor, weight: Any) -> Any:
    """From the nearer end, so that a weight of 1 gives `end` exactly."""
    if not same_floats(self, end, weight):
        return NotImplemented
    span = widened(end) - widened(self)
    if isinstance(weight, Tensor):
        weight = widened(weight)
        mixed = torch.where(weight.abs() < 0.5, self + span * weight, end - span * (1 - weight))
    else:
        mixed = self + span * weight if abs(weight) < 0.5 else end - span * (1 - weight)
    return mixed.to(self.dtype)


@composes("isin.Tensor_Tensor")
def isin(
    elements: Tensor, tests: Tensor, *, assume_unique: bool = False, invert: bool = False
) -> Any:
    """Each is compared with each, so it is only for a few test elements, such as stop tokens."""
    if not 0 < tests.numel() <= 64 or torch.bool in (elements.dtype, tests.dtype):
        return NotImplemented
    found = (elements.unsqueeze(-1) == tests.reshape(-1)).any(-1)
    return ~found if invert else found


@composes("argmin")
def argmin(self: Tensor, dim: int | None, keepdim: bool) -> Any:
    if self.dtype == torch.bool or self.numel() == 0:
        return NotImplemented
    return (-self if self.is_floating_point() else ~self).argmax(dim, keepdim)


@composes("max.dim")
def max_along(self: Tensor, dim: int, keepdim: bool) -> Any:
    if self.dtype == torch.bool or self.numel() == 0:
        return NotImplemented
    return self.amax(dim, keepdim), self.argmax(dim, keepdim)


@composes("min.dim")
def min_along(self: Tensor, dim: int, keepdim: bool) -> Any:
    if self.dtype == torch.bool or self.numel() == 0:
        return NotImplemented
    return self.amin(dim, keepdim), self.argmin(dim, keepdim)


def _variance(self: Tensor, dim: Any, correction: float | None, keepdim: bool) -> Any:
    if not same_floats(self) or self.numel() == 0:
        return NotImplemented
    wide = widened(self)
    centred = wide - wide.mean(dim, keepdim=True)
    squares = (centred * centred).sum(dim, keepdim)
    freedom = self.numel() // squares.numel() - (1 if correction is None else correction)
    return squares / freedom if freedom > 0 else NotImplemented


@composes("var.correction")
def var(self: Tensor, dim: Any, *, correction: float | None = None, keepdim: bool = False) -> Any:
    variance = _variance(self, dim, correction, keepdim)
    return variance if variance is NotImplemented else variance.to(self.dtype)


@composes("std.correction")
def std(self: Tensor, dim: Any, *, correction: float | None = None, keepdim: bool = False) -> Any:
    variance = _variance(self, dim, correction, keepdim)
    return variance if variance is NotImplemented else variance.sqrt().to(self.dtype)


@composes("linalg_vector_norm")
def vector_norm(self: Tensor, order: float, dim: Any, keepdim: bool, *, dtype: Any = None) -> Any:
    if not same_floats(self) or self.numel() == 0 or dtype is not None:
        return NotImplemented
    if order == 2:
        return widened(self).square().sum(dim, keepdim).sqrt().to(self.dtype)
    if order == 1:
        return self.abs().sum(dim, keepdim)
    return self.abs().amax(dim or [], keepdim) if order == math.inf else NotImplemented


@composes("dot", "vdot")
def dot(self: Tensor, other: Tensor) -> Any:
    if self.dim() != 1 or self.shape != other.shape:
        return NotImplemented
    return self[None].mm(other[:, None]).view(())


def _scaled_sum(self: Tensor, product: Tensor, beta: float, alpha: float) -> Any:
    if not same_floats(self, product):
        return NotImplemented
    self = self.expand_as(product)
    scaled = widened(product) * alpha
    # With a beta of 0, even a NaN in `self` is ignored.
    return (scaled if beta == 0 else scaled.add(self, alpha=beta)).to(self.dtype)


@composes("addmm")
def addmm(self: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    return _scaled_sum(self, a.mm(b), beta, alpha)


@composes("baddbmm")
def baddbmm(self: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    return _scaled_sum(self, a.bmm(b), beta, alpha)


@composes("addmv")
def addmv(self: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    if a.dim() != 2 or b.shape != a.shape[1:]:
        return NotImplemented
    return _scaled_sum(self, a.mm(b[:, None])[:, 0], beta, alpha)
