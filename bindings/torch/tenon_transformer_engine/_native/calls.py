"""What all native calls share."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

NAME = "transformer_engine_torch"
SERVED: dict[str, Any] = {}

_P = ParamSpec("_P")
_R = TypeVar("_R")


def opaque(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Hides a function from autograd, autocast and torch.compile, as compiled code is hidden."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        with torch.no_grad(), torch._C._DisableAutocast():
            return function(*args, **kwargs)

    hidden: Callable[_P, _R] = torch.compiler.disable(call)
    return hidden


def native(function: Callable[_P, _R], name: str | None = None) -> Callable[_P, _R]:
    """Serves the native call of that name. For the package's own use, the function is unchanged."""
    SERVED[name or function.__name__] = opaque(function)
    return function


def as_matrix(x: Tensor) -> Tensor:
    return x.flatten(0, -2) if x.dim() > 1 else x.unsqueeze(0)


def reshaped(fresh: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Not a view, as autograd would forbid editing one, and clearing it would free nothing."""
    return torch.ops.aten._unsafe_view.default(fresh, shape)
