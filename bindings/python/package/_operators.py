"""Operators as attributes, and their signatures."""

import inspect
from collections.abc import Callable
from typing import Any

from tenon import _core
from tenon._core import Operator
from tenon._errors import NotFoundError

_BY_POSITION = inspect.Parameter.POSITIONAL_OR_KEYWORD

# By tenon_arg_kind.
_HINTS = {
    1: "Tensor", 2: "Sequence[Tensor]", 3: "int", 4: "Shape", 5: "float", 6: "DTypeLike", 7: "str",
}  # fmt: skip


class _Hint(str):
    """An annotation, which a signature shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


class Namespace:
    """The operators whose names begin with one prefix."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Tools probe for these, which is no reason to start the runtime.
            raise AttributeError(name)
        try:
            found: Any = _core.operator(self._prefix + name)
        except NotFoundError as error:
            found = Namespace(f"{self._prefix}{name}::")
            if not dir(found):
                raise AttributeError(str(error), name=name, obj=self) from None
        setattr(self, name, found)
        return found

    def __dir__(self) -> list[str]:
        names = (op.name for op in _core.operators() if op.name.startswith(self._prefix))
        return sorted({name.removeprefix(self._prefix).partition("::")[0] for name in names})

    def __repr__(self) -> str:
        return f"<tenon operators {self._prefix}*>"


def module_hooks(members: dict[str, Any]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The __getattr__ and __dir__ of a module, which keeps what it has found in `members`."""
    everything = Namespace("")
    return lambda name: members.setdefault(name, getattr(everything, name)), everything.__dir__


def signature(op: Operator) -> inspect.Signature:
    inputs: list[inspect.Parameter] = []
    results: list[inspect.Parameter] = []
    returned = []
    for name, kind, takes_numbers, is_result, fallback in _core.parameters_of(op):
        hint = _HINTS[kind]
        if is_result:
            returned.append(hint)
        if takes_numbers:
            hint = hint.replace("Tensor", "Tensor | float")
        (results if is_result else inputs).append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY if is_result else _BY_POSITION,
                default=fallback[0] if fallback else inspect.Parameter.empty,
                annotation=_Hint(f"{hint} | None" if fallback == (None,) else hint),
            )
        )
    # A Python function can have no default before a parameter that has none.
    last_required = max((i for i, it in enumerate(inputs) if it.default is it.empty), default=0)
    inputs[:last_required] = [it.replace(default=it.empty) for it in inputs[:last_required]]
    result = f"tuple[{', '.join(returned)}]" if len(returned) > 1 else "".join(returned) or "None"
    return inspect.Signature(inputs + results, return_annotation=_Hint(result))
