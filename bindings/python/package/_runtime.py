"""Starting the runtime, and the load report."""

import json
import os
import threading
import warnings
from typing import Any, Literal

from tenon import _core
from tenon._errors import Error, InvalidArgumentError, InvalidStateError, PluginWarning
from tenon._packages import PluginPackage, find_packages, search_path

_lock = threading.RLock()
_importing = False
_packages: list[PluginPackage] | None = None  # Set once the runtime has started.
_given: dict[str, str] = {}


def init(
    *,
    plugin_path: str | os.PathLike[str] | None = None,
    default_folders: bool = True,
    disable: str | None = None,
    patches: str | None = None,
    device: str | None = None,
    fallback: Literal["allow", "warn", "error"] | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    log: Literal["off", "error", "warn", "info", "debug"] | None = None,
    dependent_launch: Literal["on", "off"] | None = None,
    probe_timeout_ms: int = 0,
) -> None:
    """Finds the plugins, and starts no driver. The first call that needs the runtime does this.

    Each option stands for the environment variable of its name, such as TENON_FALLBACK, and can be
    given only before the runtime has started. Without `default_folders`, only `plugin_path` is
    searched, and no wheel.
    """
    global _packages
    texts = dict(
        plugin_path=plugin_path, disable=disable, patches=patches, device=device,
        fallback=fallback, cache_dir=cache_dir, log=log, dependent_launch=dependent_launch,
    )  # fmt: skip
    options: dict[str, Any] = {name: _encode(name, text) for name, text in texts.items()}
    has_options = any(texts.values()) or probe_timeout_ms != 0 or not default_folders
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
        packages = import_packages(disable) if default_folders else []
        if any(package.path for package in packages):
            given = os.fspath(plugin_path or os.environ.get("TENON_PLUGIN_PATH", ""))
            options["plugin_path"] = os.fsencode(search_path(given, packages))
        try:
            _core.start_runtime(options)
        except InvalidStateError:
            if has_options:
                raise
            packages = [_load_late(package) for package in packages]
        _core.register_operators()
        _given.update({name: os.fspath(text) for name, text in texts.items() if text})
        _packages = packages
    for package in packages:
        if package.error:
            warnings.warn(package.complaint, PluginWarning, stacklevel=2)


def setting(name: str) -> str | None:
    """The option of init() that has this name, or else its environment variable."""
    return _given.get(name) or os.environ.get(f"TENON_{name.upper()}") or None


def plugin_packages() -> list[PluginPackage]:
    """The `tenon.plugins` entry points, broken ones too."""
    init()
    return list(_packages or ())


def load_plugin(path: str | os.PathLike[str]) -> None:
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


def _encode(name: str, text: str | os.PathLike[str] | None) -> bytes | None:
    encoded = None if text is None else os.fsencode(text)
    if encoded and b"\0" in encoded:
        raise InvalidArgumentError(f"`{name}`: expected text with no null character")
    return encoded


def import_packages(disable: str | None = None) -> list[PluginPackage]:
    global _importing
    if _importing:
        raise InvalidStateError("a plugin's package cannot use Tenon while Tenon is importing it")
    _importing = True
    try:
        return find_packages(disable or os.environ.get("TENON_DISABLE", ""))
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
