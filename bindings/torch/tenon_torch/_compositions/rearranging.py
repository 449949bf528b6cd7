"""Triangles, flips and rolls."""

from typing import Any

import torch
from torch import Tensor

from .table import composes, positions


def _triangle(self: Tensor, keep: Any, diagonal: int) -> Any:
    if self.dim() < 2:
        return NotImplemented
    above = positions(self.shape[-1], -1, self) - positions(self.shape[-2], -2, self)
    return self.masked_fill(~keep(above, diagonal), 0)


@composes("tril")
def tril(self: Tensor, diagonal: int) -> Any:
    return _triangle(self, torch.le, diagonal)


@composes("triu")
def triu(self: Tensor, diagonal: int) -> Any:
    return _triangle(self, torch.ge, diagonal)


def _distinct_axes(self: Tensor, dims: list[int]) -> bool:
    in_range = all(-self.dim() <= dim < self.dim() for dim in dims)
    return in_range and len({dim % self.dim() for dim in dims}) == len(dims)


@composes("flip")
def flip(self: Tensor, dims: list[int]) -> Any:
    if not _distinct_axes(self, dims):
        return NotImplemented
    flipped = self
    for dim in dims:
        backwards = torch.arange(self.shape[dim] - 1, -1, -1, device=self.device)
        flipped = torch.index_select(flipped, dim, backwards, out=torch.empty_like(self))
    return flipped


@composes("roll")
def roll(self: Tensor, shifts: list[int], dims: list[int]) -> Any:
    if not 0 < len(shifts) == len(dims) or not _distinct_axes(self, dims) or self.numel() == 0:
        return NotImplemented
    for shift, dim in zip(shifts, dims, strict=True):
        head, tail = self.tensor_split([-shift % self.shape[dim]], dim)
        self = torch.cat([tail, head], dim)
    return self
