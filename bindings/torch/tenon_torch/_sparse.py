"""The arithmetic on sparse COO tensors that the optimizers of an embedding need."""

from typing import Any

import torch
from torch import Tensor

from ._patching import untraced

_libraries: list[torch.library.Library] = []  # A library's kernels last as long as it does.


def _with_values(like: Tensor, indices: Tensor, values: Tensor, is_coalesced: bool) -> Tensor:
    options = {"device": values.device, "is_coalesced": is_coalesced, "check_invariants": False}
    return torch.sparse_coo_tensor(indices, values, like.shape, **options)


def _coalesce(self: Tensor) -> Tensor:
    indices, places = self._indices().unique(dim=1, return_inverse=True)
    totals = self._values().new_zeros(indices.size(1), *self._values().shape[1:])
    return _with_values(self, indices, totals.index_add_(0, places, self._values()), True)


def _mask(self: Tensor, mask: Tensor) -> Tensor:
    indices = mask._indices()
    return _with_values(mask, indices.clone(), self.to_dense()[tuple(indices)], mask.is_coalesced())


def _add(self: Tensor, other: Tensor, *, alpha: Any = 1, out: Tensor) -> Tensor:
    if not other.is_sparse or self.shape != other.shape:
        raise RuntimeError("add: on tenon, `other` must be sparse and have the shape of `self`")
    values = (other._values() * alpha).to(out.dtype)
    if not self.is_sparse:
        return out.resize_as_(self).copy_(self).index_put_(tuple(other._indices()), values, True)
    if self._nnz() == 0:
        return out.copy_(_with_values(self, other._indices(), values, other.is_coalesced()))
    indices = torch.cat((self._indices(), other._indices()), 1)
    return out.copy_(
        _with_values(self, indices, torch.cat((self._values(), values)), False).coalesce()
    )


def _scale(self: Any, other: Any, *, out: Tensor) -> Tensor:
    if not (isinstance(self, Tensor) and self.is_sparse):
        self, other = other, self
    if isinstance(other, Tensor) and other.dim() > 0:
        raise NotImplementedError("mul: on tenon, a sparse tensor can only be scaled by a number")
    return out.copy_(
        _with_values(self, self._indices(), self._values() * other, self.is_coalesced())
    )


def install() -> None:
    library = torch.library.Library("aten", "IMPL", "SparsePrivateUse1")
    _libraries.append(library)
    library.impl("_coalesce", untraced(_coalesce))
    library.impl("sparse_mask", untraced(_mask))
    library.impl("add.out", untraced(_add))
    library.impl("mul.out", untraced(_scale))
