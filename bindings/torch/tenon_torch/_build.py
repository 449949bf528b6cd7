"""Compiles csrc/ against the installed PyTorch, once, and keeps the result in Tenon's cache."""

import ctypes
import errno
import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import torch

import tenon

from . import _cache

SOURCES = Path(__file__).parent / "csrc"
OLDEST_PYTORCH = (2, 11)
SCRATCH_BYTES = 32 << 20  # Enough for the compiler's files.
_MFD_CLOEXEC = 1


def load_bridge(cache_dir: str) -> None:
    """With no `cache_dir` it is compiled each time."""
    if torch.__version__ < OLDEST_PYTORCH:
        oldest = ".".join(map(str, OLDEST_PYTORCH))
        raise RuntimeError(f"tenon.torch needs PyTorch {oldest} or newer, not {torch.__version__}")
    _load(_cached_or_compiled(Path(cache_dir, "torch")) if cache_dir else _compile())


def _cached_or_compiled(folder: Path) -> bytes:
    entry = _cache.Entry(folder, _key())
    if code := entry.read():
        return code
    try:
        with entry.locked():
            if not (code := entry.read()):
                code = _compile(folder)
                entry.write(code)
    except OSError as error:
        _print_notice(f"the bridge cannot be cached, so each run compiles it: {error}")
    return code or _compile()


def _load(code: bytes) -> None:
    """From memory, so that what runs is what was checked, and no disk need have room for it."""
    # conda's Python lacks os.memfd_create(). The file stays open, as the loader knows it by path.
    file = ctypes.CDLL(None, use_errno=True).memfd_create(b"tenon-torch-bridge", _MFD_CLOEXEC)
    if file < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with open(file, "wb", closefd=False) as writer:
        writer.write(code)
    ctypes.CDLL(f"/proc/self/fd/{file}")


def _print_notice(message: str) -> None:
    print(f"tenon.torch: {message}", file=sys.stderr, flush=True)


def _compiler() -> list[str]:
    return [
        *shlex.split(os.environ.get("CXX") or "c++"),
        *("-std=c++20", "-O1", "-DNDEBUG", "-fPIC", "-fvisibility=hidden"),
        "-DAT_PER_OPERATOR_HEADERS",
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *shlex.split(os.environ.get("CXXFLAGS", "")),
    ]


def _key() -> str:
    """All that the library depends on. It holds no path, so installations can share one."""
    versions = (torch.__version__, torch.version.git_version, sys.version, tenon.__version__)
    digest = hashlib.sha256(repr((versions, os.uname().machine, _compiler())).encode())
    folders = os.walk(tenon.get_include(), followlinks=True)
    headers = [Path(folder, name) for folder, _, names in folders for name in names]
    for source in (*sorted(SOURCES.glob("*.[ch]pp")), *sorted(headers)):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:24]


def _compile(*spare_folders: Path) -> bytes:
    """It works in the first folder that has room."""
    _print_notice(
        f"compiling the bridge for PyTorch {torch.__version__}, once. It takes up to a minute."
    )
    failures = []
    for parent in map(
        str, (os.environ.get("TMPDIR") or "/tmp", *spare_folders, "/tmp", "/dev/shm")
    ):
        try:
            with tempfile.TemporaryDirectory(dir=parent) as folder:
                return _compile_in(Path(folder).absolute())
        except OSError as error:
            failures.append(f"{parent}: {error.strerror}")
    raise RuntimeError(f"tenon.torch has nowhere to compile. Set TMPDIR: {'; '.join(failures)}")


def _compile_in(folder: Path) -> bytes:
    if shutil.disk_usage(folder).free < SCRATCH_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    package = Path(torch.__file__).parent
    # conda keeps the headers with those of the environment.
    headers = (package / "include", Path(sys.base_prefix, "include"))
    # One unit, because most of the time goes to PyTorch's headers.
    unit = "".join(f'#include "{source.name}"\n' for source in sorted(SOURCES.glob("*.cpp")))
    built = folder / "bridge.so"
    command = [
        *_compiler(),
        *("-pipe", "-iquote", str(SOURCES), "-I", tenon.get_include()),
        *(f"-isystem{path}" for path in headers if (path / "ATen").is_dir()),
        *("-shared", "-s", "-o", str(built), "-x", "c++", "-"),
        # These are loaded already when the bridge is, so it needs no search path of its own.
        *(f"-L{path}" for path in (tenon.get_library_dir(), package / "lib")),
        *("-ltenon", "-ltenon_ops", "-lc10", "-ltorch_cpu"),
    ]
    status, log = _run(command, unit, folder)
    if status == 0:
        return built.read_bytes()
    for number in (errno.ENOSPC, errno.EDQUOT):
        if os.strerror(number) in log:
            raise OSError(number, os.strerror(number))
    raise RuntimeError(f"the bridge did not compile:\n{shlex.join(command)}\n{log}")


def _run(command: list[str], unit: str, folder: Path) -> tuple[int, str]:
    """Ctrl-C ends the compiler, and the programs that it has started."""
    try:
        compiler = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env=os.environ | {"TMPDIR": str(folder), "LC_ALL": "C"},
            process_group=0,
        )
    except OSError as error:
        raise RuntimeError(
            f"tenon.torch needs a C++20 compiler. Install g++, or set CXX: {error}"
        ) from None
    with compiler:
        try:
            log, _ = compiler.communicate(unit)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(compiler.pid, signal.SIGKILL)
            raise
    return compiler.returncode, log
