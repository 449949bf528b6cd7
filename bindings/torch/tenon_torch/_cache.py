"""The folder of compiled bridges. Nothing that another user could have written is loaded."""

import fcntl
import hashlib
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# The most recently used are kept, so that a few environments can take turns.
MAX_BRIDGES = 8
_ABANDONED_AFTER_SECONDS = 3600


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _checksum(code: bytes) -> bytes:
    return hashlib.sha256(code).hexdigest().encode()


def _make_private(folder: Path) -> None:
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir():
            each.mkdir(mode=0o700, exist_ok=True)
    status = folder.stat()
    if status.st_uid == os.geteuid() and not _is_private(status):
        folder.chmod(0o700)
    if not _is_private(folder.stat()):
        raise PermissionError(f"another user can write {folder}")


class Entry:
    """One bridge. Reading fails quietly, and writing raises OSError."""

    def __init__(self, folder: Path, key: str) -> None:
        self.library = folder / f"bridge-{key}.so"
        self._checksum = self.library.with_suffix(".sha256")

    def read(self) -> bytes | None:
        """None unless it is private and whole. Loading one that was cut short would kill us."""
        with suppress(OSError):
            if not _is_private(self.library.parent.stat()):
                return None
            with open(self.library, "rb", opener=_open_private) as file:
                code = file.read() if _is_private(os.fstat(file.fileno())) else None
            if code is not None and _checksum(code) == self._checksum.read_bytes():
                with suppress(OSError):
                    os.utime(self.library)
                return code
        return None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A second process waits here, and then finds the first one's work."""
        _make_private(self.library.parent)
        with open(self.library.with_name("lock"), "w", opener=_open_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def write(self, code: bytes) -> None:
        """Needs the lock."""
        self._make_room()
        try:
            for path, content in ((self.library, code), (self._checksum, _checksum(code))):
                with open(path, "xb", opener=_open_private) as file:
                    file.write(content)
        except BaseException:
            self.library.unlink(missing_ok=True)
            raise

    def _make_room(self) -> None:
        """Also removes this entry, and what compilations that were killed have left."""
        folder = self.library.parent
        others = [each for each in folder.glob("bridge-*.so") if each != self.library]
        others.sort(key=lambda each: each.lstat().st_mtime, reverse=True)
        kept = {each.stem for each in others[: MAX_BRIDGES - 1]}
        for each in folder.glob("bridge-*"):
            if each.stem not in kept:
                each.unlink(missing_ok=True)
        for each in folder.glob("tmp*/"):
            if each.lstat().st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(each, ignore_errors=True)
