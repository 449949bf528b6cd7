"""Tells the tracer what eager operators return, where PyTorch guesses it from the device."""

import functools
from typing import Any

import torch
from torch._decomp import decompositions
from torch._subclasses import fake_impls

from .tensors import is_ours

aten = torch.ops.aten


def _convolution_like_ours(usual: Any, mode: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
    """PyTorch takes the results on a device that it does not know to be contiguous."""
    results = usual(mode, op, *args, **kwargs)
    factors = args[1:3] if op is aten.convolution_backward.default else args[:2]
    formats = {*map(torch._prims_common.suggest_memory_format, factors)} - {torch.contiguous_format}
    if not is_ours(args[0]) or args[0].dtype == torch.float64 or not formats:
        return results

    def laid_out(result: Any) -> Any:
        is_image = result is not None and result.dim() > 1
        return torch.empty_like(result, memory_format=min(formats, key=str)) if is_image else result

    with mode:
        return tuple(map(laid_out, results)) if isinstance(results, tuple) else laid_out(results)


def _batch_norm_like_ours(usual: Any, *args: Any) -> Any:
    """Outside training it saves no statistics, as on the CPU."""
    result, mean, scale, *running = usual(*args)
    if is_ours(result) and not args[5]:
        mean, scale = mean.new_zeros(0), scale.new_zeros(0)
    return result, mean, scale, *running


def install() -> None:
    usual = decompositions.native_batch_norm_helper
    decompositions.native_batch_norm_helper = functools.partial(_batch_norm_like_ours, usual)
    fakes = fake_impls.op_implementations_dict
    for op in (aten.convolution.default, aten.convolution_backward.default):
        fakes[op] = functools.partial(_convolution_like_ours, fakes[op])
