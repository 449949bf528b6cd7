"""PyTorch's decompositions that lack a check or an edge case of ATen's kernels, with that added."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from .._devices import bridge
from .table import composes, from_pytorch, same_floats


def _define_with_whole_numbers(name: str) -> None:
    @composes(name)
    def composition(*args: Any, **kwargs: Any) -> Any:
        """Among integers ATen truncates a float, and refuses a number that they cannot hold."""
        dtypes = (each.dtype for each in args if isinstance(each, Tensor))
        dtype = functools.reduce(torch.promote_types, dtypes)
        if dtype == torch.bool:
            return NotImplemented
        if not dtype.is_floating_point:
            args = tuple(each if isinstance(each, Tensor) else _held(each, dtype) for each in args)
            kwargs = {key: _held(each, dtype) for key, each in kwargs.items()}
        return from_pytorch(name)(*args, **kwargs)


def _held(number: float, dtype: torch.dtype) -> Any:
    return torch.scalar_tensor(number, dtype=dtype, device="cpu").item()


_define_with_whole_numbers("threshold")
_define_with_whole_numbers("threshold_backward")
_define_with_whole_numbers("addcmul")


@composes("addr")
def addr(self: Tensor, left: Tensor, right: Tensor, **factors: float) -> Any:
    dtype = torch.promote_types(self.dtype, torch.result_type(left, right))
    if not dtype.is_floating_point:
        for factor in factors.values():
            _held(factor, dtype)
    return from_pytorch("addr")(self, left, right, **factors)


@composes("binary_cross_entropy")
def binary_cross_entropy(self: Tensor, target: Tensor, weight: Tensor | None, how: int) -> Any:
    """It waits for the device, to leave what is no probability to the CPU's error."""
    if not same_floats(self, target, weight) or self.shape != target.shape:
        return NotImplemented
    are_probabilities = (self.minimum(target).ge(0) & self.maximum(target).le(1)).all()
    if bridge.is_capturing():
        torch._assert_async(are_probabilities)
    elif not are_probabilities:
        return NotImplemented
    weight = None if weight is None else weight.expand_as(self)
    return from_pytorch("binary_cross_entropy")(self, target, weight, how)


@composes("huber_loss")
def huber_loss(self: Tensor, target: Tensor, *options: Any) -> Any:
    if not same_floats(self, target):
        return NotImplemented
    return from_pytorch("huber_loss")(self, target, *options)


@composes("smooth_l1_loss")
def smooth_l1_loss(self: Tensor, target: Tensor, how: int, beta: float) -> Any:
    if not self.is_floating_point() or not beta >= 0:
        return NotImplemented
    return from_pytorch("smooth_l1_loss")(self, target, how, beta)


def _define_loss_gradient(name: str) -> None:
    @composes(name)
    def gradient(d_out: Tensor, self: Tensor, *rest: Any) -> Any:
        """The decomposition divides by the number of elements."""
        if not self.is_floating_point():
            return NotImplemented
        return from_pytorch(name)(d_out, self, *rest) if self.numel() else torch.empty_like(self)


_define_loss_gradient("mse_loss_backward")
_define_loss_gradient("smooth_l1_loss_backward")
_define_loss_gradient("huber_loss_backward")


def _define_unpooling(name: str) -> None:
    @composes(name)
    def unpool(self: Tensor, indices: Tensor, sizes: list[int], *window: Any) -> Any:
        """An index outside its plane would land in another. It is put beyond them all."""
        if not self.is_floating_point() or indices.dtype != torch.int64:
            return NotImplemented
        indices = indices.masked_fill((indices < 0) | (indices >= math.prod(sizes)), 2**62)
        return from_pytorch(name)(self, indices, sizes, *window)


_define_unpooling("max_unpool2d")
_define_unpooling("max_unpool3d")


def _has_windows(self: Tensor) -> bool:
    return bool(self.is_floating_point() or self.dtype == torch.bool)


@composes("col2im")
def col2im(self: Tensor, *sizes: Any) -> Any:
    return from_pytorch("col2im")(self, *sizes) if _has_windows(self) else NotImplemented


@composes("im2col")
def im2col(self: Tensor, window: Any, dilation: Any, padding: list[int], stride: Any) -> Any:
    if any(each < 0 for each in padding) or not _has_windows(self):
        return NotImplemented
    return from_pytorch("im2col")(self, window, dilation, padding, stride)


@composes("heaviside")
def heaviside(self: Tensor, values: Tensor) -> Any:
    return from_pytorch("heaviside")(self, values) if self.dtype == values.dtype else NotImplemented
