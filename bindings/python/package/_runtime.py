"""Starting the runtime, and the load report."""

import json
import os
import threading
import warnings
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from tenon import _core
from tenon._errors import Error, InvalidArgumentError, InvalidStateError, PluginWarning
from tenon._packages import PluginPackage, find_packages, search_path

_Path: TypeAlias = str | os.PathLike[str]

_lock = threading.RLock()
_importing = False
_packages: list[PluginPackage] | None = None  # Set once the runtime has started.


def init(
    *,
    plugin_path: _Path | Sequence[_Path] | None = None,
    default_folders: bool = True,
    disable: str | Sequence[str] | None = None,
    patches: str | Sequence[str] | None = None,
    device: str | None = None,
    fallback: Literal["allow", "warn", "error"] | None = None,
    cache_dir: _Path | None = None,
    log: Literal["off", "error", "warn", "info", "debug"] | None = None,
    dependent_launch: Literal["on", "off"] | bool | None = None,
    probe_timeout_ms: int = 0,
) -> None:
    """Finds the plugins, and starts no driver. The first call that needs the runtime does this.

    Each option stands for the environment variable of its name, such as TENON_FALLBACK, and can be
    given only before the runtime has started. Without `default_folders`, only `plugin_path` is
    searched, and no wheel. Several paths or plugins may be given as a list.
    """
    global _packages
    texts = dict(
        plugin_path=plugin_path, disable=disable, patches=patches, device=device,
        fallback=fallback, cache_dir=cache_dir, log=log, dependent_launch=dependent_launch,
    )  # fmt: skip
    options: dict[str, Any] = {name: _encode(name, text) for name, text in texts.items()}
    has_options = any(options.values()) or probe_timeout_ms != 0 or not default_folders
    if not 0 <= probe_timeout_ms < 2**32:
        raise InvalidArgumentError(f"`probe_timeout_ms`: expected a time, given {probe_timeout_ms}")
    options.update(default_folders=bool(default_folders), probe_timeout_ms=probe_timeout_ms)

    with _lock:
        if _packages is not None:
            if has_options:
                raise InvalidStateError(
                    "options cannot be applied: the runtime has already started"
                )
            return
        packages = import_packages(options["disable"]) if default_folders else []
        if any(package.path for package in packages):
            given = _option_or_variable(options["plugin_path"], "TENON_PLUGIN_PATH")
            options["plugin_path"] = os.fsencode(search_path(given, packages))
        try:
            _core.start_runtime(options)
        except InvalidStateError:
            if has_options:
                raise
            packages = [_load_late(package) for package in packages]
        _core.register_operators()
        _packages = packages
    for package in packages:
        if package.error:
            warnings.warn(package.complaint, PluginWarning, stacklevel=2)


def plugin_packages() -> list[PluginPackage]:
    """The `tenon.plugins` entry points, broken ones too."""
    init()
    return list(_packages or ())


def load_plugin(path: _Path) -> None:
    """Adds the plugin in a library or a manifest. Loading the same file again does nothing."""
    init()
    _core.load_plugin(os.fsencode(path))


def report(*, open_devices: bool = True) -> dict[str, Any]:
    """Where the loader looked and what became of each file, as `tenon doctor --json` gives it.

    Without `open_devices` it starts no driver. Broken entry points are among its "errors".
    """
    complaints = [package.complaint for package in plugin_packages() if package.error]
    result: dict[str, Any] = json.loads(_core.load_report(open_devices))
    result["errors"] += complaints
    return result


def _option_or_variable(option: bytes | None, variable: str) -> str:
    """An empty option asks for the default, whatever the variable says."""
    return os.environ.get(variable, "") if option is None else os.fsdecode(option)


def _encode(name: str, given: Any) -> bytes | None:
    if given is None:
        return None
    if isinstance(given, bool) and name in ("fallback", "log", "dependent_launch"):
        return b"on" if given else b"off"
    separator = {"plugin_path": b":", "disable": b",", "patches": b","}.get(name, b"")
    parts = given if separator and isinstance(given, list | tuple) else [given]
    if not all(isinstance(part, str | bytes | os.PathLike) for part in parts):
        raise TypeError(f"`{name}`: expected text or a path, given {given!r}")
    encoded = separator.join(map(os.fsencode, parts))
    if b"\0" in encoded:
        raise InvalidArgumentError(f"`{name}`: expected text with no null character")
    return encoded


def import_packages(disable: bytes | None = None) -> list[PluginPackage]:
    global _importing
    if _importing:
        raise InvalidStateError("a plugin's package cannot use Tenon while Tenon is importing it")
    _importing = True
    try:
        return find_packages(_option_or_variable(disable, "TENON_DISABLE"))
    finally:
        _importing = False


def _load_late(package: PluginPackage) -> PluginPackage:
    """For a runtime that C code in this process had started already."""
    try:
        if package.path:
            _core.load_plugin(os.fsencode(package.path))
    except Error as error:
        return PluginPackage(package.name, error=str(error))
    return package
