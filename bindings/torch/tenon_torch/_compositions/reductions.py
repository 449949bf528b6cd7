"""Extremes, and the statistics that square or exponentiate what they sum."""

import math
from typing import Any

import torch
from torch import Tensor

from .table import composes, rounded_once, same_floats, widened

# Up to this size, and down to its inverse, any number of squares can be summed in float32.
_SAFE_TO_SQUARE = 2.0**32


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


def _scale_for(magnitude: Tensor) -> Tensor:
    """What to divide values of this magnitude by, to square them. For the usual ones it is 1."""
    limits = torch.finfo(magnitude.dtype)
    magnitude = magnitude.clamp(limits.tiny, limits.max)
    return magnitude / magnitude.clamp(1 / _SAFE_TO_SQUARE, _SAFE_TO_SQUARE)


def _variance(self: Tensor, dim: Any, correction: float | None, keepdim: bool, root: bool) -> Any:
    if self.numel() == 0:
        return NotImplemented
    high, low = self.amax(dim or [], True), self.amin(dim or [], True)
    freedom = self.numel() // high.numel() - (1 if correction is None else correction)
    if freedom <= 0:
        return NotImplemented
    # Distances from the middle cannot overflow, and are 0 where all the values are equal.
    radius = high * 0.5 - low * 0.5
    scale = _scale_for(radius)
    scaled = (self - (low + radius)).div_(scale)
    variance = scaled.sub_(scaled.mean(dim, True)).square_().sum(dim, keepdim) / freedom
    scale = scale.reshape(variance.shape)
    return variance.sqrt() * scale if root else variance * scale * scale


@composes("var.correction")
@rounded_once
def var(self: Tensor, dim: Any, *, correction: float | None = None, keepdim: bool = False) -> Any:
    return _variance(self, dim, correction, keepdim, root=False)


@composes("std.correction")
@rounded_once
def std(self: Tensor, dim: Any, *, correction: float | None = None, keepdim: bool = False) -> Any:
    return _variance(self, dim, correction, keepdim, root=True)


@composes("linalg_vector_norm")
def vector_norm(self: Tensor, order: float, dim: Any, keepdim: bool, *, dtype: Any = None) -> Any:
    if not same_floats(self) or self.numel() == 0 or dtype is not None:
        return NotImplemented
    if order == 2:
        sizes = widened(self.abs())
        scale = _scale_for(sizes.amax(dim or [], True))
        norm = sizes.div_(scale).square_().sum(dim, keepdim).sqrt_()
        return norm.mul_(scale.reshape(norm.shape)).to(self.dtype)
    if order == 1:
        return self.abs().sum(dim, keepdim)
    return self.abs().amax(dim or [], keepdim) if order == math.inf else NotImplemented


@composes("logsumexp")
@rounded_once
def logsumexp(self: Tensor, dim: list[int], keepdim: bool) -> Any:
    if self.numel() == 0 or not dim:
        return NotImplemented
    high = self.amax(dim, True)
    high = high.masked_fill(high.abs() == math.inf, 0)
    result = (self - high).exp_().sum(dim, keepdim).log_()
    return result.add_(high.reshape(result.shape))
