"""Optimizers' steps, and the other calls on lists of tensors.

Each is first given the size of CUDA's chunks, a flag that is 1 after an overflow, and the lists.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

import tenon
from tenon import int16, int32, ops

from .calls import native
from .enums import torch_dtype
from .quantization import encode

_Lists = Sequence[Sequence[Tensor]]
_LATE_STEP = 1e30  # By then the averages have no bias to correct.


def _by_dtypes(*lists: Sequence[Tensor]) -> Iterator[list[list[Tensor]]]:
    """Tenon's operators take lists that have one dtype each."""
    groups: dict[tuple[torch.dtype, ...], list[tuple[Tensor, ...]]] = {}
    for place in zip(*lists, strict=True):
        groups.setdefault(tuple([each.dtype for each in place]), []).append(place)
    for group in groups.values():
        yield [list(each) for each in zip(*group, strict=True)]


def _adam(
    lists: _Lists,
    lr: float | Tensor,
    beta1: float,
    beta2: float,
    eps: float,
    step: int | Tensor,
    is_decoupled: int,
    corrects_bias: int,
    weight_decay: float,
    **loss_scale: Tensor,
) -> None:
    """The lists are of gradients, parameters, means and squares."""
    if corrects_bias and isinstance(step, Tensor):
        count = step.float().view(())
    else:
        count = torch.tensor(float(step if corrects_bias else _LATE_STEP), device="cpu")
    options = {"beta1": beta1, "beta2": beta2, "eps": eps, "weight_decay": weight_decay}
    fused = torch._fused_adamw_ if is_decoupled else torch._fused_adam_
    for gradients, parameters, means, squares in _by_dtypes(*lists):
        fused(parameters, gradients, means, squares, [], [count] * len(means), lr=lr,
              amsgrad=False, maximize=False, **options, **loss_scale)  # fmt: skip


@native
def multi_tensor_adam(
    chunk: int, overflow: Tensor, lists: _Lists, *options: Any, **loss_scale: Tensor
) -> None:
    """A fifth list has master weights, which take the step and are then rounded."""
    gradients, parameters, means, squares, *masters = lists
    _adam([gradients, *(masters or [parameters]), means, squares], *options, **loss_scale)
    if masters:
        torch._foreach_copy_(parameters, *masters)


@native
def multi_tensor_adam_capturable(
    chunk: int, overflow: Tensor, lists: _Lists, *options: Any
) -> None:
    """The last option is the inverse of the loss's scale."""
    loss_scale = {"grad_scale": options[-1].reciprocal(), "found_inf": overflow.float()}
    multi_tensor_adam(chunk, overflow, lists, *options[:-1], **loss_scale)


native(multi_tensor_adam_capturable, "multi_tensor_adam_capturable_master")


@native
def multi_tensor_adam_fp8(chunk: int, overflow: Tensor, lists: _Lists, *options: Any) -> None:
    """The parameters are codes, and the last option is their dtype."""
    gradients, parameters, means, squares, masters, scales, amaxes, inverses = lists
    _adam([gradients, masters, means, squares], *options[:-1])
    for master, codes, *numbers in zip(masters, parameters, scales, inverses, amaxes, strict=True):
        encode(master, codes.view(torch_dtype(options[-1])), *numbers)


# A float32 is the nearest bfloat16 and a signed remainder, which add up as integers.
_join = tenon.fuse(lambda high, low: high.astype(int32) * 0x10000 + low.astype(int32))
_split = tenon.fuse(
    lambda bits: (ops.shift_right(bits + 0x8000, 16).astype(int16), bits.astype(int16))
)


@native
def multi_tensor_adam_param_remainder(
    chunk: int, overflow: Tensor, lists: _Lists, *options: Any
) -> None:
    """Tensor by tensor, as the remainders are there to save the memory of whole master weights."""
    for gradient, parameter, mean, square, low in zip(*lists, strict=True):
        high = parameter.view(torch.int16)
        bits = _join(high, low)
        _adam([[gradient], [bits.view(torch.float32)], [mean], [square]], *options)
        _split(bits, out=(high, low))


@native
def multi_tensor_sgd(
    chunk: int,
    overflow: Tensor,
    lists: _Lists,
    weight_decay: float,
    momentum: float,
    dampening: float,
    lr: float,
    nesterov: bool,
    is_first: bool,
    decays_after_momentum: bool,
    factor: float,
) -> None:
    """The lists are of gradients, parameters, velocities and perhaps copies of the parameters."""
    for gradients, parameters, velocities, *copies in _by_dtypes(*lists):
        if decays_after_momentum and weight_decay:
            torch._foreach_mul_(parameters, 1 - lr * weight_decay)
        torch._fused_sgd_(
            parameters,
            gradients if factor == 1 else torch._foreach_mul(gradients, factor),
            velocities if momentum else [],
            weight_decay=0.0 if decays_after_momentum else weight_decay,
            momentum=momentum,
            lr=lr,
            dampening=dampening,
            nesterov=nesterov,
            maximize=False,
            is_first_step=is_first,
        )
        if copies:
            torch._foreach_copy_(*copies, parameters)


def _norms(tensors: Sequence[Tensor], order: float, overflow: Tensor) -> Tensor:
    """It sets `overflow` if any is not finite."""
    norms = torch.stack(torch._foreach_norm(tensors, order, dtype=torch.float32))
    overflow.masked_fill_(~norms.isfinite().all(), 1)
    return norms


@native
def multi_tensor_scale(chunk: int, overflow: Tensor, lists: _Lists, factor: float | Tensor) -> None:
    """From the first list into the second."""
    _norms(lists[0], torch.inf, overflow)
    number = factor.view(()) if isinstance(factor, Tensor) else factor
    for sources, targets in _by_dtypes(*lists):
        if sources[0].dtype == torch.float32 != targets[0].dtype:  # They may fit only once scaled.
            torch._foreach_copy_(targets, torch._foreach_mul(sources, number))
        else:
            torch._foreach_copy_(targets, sources)
            torch._foreach_mul_(targets, number)


native(multi_tensor_scale, "multi_tensor_scale_tensor")


@native
def multi_tensor_l2norm(
    chunk: int, overflow: Tensor, lists: _Lists, per_tensor: bool | None = False
) -> tuple[Tensor, Tensor]:
    norms = _norms(lists[0], 2, overflow)
    return torch.linalg.vector_norm(norms, keepdim=True), norms if per_tensor else norms[:0]


@native
def multi_tensor_unscale_l2norm(
    chunk: int, overflow: Tensor, lists: _Lists, factor: Tensor, per_tensor: bool | None = False
) -> tuple[Tensor, Tensor]:
    total, each = multi_tensor_l2norm(chunk, overflow, lists, per_tensor)
    return total * factor, each * factor
