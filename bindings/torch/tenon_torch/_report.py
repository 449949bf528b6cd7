"""Tells `tenon run` what ran where, by lines of JSON in the file that it names."""

import atexit
import json
import os
from contextlib import suppress

from ._devices import DEVICES, are_inherited, bridge


def install() -> None:
    """A process that is killed leaves only its first line."""
    if path := os.environ.get("TENON_RUN_REPORT"):
        _append(path, {"started": True})
        atexit.register(_finish, path)


def _finish(path: str) -> None:
    if are_inherited():
        return
    used = []
    for device in DEVICES:
        stats = device.memory_stats()
        if stats["allocations"]:
            peak = stats["peak_reserved_bytes"]
            used.append({"id": device.id, "name": device.name, "peak_bytes": peak})
    _append(path, {"devices": used, "fallbacks": bridge.fallbacks()})


def _append(path: str, entry: dict[str, object]) -> None:
    """In one write, as other ranks have the file too. It is gone if `tenon run` has ended."""
    with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb", 0) as file:
        file.write(json.dumps(entry).encode() + b"\n")
