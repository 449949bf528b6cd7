"""What only CUDA can do."""

from types import ModuleType
from typing import Any, NoReturn


def refuse(what: str) -> NoReturn:
    raise NotImplementedError(f"TransformerEngine's {what} needs CUDA, and does not run on Tenon")


def stand_in(owner: str, name: str) -> type:
    """For a function or a class: it can be imported and named in an annotation, but not called."""
    if name.startswith("__"):
        raise AttributeError(f"module {owner!r} has no attribute {name!r}")

    def call(*args: Any, **kwargs: Any) -> NoReturn:
        refuse(f"{owner}.{name}")

    return type(name, (), {"__new__": call})


class RefusingModule(ModuleType):
    def __getattr__(self, name: str) -> type:
        return stand_in(self.__name__, name)
