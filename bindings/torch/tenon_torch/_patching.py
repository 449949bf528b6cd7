"""Replacing PyTorch's functions, for good or for a while."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch

_ABSENT = object()
_known_to_torchscript: list[object] = []  # Kept, so that their ids are never reused.


def untraced(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """For a kernel in Python. Dynamo would compile it when a compiled function calls it eagerly."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
    return kernel


def replace(owner: object, name: str, replacement: object) -> None:
    # TorchScript knows PyTorch's functions by their ids, and could not compile a wrapper.
    builtins = torch.jit._builtins._get_builtin_table() if hasattr(torch.jit, "script") else {}
    if builtin := builtins.get(id(vars(owner).get(name))):
        builtins[id(replacement)] = builtin
        _known_to_torchscript.append(replacement)
    setattr(owner, name, replacement)


def copy_of(function: Any, /, **changed: object) -> Any:
    """A function that does the same, but reads other values for some of its global names."""
    names = function.__globals__ | changed if changed else function.__globals__
    copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _forwarding(*args: Any, _target: Callable[..., Any], **kwargs: Any) -> Any:
    return _target(*args, **kwargs)


class Patches:
    """Changes that can be undone together."""

    def __init__(self) -> None:
        self.originals: list[tuple[object, str, object]] = []

    def set(self, owner: object, name: str, value: object) -> None:
        is_function = isinstance(owner, FunctionType)
        old = getattr(owner, name, _ABSENT) if is_function else vars(owner).get(name, _ABSENT)
        self.originals.append((owner, name, old))
        replace(owner, name, value)

    def forward(self, function: Any, target: Callable[..., Any]) -> None:
        """Makes a Python function call another, under any decorators that it has.

        It stays the same object. So the change also reaches names that were imported earlier, and
        pickle and torch.compile still know the function.
        """
        function = inspect.unwrap(function)
        old = function.__code__
        code = _forwarding.__code__.replace(
            co_name=old.co_name, co_filename=old.co_filename, co_firstlineno=old.co_firstlineno
        )
        self.set(function, "__wrapped__", copy_of(function))
        self.set(function, "__defaults__", None)
        self.set(function, "__kwdefaults__", {"_target": target})
        self.set(function, "__code__", code)

    def wrap(self, function: Any, wrapping: Callable[[Any], Callable[..., Any]]) -> None:
        """The same, to what `wrapping` makes of the function as it was."""
        self.forward(function, wrapping(copy_of(inspect.unwrap(function))))

    def undo(self) -> None:
        while self.originals:
            owner, name, original = self.originals.pop()
            if original is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
