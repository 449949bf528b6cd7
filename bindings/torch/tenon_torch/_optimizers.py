"""SGD, Adam and AdamW as they come take their step in one pass over memory.

PyTorch's default is a pass for each term. Its own `fused=True` would change what a checkpoint
holds, so this replaces only the arithmetic, and the state and options are as on CUDA.
Adagrad's fused step has no operator of its own, and is composed here.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import tenon

from ._compositions.table import widened
from ._devices import DEVICE_TYPE, DEVICES
from ._patching import untraced

_PLAIN_TYPES = {Tensor, torch.nn.Parameter}


def install() -> None:
    adam = {"beta1", "beta2", "eps", "amsgrad", "decoupled_weight_decay"}
    _replace("adam", _adam, adam)
    _replace("sgd", _sgd, {"momentum", "dampening", "nesterov"})
    for overload in ("", ".tensor_lr"):
        torch.library.impl(f"aten::_fused_adagrad_{overload}", "PrivateUse1", untraced(_adagrad))


def _replace(name: str, step: Callable[..., None], own_options: set[str]) -> None:
    """`step` is for lists of one device and dtype. Any further option leaves it to PyTorch."""
    module, function = sys.modules[f"torch.optim.{name}"], f"_multi_tensor_{name}"
    by_terms = getattr(module, function)
    known = own_options | {"lr", "weight_decay", "maximize"}

    @functools.wraps(by_terms)
    def either(*lists: Any, **options: Any) -> None:
        if torch.compiler.is_compiling() or not _are_plain(lists, options, known):
            by_terms(*lists, **options)
            return
        groups = torch.optim.Optimizer._group_tensors_by_device_and_dtype(list(lists))
        for (device, dtype), (group, _) in groups.items():
            if dtype.is_floating_point and _has_kernel(device, name):
                step(*group, **{option: options[option] for option in options.keys() & known})
            else:
                by_terms(*group, **options)

    setattr(module, function, either)


def _are_plain(lists: tuple[Any, ...], options: dict[str, Any], known: set[str]) -> bool:
    """SGD's first step is not: it has None for each velocity, and fills those in."""
    return (
        bool(lists and lists[0])
        and lists[0][0].device.type == DEVICE_TYPE
        and all({*map(type, each)} <= _PLAIN_TYPES for each in lists)
        and not any(isinstance(value, Tensor) for value in options.values())
        and not any(options[option] for option in options.keys() - known)
    )


@functools.cache
def _has_kernel(device: torch.device, name: str) -> bool:
    """Without one, the terms may still have kernels that keep them on the device."""
    if device.type != DEVICE_TYPE:
        return False
    lists = [[tenon.empty(2, device=DEVICES[device.index])] for _ in range(4)]
    args = [*lists, [1.0], 0.0, 0.0, 0.0, 0.0] if name == "adam" else [*lists[:2], 0.0]
    return tenon.operator(f"{name}_step").accepts(*args)


def _adam(*lists: list[Tensor], decoupled_weight_decay: bool, **options: Any) -> None:
    torch._foreach_add_(lists[-1], torch.tensor(1.0, device="cpu"), alpha=1.0)  # The counts.
    (torch._fused_adamw_ if decoupled_weight_decay else torch._fused_adam_)(*lists, **options)


def _sgd(params: list[Tensor], grads: list[Tensor], buffers: list[Tensor], **options: Any) -> None:
    velocities = buffers if options["momentum"] != 0 else []
    torch._fused_sgd_(params, grads, velocities, is_first_step=False, **options)


def _adagrad(
    *lists: list[Tensor],
    lr: float | Tensor,
    lr_decay: float,
    weight_decay: float,
    eps: float,
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    """Tensor by tensor, with no wait for the device."""

    def store(target: Tensor, value: Tensor) -> None:
        target.copy_(value if found_inf is None else target.where(found_inf.view(()) != 0, value))

    for param, grad, total, step in list(zip(*lists, strict=True)):
        slope = widened(grad)
        if grad_scale is not None:
            slope = slope / grad_scale.view(())
            store(grad, slope)
        slope = -slope if maximize else slope
        slope = slope.add(param, alpha=weight_decay) if weight_decay else slope
        squares = widened(total).addcmul(slope, slope)
        rate = lr / (1 + (step.to(slope.dtype) - 1) * lr_decay)
        store(param, param - rate.view(()) * slope / (squares.sqrt() + eps))
        store(total, squares)
