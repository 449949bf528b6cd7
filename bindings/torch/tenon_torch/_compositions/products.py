"""Matrix products, and sums with them."""

from typing import Any

import torch
from torch import Tensor

from .table import HALVES, composes, rounded_once, same_floats


@composes("dot", "vdot")
def dot(self: Tensor, other: Tensor) -> Any:
    if self.dim() != 1 or self.shape != other.shape:
        return NotImplemented
    return self[None].mm(other[:, None]).view(())


def _multiplies(self: Tensor, a: Tensor, b: Tensor, rank: int) -> bool:
    if not same_floats(self, a, b) or not a.dim() == b.dim() == rank or a.device != b.device:
        return False
    return bool(a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-2])


def _product(a: Tensor, b: Tensor) -> Tensor:
    """That of halves is left in float32, as it may overflow before it is scaled."""
    multiply = torch.mm if a.dim() == 2 else torch.bmm
    return multiply(a, b, out_dtype=torch.float32) if a.dtype in HALVES else multiply(a, b)


def _scaled_sum(self: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    self = self.expand_as(product)
    scaled = product if alpha == 1 else product.mul_(alpha)
    # With a beta of 0, even a NaN in `self` is ignored.
    return (scaled if beta == 0 else scaled.add_(self, alpha=beta)).to(self.dtype)


@composes("addmm")
def addmm(self: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    if not _multiplies(self, a, b, 2):
        return NotImplemented
    return _scaled_sum(self, _product(a, b), beta, alpha)


@composes("baddbmm")
def baddbmm(self: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    if not _multiplies(self, a, b, 3):
        return NotImplemented
    return _scaled_sum(self, _product(a, b), beta, alpha)


@composes("addbmm")
def addbmm(self: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    if not _multiplies(self, a, b, 3):
        return NotImplemented
    return _scaled_sum(self, _product(a.transpose(0, 1).flatten(1), b.flatten(0, 1)), beta, alpha)


@composes("addmv")
def addmv(self: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    if not _multiplies(self, a, b[..., None], 2):
        return NotImplemented
    return _scaled_sum(self, _product(a, b[:, None])[:, 0], beta, alpha)


@composes("addr")
@rounded_once
def addr(self: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    if not a.dim() == b.dim() == 1 or isinstance(beta, bool) or isinstance(alpha, bool):
        return NotImplemented
    return _scaled_sum(self, a[:, None] * b, beta, alpha)
