"""The table of compositions, and what they share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch

Composition: TypeAlias = Callable[..., Any]

COMPOSITIONS: dict[str, Composition] = {}


def composes(*overloads: str) -> Callable[[Composition], Composition]:
    def add(composition: Composition) -> Composition:
        COMPOSITIONS.update(dict.fromkeys(overloads, composition))
        return composition

    return add


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """Halves are computed in float32, so that they are rounded only once."""
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def same_floats(*values: Any) -> bool:
    """Whether the tensors among them have one dtype, which is a float."""
    dtypes = {value.dtype for value in values if isinstance(value, torch.Tensor)}
    return len(dtypes) == 1 and dtypes.pop().is_floating_point
