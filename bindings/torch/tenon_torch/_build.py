"""Compiles csrc/ against the installed PyTorch, once, and keeps the result in Tenon's cache."""

import fcntl
import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import torch

import tenon
from tenon._runtime import setting

SOURCES = Path(__file__).parent / "csrc"
OLDEST_PYTORCH = (2, 11)


def load_bridge() -> None:
    if torch.__version__ < OLDEST_PYTORCH:
        oldest = ".".join(map(str, OLDEST_PYTORCH))
        raise RuntimeError(f"tenon.torch needs PyTorch {oldest} or newer, not {torch.__version__}")
    with ExitStack() as stack:
        library = _cache_folder() / f"bridge-{_key()}.so"
        if not _is_whole(library):
            try:
                library.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                # A second process waits here, and then finds the first one's work.
                fcntl.flock(
                    stack.enter_context(library.with_suffix(".lock").open("w")), fcntl.LOCK_EX
                )
            except OSError as error:
                _say(f"the bridge cannot be cached, so each run compiles it: {error}")
                library = Path(stack.enter_context(tempfile.TemporaryDirectory())) / library.name
            if not _is_whole(library):
                _compile(library)
        torch.ops.load_library(library)


def _say(message: str) -> None:
    print(f"tenon.torch: {message}", file=sys.stderr, flush=True)


def _cache_folder() -> Path:
    if named := setting("cache_dir"):
        return Path(named).absolute() / "torch"
    # As in the core, a relative one is ignored: the working directory must not choose a library.
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "tenon/torch"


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


def _checksum(library: Path) -> bytes:
    return hashlib.sha256(library.read_bytes()).hexdigest().encode()


def _is_whole(library: Path) -> bool:
    """Loading a library that was cut short would kill the process."""
    try:
        return library.with_suffix(".sha256").read_bytes() == _checksum(library)
    except OSError:
        return False


def _compile(library: Path) -> None:
    package = Path(torch.__file__).parent
    # conda keeps the headers with those of the environment.
    headers = (package / "include", Path(sys.base_prefix, "include"))
    _say(f"compiling the bridge for PyTorch {torch.__version__}, once. It takes up to a minute.")
    # One unit, because most of the time goes to PyTorch's headers.
    unit = "".join(f'#include "{source.name}"\n' for source in sorted(SOURCES.glob("*.cpp")))
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        built = Path(folder) / library.name
        command = [
            *_compiler(),
            *("-iquote", str(SOURCES), "-I", tenon.get_include()),
            *(f"-isystem{path}" for path in headers if (path / "ATen").is_dir()),
            *("-shared", "-s", "-o", str(built), "-x", "c++", "-"),
            # These are loaded already when the bridge is, so it needs no search path of its own.
            *(f"-L{path}" for path in (tenon.get_library_dir(), package / "lib")),
            *("-ltenon", "-lc10", "-ltorch_cpu"),
        ]
        try:
            done = subprocess.run(
                command, input=unit, capture_output=True, text=True, errors="replace"
            )
        except OSError as error:
            raise RuntimeError(
                f"tenon.torch needs a C++20 compiler. Install g++, or set CXX: {error}"
            ) from None
        if done.returncode != 0:
            raise RuntimeError(f"the bridge did not compile:\n{shlex.join(command)}\n{done.stderr}")
        built.replace(library)
    library.with_suffix(".sha256").write_bytes(_checksum(library))
