"""Acting when a module is imported, without importing it."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

Action = Callable[[ModuleType], None]

_waiting: dict[str, list[Action]] = {}


def when_imported(name: str, action: Action) -> None:
    """Calls `action` once, with the module `name`, as soon as that has run to its end.

    That is now if it has, and otherwise before its importer goes on, which gets any exception.
    """
    module = sys.modules.get(name)
    spec = getattr(module, "__spec__", None)
    if module is not None and not getattr(spec, "_initializing", False):
        action(module)
        return
    _waiting.setdefault(name, []).append(action)
    if spec is not None:
        _watch(spec)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def _watch(spec: ModuleSpec) -> None:
    """Python clears a flag in the spec when the module has run.

    A loader of our own would miss a module that is running already. One often is: the library
    whose `import torch` has brought us here.
    """

    class Watched(type(spec)):  # type: ignore[misc]
        def __setattr__(self, attribute: str, value: object) -> None:
            super().__setattr__(attribute, value)
            # A module that has failed is not listed, and may be imported again.
            if attribute == "_initializing" and not value and self.name in sys.modules:
                self.__class__ = original
                for action in _waiting.pop(self.name, ()):
                    action(sys.modules[self.name])

    original: type = type(spec)
    spec.__class__ = Watched


class _Finder:
    """Finds what the other finders do."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                _watch(spec)
                return spec
        return None
