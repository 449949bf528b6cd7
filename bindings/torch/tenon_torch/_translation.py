"""Stand-ins for PyTorch's functions and classes, which read "cuda" in arguments as "tenon"."""

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any

import torch

from ._devices import translated


def translating(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return function(*map(translated, args), **{k: translated(v) for k, v in kwargs.items()})

    return wrapper


def translating_class(original: type, module: str) -> type:
    """It makes instances of the original, and takes those for its own. Subclasses are as usual."""

    class Translating(type(original)):  # type: ignore[misc]
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return translating(original if cls is stand_in else super().__call__)(*args, **kwargs)

        def __instancecheck__(cls, instance: object) -> bool:
            if cls is stand_in:
                return isinstance(instance, original)
            return type.__instancecheck__(cls, instance)

        def __subclasscheck__(cls, subclass: type) -> bool:
            return type.__subclasscheck__(original if cls is stand_in else cls, subclass)

    stand_in: type = Translating(original.__name__, (original,), {"__module__": module})
    return stand_in


class Overridable:
    """Replaces a function or a method of tensors that `__torch_function__` is told of.

    It equals the original, as tensor subclasses and lazy modules look those up in tables, which
    may have been made before the replacement or after.
    """

    def __init__(self, owner: Any, name: str, replacement: Callable[..., Any]) -> None:
        self._original = getattr(owner, name)
        self._replacement = replacement
        functools.update_wrapper(self, self._original)
        is_method = owner is torch.Tensor
        self.__module__ = "torch" if is_method else owner.__name__
        self._pickled_as = f"Tensor.{name}" if is_method else name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._replacement(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        binds = instance is not None and hasattr(self._original, "__get__")
        return MethodType(self, instance) if binds else self

    def __eq__(self, other: object) -> bool:
        return other is self or bool(self._original == other)

    def __hash__(self) -> int:
        return hash(self._original)

    def __reduce__(self) -> str:
        return self._pickled_as

    def __repr__(self) -> str:
        return repr(self._original)
