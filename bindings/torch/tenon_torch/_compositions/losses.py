"""Losses, and their gradients."""

from typing import Any

import torch
from torch import Tensor

from .table import composes, same_floats, widened

_NONE, _MEAN, _SUM = range(3)  # PyTorch's reductions.


class _Targets:
    """The classes that a likelihood loss picks and their weights, with an axis for the classes."""

    @staticmethod
    def applies_to(
        self: Tensor, target: Tensor, weight: Tensor | None, ranks: tuple[int, ...]
    ) -> bool:
        if self.dim() not in ranks or self.numel() == 0 or not same_floats(self, weight):
            return False
        axis = min(1, self.dim() - 1)
        return (
            target.dtype in (torch.int64, torch.uint8)
            and target.device == self.device
            and target.shape == self.shape[:axis] + self.shape[axis + 1 :]
            and (weight is None or weight.shape == (self.shape[axis],))
        )

    def __init__(self, like: Tensor, target: Tensor, weight: Tensor | None, ignored: int) -> None:
        self.axis = min(1, like.dim() - 1)
        target = target.long().unsqueeze(self.axis)
        self.counted = target != ignored
        self.classes = target * self.counted
        if weight is None:
            self.weights = self.counted.to(torch.promote_types(like.dtype, torch.float32))
        else:
            picked = weight.index_select(0, self.classes.reshape(-1)).view(target.shape)
            self.weights = torch.where(self.counted, widened(picked), 0)


def _define_nll_loss(name: str, ranks: tuple[int, ...]) -> None:
    @composes(f"{name}_forward")
    def forward(
        self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int
    ) -> Any:
        if not _Targets.applies_to(self, target, weight, ranks):
            return NotImplemented
        targets = _Targets(self, target, weight, ignored)
        picked = self.gather(targets.axis, targets.classes)
        losses = torch.where(targets.counted, -picked * targets.weights, 0)
        if reduction == _NONE and self.dim() > 1:
            return losses.squeeze(targets.axis).to(self.dtype), self.new_zeros(())
        total, total_weight = losses.sum(), targets.weights.sum()
        loss = total / total_weight if reduction == _MEAN else total
        return loss.to(self.dtype), total_weight.to(self.dtype)

    @composes(f"{name}_backward")
    def backward(
        d_loss: Tensor,
        self: Tensor,
        target: Tensor,
        weight: Tensor | None,
        reduction: int,
        ignored: int,
        total_weight: Tensor,
    ) -> Any:
        shape = target.shape if reduction == _NONE else ()
        if not _Targets.applies_to(self, target, weight, ranks) or d_loss.shape != shape:
            return NotImplemented
        targets = _Targets(self, target, weight, ignored)
        d_picked = -targets.weights * (d_loss.unsqueeze(targets.axis) if shape else d_loss)
        if reduction == _MEAN:
            d_picked = (
                d_picked / targets.weights.sum()
            )  # A half `total_weight` may have overflowed.
        d_picked = torch.where(targets.counted, d_picked, 0).to(self.dtype)
        classes = torch.arange(self.shape[targets.axis], device=self.device)
        classes = classes.view(-1, *[1] * (self.dim() - 1 - targets.axis))
        return torch.where(classes == targets.classes, d_picked, 0).contiguous()


_define_nll_loss("nll_loss", ranks=(1, 2))
_define_nll_loss("nll_loss2d", ranks=(4,))
