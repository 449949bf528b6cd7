"""Indexing, as index_select and index_copy_ on the memory that a tensor spans.

So time follows what is picked, whatever the tensor's size and layout. An index that is out of range
becomes -1 there, so that the device reports it.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .table import composes, positions

_INTEGERS = (torch.int64, torch.int32)

# Less than this is moved to the CPU in less time than it takes to pick from it.
_WORTH_PICKING_BYTES = 1 << 20


def _span(self: Tensor, axes: range) -> int:
    return 1 + sum((self.shape[axis] - 1) * self.stride(axis) for axis in axes)


def _memory(self: Tensor) -> Tensor:
    return self.as_strided((_span(self, range(self.dim())),), (1,))


def _is_worth_picking(self: Tensor, elements: int) -> bool:
    return self.nbytes >= _WORTH_PICKING_BYTES and 0 < 8 * elements <= self.numel()


def _add_to_rows(table: Tensor, dim: int, rows: Tensor, values: Tensor, alpha: Any = 1) -> None:
    """Sums by index are left to the CPU, which is given only the rows that they touch."""
    touched, places = (each.to(table.device) for each in rows.cpu().unique(return_inverse=True))
    sums = table.index_select(dim, touched).index_add(dim, places, values, alpha=alpha)
    table.index_copy_(dim, touched.long(), sums)


def _names_slices(self: Tensor, dim: int, index: Tensor) -> bool:
    is_index = index.dtype in _INTEGERS and index.device == self.device and index.dim() == 1
    return is_index and -self.dim() <= dim < self.dim() and self.numel() > 0


@composes("index_add_")
def index_add_(self: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Any:
    if not _names_slices(self, dim, index) or not _is_worth_picking(self, source.numel()):
        return NotImplemented
    _add_to_rows(self, dim, index, source, alpha)
    return self


@composes("index_fill_.int_Scalar", "index_fill_.int_Tensor")
def index_fill_(self: Tensor, dim: int, index: Tensor, value: Any) -> Any:
    if not _names_slices(self, dim, index) or index.dtype != torch.int64:
        return NotImplemented
    self.movedim(dim, 0).index_put_((index,), self.new_empty(()).fill_(value))
    return self


def _fits(self: Tensor, dim: int, index: Tensor) -> bool:
    """Whether this is a proper call of gather or scatter, with something to do."""
    if index.dtype not in _INTEGERS or index.device != self.device or index.dim() != self.dim():
        return False
    if not -self.dim() <= dim < self.dim() or index.numel() == 0 or self.numel() == 0:
        return False
    others = (axis for axis in range(self.dim()) if axis != dim % self.dim())
    return all(index.shape[axis] <= self.shape[axis] for axis in others)


def _offsets(self: Tensor, dim: int, index: Tensor) -> Tensor:
    """Where in the memory of `self` the elements lie that `index` picks."""
    offsets = index.long() * self.stride(dim)
    for axis, size in enumerate(index.shape):
        if axis != dim % self.dim() and size > 1:
            offsets = offsets + positions(size, axis, index) * self.stride(axis)
    return offsets.masked_fill((index < 0) | (index >= self.shape[dim]), -1).reshape(-1)


@composes("gather")
def gather(self: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Any:
    if not _fits(self, dim, index):
        return NotImplemented
    return _memory(self).index_select(0, _offsets(self, dim, index)).view(index.shape)


@composes("take")
def take(self: Tensor, index: Tensor) -> Any:
    if index.dtype != torch.int64 or index.device != self.device or self.numel() == 0:
        return NotImplemented
    return self.reshape(-1)[index.reshape(-1)].view(index.shape)


def _scattered(self: Tensor, dim: int, index: Tensor, source: Any) -> Tensor | None:
    """The value for each element of `index`, if this is a proper call."""
    if not _fits(self, dim, index):
        return None
    if not isinstance(source, Tensor):
        source = self.new_full((), source).expand(index.shape)
    if source.dtype != self.dtype or source.dim() != index.dim() or source.device != self.device:
        return None
    source = source[tuple(slice(size) for size in index.shape)]
    return source.reshape(-1) if source.shape == index.shape else None


@composes("scatter.src", "scatter.value")
def scatter(self: Tensor, dim: int, index: Tensor, source: Any) -> Any:
    return scatter_(self.clone(memory_format=torch.contiguous_format), dim, index, source)


@composes("scatter_.src", "scatter_.value")
def scatter_(self: Tensor, dim: int, index: Tensor, source: Any) -> Any:
    values = _scattered(self, dim, index, source)
    if values is None:
        return NotImplemented
    _memory(self).index_copy_(0, _offsets(self, dim, index), values)
    return self


@composes("scatter_add_")
def scatter_add_(self: Tensor, dim: int, index: Tensor, source: Tensor) -> Any:
    values = (
        _scattered(self, dim, index, source) if _is_worth_picking(self, index.numel()) else None
    )
    if values is None:
        return NotImplemented
    _add_to_rows(_memory(self), 0, _offsets(self, dim, index), values)
    return self


class _Rows:
    """self[indices] for integer indices, as the `rows` of a `table` that is a view of `self`."""

    @staticmethod
    def applies_to(self: Tensor, indices: list[Tensor | None]) -> bool:
        given = [index for index in indices if index is not None]
        if not given or len(indices) > self.dim() or self.numel() == 0:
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


def _with_positions_for_masks(self: Tensor, indices: list[Tensor | None]) -> list[Tensor | None]:
    """For masks that pick whole slices of a large tensor. The CPU then needs only the masks."""
    changed: list[Tensor | None] = []
    for each in indices:
        if each is None or each.dtype != torch.bool:
            changed.append(each)
            continue
        sizes = self.shape[len(changed) :][: each.dim()]
        if not sizes or each.shape != sizes or not _is_worth_picking(self, each.numel()):
            return indices
        changed.extend(each.nonzero().unbind(1))
    return changed


@composes("index.Tensor")
def index(self: Tensor, indices: list[Tensor | None]) -> Any:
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
    if mask is not None and mask.dtype == torch.bool and values.dim() == 0:
        if mask.shape != self.shape[: mask.dim()]:
            return NotImplemented
        mask = mask.to(self.device)[(..., *[None] * (self.dim() - mask.dim()))]
        return self.masked_fill_(mask, values)
    indices = _with_positions_for_masks(self, indices)
    if not _Rows.applies_to(self, indices) or (
        accumulate and not _is_worth_picking(self, values.numel())
    ):
        return NotImplemented
    picked = _Rows(self, indices)
    if values.dim() > len(picked.shape):
        return NotImplemented
    values = values.to(self.device)[(None,) * (len(picked.shape) - values.dim())]
    values = values.movedim(picked.in_result, picked.at_front).expand(picked.shape)
    if picked.is_table_of_offsets:
        picked.split_into_elements()
    values = values.reshape(len(picked.rows), *picked.table.shape[1:])
    (_add_to_rows if accumulate else Tensor.index_copy_)(picked.table, 0, picked.rows, values)
    return self
