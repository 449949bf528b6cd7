"""Plugins that are installed as wheels, and found through the `tenon.plugins` entry point."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import Distribution, EntryPoint

GROUP = "tenon.plugins"


@dataclass(frozen=True)
class PluginPackage:
    """One entry point. If it is broken it has an `error`, and no module or path."""

    name: str
    module: ModuleType | None = None
    path: Path | None = None
    """Of the plugin's library or manifest."""
    error: str | None = None

    @property
    def complaint(self) -> str:
        return f'the {GROUP} entry point "{self.name}" is left out: {self.error}'


def find_packages(disabled: str) -> list[PluginPackage]:
    """Imports the module of each entry point, but for those that `disabled` lists."""
    # Whatever stands between the names is the core's to judge.
    names = {_plugin_name(name) for name in re.findall(r"[\w-]+", disabled)}
    return [
        entry if isinstance(entry, PluginPackage) else _load(entry)
        for entry in _entry_points()
        if _plugin_name(entry.name) not in names
    ]


def search_path(given: str, packages: list[PluginPackage]) -> str:
    """TENON_PLUGIN_PATH, with the wheels' plugins after those that are `given`."""
    paths = [given, *(str(package.path) for package in packages if package.path)]
    return ":".join(filter(None, paths))


def _plugin_name(typed: str) -> str:
    return typed.lower().replace("-", "_")


def _entry_points() -> Iterator[EntryPoint | PluginPackage]:
    from importlib.metadata import distributions  # It is slow to import.

    seen = set()
    # One at a time, as entry_points() fails as a whole if any distribution's list is damaged.
    for distribution in distributions():
        try:
            entries = distribution.entry_points.select(group=GROUP)
        except Exception as error:
            if _mentions_group(distribution):
                reason = f"its entry_points.txt is damaged: {_describe(error)}"
                yield PluginPackage(distribution.name, error=reason)
            continue
        for entry in entries:
            if (entry.name, entry.value) not in seen:
                seen.add((entry.name, entry.value))
                yield entry


def _mentions_group(distribution: Distribution) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return GROUP in (distribution.read_text("entry_points.txt") or "")
    return False


def _load(entry: EntryPoint) -> PluginPackage:
    try:
        # What a package prints must not end up in the JSON of the `tenon` command.
        with contextlib.redirect_stdout(sys.stderr):
            target = entry.load()
            path = _locate(entry.name, target).absolute()
        if not path.is_file():
            raise FileNotFoundError(f"{path} is not a file")
        if ":" in str(path):
            raise ValueError(f'{path} has a ":", which no plugin\'s path may')
        return PluginPackage(entry.name, importlib.import_module(entry.module), path)
    except (Exception, SystemExit) as error:
        return PluginPackage(entry.name, error=f"{entry.value}: {_describe(error)}")


def _locate(name: str, target: object) -> Path:
    """From a path, a function that gives one, or a module that has the plugin beside it."""
    if not isinstance(target, ModuleType):
        path = target() if callable(target) else target
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"expected a module or a path, given {type(path).__name__}")
        return Path(path)
    folders = getattr(target, "__path__", None) or [Path(target.__file__ or "").parent]
    files = (f"{name}.json", f"libtenon_{name}.so")
    for path in (Path(folder, file) for folder in folders for file in files):
        if path.exists():
            return path
    raise FileNotFoundError(f"neither {' nor '.join(files)} is in {', '.join(map(str, folders))}")


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
