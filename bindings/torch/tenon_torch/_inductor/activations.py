"""Activations that the library has whole, in fewer steps than PyTorch's decompositions take."""

import functools
from typing import Any

import torch
from torch._inductor import decomposition, lowering
from torch._inductor.virtualized import ops

from .tensors import is_ours

aten = torch.ops.aten

_FUNCTIONS = {aten.gelu.default: "gelu{}", aten.gelu_backward.default: "gelu{}_gradient"}


def _decomposed(usual: Any, *args: Any, **kwargs: Any) -> Any:
    is_whole = is_ours(args[0]) and args[0].is_floating_point()
    return NotImplemented if is_whole else usual(*args, **kwargs)


def _lowered(pattern: str, *operands: Any, approximate: str = "none") -> Any:
    name = pattern.format("_tanh" * (approximate == "tanh"))
    dtype = torch.promote_types(operands[0].get_dtype(), torch.float32)
    call = functools.partial(ops.inline_asm_elementwise, asm=name, dtype=dtype)
    return lowering.make_pointwise(call)(*operands)


def install() -> None:
    table = decomposition.decompositions
    for op, pattern in _FUNCTIONS.items():
        table[op] = functools.partial(_decomposed, table[op])
        lowering.register_lowering(op, broadcast=True)(functools.partial(_lowered, pattern))
    decomposition.fast_random_decomps.cache_clear()
