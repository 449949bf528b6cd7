"""Indexing, as index_select, index_copy_ and index_add_ on the memory that a tensor spans.

So time follows what is picked, whatever the tensor's size and layout. An index that is out of range
becomes -1 there, so that the device reports it.
"""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .table import composes, positions, widened

_INTEGERS = (torch.int64, torch.int32)


def _span(self: Tensor, axes: range) -> int:
    return 1 + sum((self.shape[axis] - 1) * self.stride(axis) for axis in axes)


def _memory(self: Tensor) -> Tensor:
    return self.as_strided((_span(self, range(self.dim())),), (1,))


@composes("index_fill_.int_Scalar", "index_fill_.int_Tensor")
def index_fill_(self: Tensor, dim: int, index: Tensor, value: Any) -> Any:
    if index.dtype != torch.int64 or index.device != self.device or index.dim() > 1:
        return NotImplemented
    torch.atleast_1d(self).movedim(dim, 0).index_put_((index,), self.new_empty(()).fill_(value))
    return self


@composes("take")
def take(self: Tensor, index: Tensor) -> Any:
    if index.dtype != torch.int64 or index.device != self.device:
        return NotImplemented
    return self.reshape(-1)[index.reshape(-1)].view(index.shape)


@composes("put_")
def put_(self: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Any:
    if index.dtype != torch.int64 or index.numel() != source.numel():
        return NotImplemented
    dense = self.contiguous()
    dense.view(-1).index_put_((index.reshape(-1),), source.reshape(-1), accumulate)
    return self.copy_(dense)


def _identity(reduce: str, dtype: torch.dtype) -> Any:
    if reduce not in ("amax", "amin"):
        return int(reduce == "prod")
    if dtype == torch.bool:
        return reduce == "amin"
    if dtype.is_floating_point:
        return math.inf if reduce == "amin" else -math.inf
    return torch.iinfo(dtype).max if reduce == "amin" else torch.iinfo(dtype).min


@composes("scatter_reduce.two")
def scatter_reduce(
    self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Any:
    """A mean, or a reduction that leaves `self` out. The table has the others."""
    if (include_self and reduce != "mean") or source.dtype != self.dtype:
        return NotImplemented
    start = self if include_self else self.scatter(dim, index, _identity(reduce, self.dtype))
    if reduce != "mean":
        return start.scatter_reduce(dim, index, source, reduce)
    totals = widened(start).scatter_add(dim, index, widened(source))
    counts = torch.full_like(self, int(include_self), dtype=torch.int64)
    counts = counts.scatter_add_(dim, index, counts.new_ones(()).expand_as(index)).clamp_min_(1)
    return (totals / counts if self.is_floating_point() else totals // counts).to(self.dtype)


@composes("index_reduce")
def index_reduce(
    self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Any:
    if reduce == "sum" or index.dim() > 1 or source.dim() != self.dim():
        return NotImplemented
    slices = torch.atleast_1d(source).movedim(dim, -1)
    if slices.shape != (*torch.atleast_1d(self).movedim(dim, -1).shape[:-1], index.numel()):
        return NotImplemented
    index = index.expand_as(slices).movedim(-1, dim)
    return self.scatter_reduce(dim, index, source, reduce, include_self=include_self)


class _Rows:
    """self[indices] for integer indices, as the `rows` of a `table` that is a view of `self`."""

    @staticmethod
    def applies_to(self: Tensor, indices: list[Tensor | None]) -> bool:
        given = [index for index in indices if index is not None]
        if not given or len(indices) > self.dim():
            return False
        if self.numel() == 0 and (len(indices) > 1 or given[0].numel() > 0):
            return False
        return all(index.dtype in _INTEGERS for index in given)

    def __init__(self, tensor: Tensor, indices: list[Tensor | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        axes = list(given)
        count = len(axes)
        moved = tensor.movedim(axes, list(range(count)))
        # If the indexed axes cannot be seen as one, a row begins at each element of their memory.
        self.is_table_of_offsets = not _are_one_axis(moved, count)
        rows: Any = None
        inside: Any = None
        for axis, index in given.items():
            size = tensor.shape[axis]
            index = index.to(tensor.device, torch.int64)
            index = torch.where(index < 0, index + size, index)
            if count > 1:
                fits = (index >= 0) & (index < size)
                inside = fits if inside is None else inside & fits
            if self.is_table_of_offsets:
                index = index * tensor.stride(axis)
                rows = index if rows is None else rows + index
            else:
                rows = index if rows is None else rows * size + index
        self.rows = (rows if inside is None else torch.where(inside, rows, -1)).reshape(-1)
        if self.is_table_of_offsets:
            self.table = moved.as_strided(
                (_span(moved, range(count)), *moved.shape[count:]), (1, *moved.stride()[count:])
            )
        else:
            self.table = moved.flatten(0, count - 1)
        self.shape = (*rows.shape, *moved.shape[count:])
        # The axes of the indices stand where the indexed ones did, unless those are apart.
        start = axes[0] if axes[-1] - axes[0] == count - 1 else 0
        self.at_front = list(range(rows.dim()))
        self.in_result = [start + axis for axis in self.at_front]

    def split_into_elements(self) -> None:
        """Rows that overlap cannot be written."""
        offsets = self.rows.view(-1, *[1] * (self.table.dim() - 1))
        is_bad = offsets < 0
        for axis in range(1, self.table.dim()):
            steps = positions(self.table.shape[axis], axis, self.table) * self.table.stride(axis)
            offsets = offsets + steps
        self.table, self.rows = _memory(self.table), offsets.masked_fill(is_bad, -1).reshape(-1)


def _are_one_axis(self: Tensor, count: int) -> bool:
    """Whether the first axes can be flattened with no copy."""
    axes = [axis for axis in range(count) if self.shape[axis] > 1]
    return all(self.stride(a) == self.stride(b) * self.shape[b] for a, b in pairwise(axes))


def _masks_first_axes(self: Tensor, index: Tensor) -> bool:
    return bool(index.dtype == torch.bool and index.shape == self.shape[: index.dim()])


def _with_positions_for_masks(self: Tensor, indices: list[Tensor | None]) -> list[Tensor | None]:
    changed: list[Tensor | None] = []
    for each in indices:
        if each is None or each.dtype != torch.bool:
            changed.append(each)
            continue
        sizes = self.shape[len(changed) :][: each.dim()]
        if not sizes or each.shape != sizes:
            return indices
        changed.extend(each.nonzero().unbind(1))
    return changed


@composes("index.Tensor")
def index(self: Tensor, indices: list[Tensor | None]) -> Any:
    mask = indices[0] if len(indices) == 1 and self.is_contiguous() else None
    if mask is not None and mask.dim() > 1 and _masks_first_axes(self, mask):
        self, indices = self.flatten(0, mask.dim() - 1), [mask.flatten()]
    indices = _with_positions_for_masks(self, indices)
    if not _Rows.applies_to(self, indices):
        return NotImplemented
    picked = _Rows(self, indices)
    rows = picked.table.index_select(0, picked.rows).view(picked.shape)
    result = rows.movedim(picked.at_front, picked.in_result)
    if all(a >= b for a, b in pairwise(self.stride())):
        return result.contiguous()
    # As for channels-last, the result's axes are ordered as those of `self` are.
    model = torch.ops.aten.index(_without_data(self), [_without_data(each) for each in indices])
    return result.new_empty_strided(model.shape, model.stride()).copy_(result)


def _without_data(self: Tensor | None) -> Tensor | None:
    return (
        None if self is None else self.new_empty_strided(self.shape, self.stride(), device="meta")
    )


@composes("_index_put_impl_")
def index_put(
    self: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool, unsafe: bool
) -> Any:
    if values.dtype != self.dtype or (values.is_cpu and values.dim() > 0):
        return NotImplemented
    mask = indices[0] if len(indices) == 1 and not accumulate else None
    if mask is not None and values.dim() == 0 and _masks_first_axes(self, mask):
        mask = mask.to(self.device)[(..., *[None] * (self.dim() - mask.dim()))]
        return self.masked_fill_(mask, values)
    indices = _with_positions_for_masks(self, indices)
    if not _Rows.applies_to(self, indices):
        return NotImplemented
    picked = _Rows(self, indices)
    if values.dim() > len(picked.shape):
        return NotImplemented
    values = values.to(self.device)[(None,) * (len(picked.shape) - values.dim())]
    values = values.movedim(picked.in_result, picked.at_front).expand(picked.shape)
    if picked.is_table_of_offsets:
        picked.split_into_elements()
    values = values.reshape(len(picked.rows), *picked.table.shape[1:])
    (Tensor.index_add_ if accumulate else Tensor.index_copy_)(picked.table, 0, picked.rows, values)
    return self
