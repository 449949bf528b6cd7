"""Libraries that choose a device from a list of their own. docs/libraries.md is the manual."""

import functools
from pathlib import Path
from types import ModuleType

from .._imports import Action, when_imported
from . import hugging_face, lightning, safetensors
from .changes import warn_of_change

CHANGES = hugging_face.CHANGES | lightning.CHANGES | safetensors.CHANGES


def install() -> None:
    """It imports none of them."""
    for package in {name.partition(".")[0] for name in CHANGES}:
        when_imported(package, _check_layout)
    for name, changes in CHANGES.items():
        for change in changes:
            when_imported(name, functools.partial(_attempt, change))


def _attempt(change: Action, module: ModuleType) -> None:
    try:
        change(module)
    except Exception as error:
        warn_of_change(module.__name__, f"{type(error).__name__}: {error}")


def _check_layout(package: ModuleType) -> None:
    """A module that has moved would never be imported, and so would stay as it is in silence."""
    file = Path(getattr(package, "__file__", None) or "")
    if file.name != "__init__.py" or not file.is_file():
        return  # A user's script or folder of that name, or an archive.
    for name in CHANGES:
        first, *rest = name.split(".")
        path = file.parent.joinpath(*rest)
        if first == package.__name__ and not (path.is_dir() or path.with_suffix(".py").is_file()):
            warn_of_change(first, f"it has no {name}")
