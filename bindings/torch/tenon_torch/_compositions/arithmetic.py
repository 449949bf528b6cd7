"""Pointwise operators."""

import math
from typing import Any

import torch
from torch import Tensor

from .table import composes, rounded_once


@composes("sign")
def sign(self: Tensor) -> Any:
    if self.dtype == torch.bool:
        return self
    return (self > 0).to(self.dtype) - (self < 0).to(self.dtype)


@composes("signbit")
def signbit(self: Tensor) -> Any:
    return (self.new_ones(()).copysign(self) if self.is_floating_point() else self) < 0


@composes("angle")
def angle(self: Tensor) -> Any:
    """That of -0 is pi in newer versions of PyTorch, and 0 in older ones."""
    is_signed = torch.tensor(-0.0, device="cpu").angle() != 0
    return torch.atan2(self.new_zeros(()), self if is_signed else self + 0)


@composes("round.decimals")
@rounded_once
def round_to_decimals(self: Tensor, *, decimals: int) -> Any:
    """PyTorch's decomposition multiplies by 0.1, which no float holds."""
    scale = 10.0 ** min(abs(decimals), 308)
    return (self / scale).round_() * scale if decimals < 0 else (self * scale).round_() / scale


@composes("fmax")
def fmax(self: Tensor, other: Tensor) -> Any:
    return torch.where((self >= other) | other.isnan(), self, other)


@composes("fmin")
def fmin(self: Tensor, other: Tensor) -> Any:
    return torch.where((self <= other) | other.isnan(), self, other)


@composes("hardshrink_backward", "softshrink_backward")
def shrink_backward(d_out: Tensor, self: Tensor, bound: float) -> Any:
    return torch.where(self.abs() <= bound, 0, d_out)


@composes("range.step")
def inclusive_range(start: float, end: float, step: float, **options: Any) -> Any:
    if not step or not 0 <= (steps := (end - start) / step) < math.inf:
        return NotImplemented
    options["dtype"] = options.get("dtype") or torch.get_default_dtype()
    if options["dtype"].is_floating_point:
        return torch.arange(start, start + (int(steps) + 0.5) * step, step, **options)
    if not all(isinstance(each, int) for each in (start, end, step)):
        return NotImplemented
    return torch.arange(start, end + (1 if step > 0 else -1), step, **options)


@composes("_efficientzerotensor")
def zeros(sizes: list[int], **options: Any) -> Any:
    return torch.zeros(sizes, **options)
