"""The kinds of change that a library needs. Each is given the module that it is for."""

import functools
import inspect
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .._imports import Action
from .retargeting import retarget

Changes = dict[str, list[Action]]  # By the module's name.


def like_cuda(*paths: str) -> list[Action]:
    """Retargets functions, such as "set_seed" or "Trainer.train"."""

    def change(path: str, module: ModuleType) -> None:
        retarget(inspect.getattr_static(*_locate(module, path)))

    return [functools.partial(change, path) for path in paths]


def rebind(name: str, value: object) -> Action:
    """Changes what a name means in this module alone."""

    def change(module: ModuleType) -> None:
        getattr(module, name)
        setattr(module, name, value)

    return change


def after(path: str, then: Callable[..., None]) -> Action:
    """Calls `then` after a method, with its arguments by name."""

    def change(module: ModuleType) -> None:
        owner, name = _locate(module, path)
        method = getattr(owner, name)
        signature = inspect.signature(method)

        @functools.wraps(method)
        def followed(*args: Any, **kwargs: Any) -> Any:
            result = method(*args, **kwargs)
            try:
                then(**signature.bind(*args, **kwargs).arguments)
            except (AttributeError, TypeError) as error:
                warn_of_change(module.__name__, error)
            return result

        setattr(owner, name, followed)

    return change


def _locate(module: ModuleType, path: str) -> tuple[Any, str]:
    *classes, name = path.split(".")
    return functools.reduce(getattr, classes, module), name


def warn_of_change(module: str, cause: object) -> None:
    warnings.warn(
        f"Tenon cannot adapt this version of {module} ({cause}), so it may pick the CPU or CUDA. "
        'Name the device "tenon" yourself, or install a version that docs/libraries.md lists.',
        RuntimeWarning,
        stacklevel=2,
    )


def warn_of_choice(chooser: str, device: object) -> None:
    warnings.warn(
        f"{chooser} has picked {device} and not Tenon. Either it chose before "
        "tenon.torch.register(), or docs/libraries.md does not list this version of it.",
        RuntimeWarning,
        stacklevel=4,
    )
