"""Indexing, as index_select and index_copy_ on a flattened tensor.

An index that is out of range becomes -1 there, so that the device reports it.
"""

from typing import Any

import torch
from torch import Tensor

from .table import composes

_INTEGERS = (torch.int64, torch.int32)


def _positions(size: int, axis: int, like: Tensor) -> Tensor:
    """0, 1, 2 and so on along one axis, to be broadcast against `like`."""
    trailing = like.dim() - 1 - axis % like.dim()
    return torch.arange(size, device=like.device).view(size, *[1] * trailing)


def _triangle(self: Tensor, keep: Any, diagonal: int) -> Any:
    if self.dim() < 2:
        return NotImplemented
    above = _positions(self.shape[-1], -1, self) - _positions(self.shape[-2], -2, self)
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
    for dim in dims:
        self = self.index_select(dim, torch.arange(self.shape[dim] - 1, -1, -1, device=self.device))
    return self


@composes("roll")
def roll(self: Tensor, shifts: list[int], dims: list[int]) -> Any:
    if not 0 < len(shifts) == len(dims) or not _distinct_axes(self, dims) or self.numel() == 0:
        return NotImplemented
    for shift, dim in zip(shifts, dims, strict=True):
        head, tail = self.tensor_split([-shift % self.shape[dim]], dim)
        self = torch.cat([tail, head], dim)
    return self


def _fits(self: Tensor, dim: int, index: Tensor) -> bool:
    """Whether this is a proper call of gather or scatter, with something to do."""
    if index.dtype not in _INTEGERS or index.device != self.device or index.dim() != self.dim():
        return False
    if not -self.dim() <= dim < self.dim() or index.numel() == 0 or self.numel() == 0:
        return False
    others = (axis for axis in range(self.dim()) if axis != dim % self.dim())
    return all(index.shape[axis] <= self.shape[axis] for axis in others)


def _offsets(self: Tensor, dim: int, index: Tensor) -> tuple[Tensor, Tensor]:
    """The memory that `self` spans, and where in it the elements lie that `index` picks."""
    offsets = index.long() * self.stride(dim)
    for axis, size in enumerate(index.shape):
        if axis != dim % self.dim() and size > 1:
            offsets = offsets + _positions(size, axis, index) * self.stride(axis)
    offsets = offsets.masked_fill((index < 0) | (index >= self.shape[dim]), -1)
    span = 1 + sum((size - 1) * step for size, step in zip(self.shape, self.stride(), strict=True))
    return self.as_strided((span,), (1,)), offsets.reshape(-1)


@composes("gather")
def gather(self: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Any:
    if not _fits(self, dim, index):
        return NotImplemented
    memory, offsets = _offsets(self, dim, index)
    return memory.index_select(0, offsets).view(index.shape)


@composes("scatter.src", "scatter.value")
def scatter(self: Tensor, dim: int, index: Tensor, source: Any) -> Any:
    if not _fits(self, dim, index):
        return NotImplemented
    if not isinstance(source, Tensor):
        source = self.new_full((), source).expand(index.shape)
    if source.dtype != self.dtype or source.dim() != index.dim():
        return NotImplemented
    source = source[tuple(slice(size) for size in index.shape)]
    if source.shape != index.shape:
        return NotImplemented
    result = self.clone()
    memory, offsets = _offsets(result, dim, index)
    memory.index_copy_(0, offsets, source.reshape(-1))
    return result


class _Rows:
    """self[indices] for integer indices, as rows of `moved`, whose indexed axes come first."""

    @staticmethod
    def suit(self: Tensor, indices: list[Tensor | None]) -> bool:
        given = [index for index in indices if index is not None]
        if not given or len(indices) > self.dim() or self.numel() == 0:
            return False
        return all(index.dtype in _INTEGERS for index in given)

    def __init__(self, tensor: Tensor, indices: list[Tensor | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        axes = list(given)
        self.count = len(axes)
        self.moved = tensor.movedim(axes, list(range(self.count)))
        rows: Any = None
        for axis, index in given.items():
            size = tensor.shape[axis]
            index = index.to(tensor.device, torch.int64)
            index = torch.where(index < 0, index + size, index)
            if rows is not None:
                inside = (rows >= 0) & (rows < tensor.numel()) & (index >= 0) & (index < size)
                index = torch.where(inside, rows * size + index, -1)
            rows = index
        self.rows = rows.reshape(-1)
        self.shape = (*rows.shape, *self.moved.shape[self.count :])
        # The axes of the indices stand where the indexed ones did, unless those are apart.
        start = axes[0] if axes[-1] - axes[0] == self.count - 1 else 0
        self.at_front = list(range(rows.dim()))
        self.in_result = [start + axis for axis in self.at_front]


@composes("index.Tensor")
def index(self: Tensor, indices: list[Tensor | None]) -> Any:
    if not _Rows.suit(self, indices):
        return NotImplemented
    picked = _Rows(self, indices)
    rows = picked.moved.flatten(0, picked.count - 1).index_select(0, picked.rows)
    return rows.view(picked.shape).movedim(picked.at_front, picked.in_result).contiguous()


@composes("_index_put_impl_")
def index_put(
    self: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool, unsafe: bool
) -> Any:
    if accumulate or values.dtype != self.dtype or (values.is_cpu and values.dim() > 0):
        return NotImplemented
    mask = indices[0] if len(indices) == 1 else None
    if mask is not None and mask.dtype == torch.bool and values.dim() == 0:
        if mask.shape != self.shape[: mask.dim()]:
            return NotImplemented
        mask = mask.to(self.device)[(..., *[None] * (self.dim() - mask.dim()))]
        return self.masked_fill_(mask, values)
    if not _Rows.suit(self, indices):
        return NotImplemented
    picked = _Rows(self, indices)
    table = picked.moved.flatten(0, picked.count - 1)
    if table.data_ptr() != self.data_ptr() or values.dim() > len(picked.shape):
        return NotImplemented
    values = values.to(self.device)[(None,) * (len(picked.shape) - values.dim())]
    values = values.movedim(picked.in_result, picked.at_front).expand(picked.shape)
    table.index_copy_(0, picked.rows, values.reshape(len(picked.rows), *table.shape[1:]))
    return self
