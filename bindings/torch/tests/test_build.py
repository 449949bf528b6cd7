"""Compiling the bridge once. A script stands in for the compiler, and nothing is loaded."""

import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import tenon
from tenon.torch import _build, _cache

COMPILER = """#!/bin/sh
echo >>"$0.runs"
while [ "$1" != -o ]; do shift; done
{ cat; wc -c <"$0.runs"; } >"$2"
"""


class Workshop:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cache = folder / "cache/torch"
        self.loaded: list[bytes] = []

    def load(self) -> None:
        _build.load_bridge(str(self.cache.parent))

    def libraries(self) -> list[Path]:
        return list(self.cache.glob("*.so"))

    def compilations(self) -> int:
        return len((self.folder / "c++.runs").read_text())


@pytest.fixture
def workshop(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Workshop:
    made = Workshop(tmp_path)
    (tmp_path / "c++").write_text(COMPILER)
    (tmp_path / "c++").chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "c++"))
    monkeypatch.setattr(_build, "SOURCES", shutil.copytree(_build.SOURCES, tmp_path / "csrc"))
    monkeypatch.setattr(_build, "_load", made.loaded.append)
    return made


def test_callers_at_the_same_time_compile_once_and_say_so(
    workshop: Workshop, capsys: pytest.CaptureFixture[str]
) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: workshop.load(), range(8)))
    assert workshop.compilations() == 1 and len(set(workshop.loaded)) == 1
    assert capsys.readouterr().err.count("compiling the bridge for PyTorch") == 1


def test_another_pytorch_or_source_is_compiled_anew(
    workshop: Workshop, monkeypatch: pytest.MonkeyPatch
) -> None:
    workshop.load()
    monkeypatch.setattr(torch.version, "git_version", "another")
    workshop.load()
    (_build.SOURCES / "call.hpp").write_text("")
    workshop.load()
    assert workshop.compilations() == len(set(workshop.loaded)) == 3


def test_other_headers_of_the_same_version_are_compiled_anew(
    workshop: Workshop, monkeypatch: pytest.MonkeyPatch
) -> None:
    workshop.load()
    include = shutil.copytree(tenon.get_include(), workshop.folder / "include")
    monkeypatch.setattr(tenon, "get_include", lambda: str(include))
    workshop.load()
    assert workshop.compilations() == 1
    (include / "tenon/cpp/tensor.hpp").write_text("")
    workshop.load()
    assert workshop.compilations() == 2


def test_a_damaged_library_is_compiled_again(workshop: Workshop) -> None:
    workshop.load()
    workshop.libraries()[0].write_bytes(workshop.loaded[0][:10])
    workshop.load()
    assert (
        workshop.compilations() == 2 and workshop.loaded[1] == workshop.libraries()[0].read_bytes()
    )


def test_the_cache_is_private_under_any_umask(workshop: Workshop) -> None:
    umask = os.umask(0)
    try:
        workshop.load()
    finally:
        os.umask(umask)
    made = [workshop.cache.parent, workshop.cache, *workshop.cache.iterdir()]
    assert [path for path in made if path.stat().st_mode & 0o077] == []


def test_a_library_that_others_could_have_written_is_not_loaded(workshop: Workshop) -> None:
    workshop.load()
    workshop.libraries()[0].chmod(0o666)
    workshop.load()
    assert workshop.compilations() == 2
    workshop.load()
    assert workshop.compilations() == 2


def test_the_cache_keeps_only_the_most_recently_used(
    workshop: Workshop, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(_cache, "MAX_BRIDGES", 2)
    for version in "abacada":
        for library in workshop.libraries():
            os.utime(library, (0, library.stat().st_mtime - 10))
        monkeypatch.setattr(torch.version, "git_version", version)
        workshop.load()
    assert workshop.compilations() == 4 and len(list(workshop.cache.iterdir())) == 2 * 2 + 1


def test_a_full_disk_is_done_without(workshop: Workshop, monkeypatch: pytest.MonkeyPatch) -> None:
    full = f"case $TMPDIR in {workshop.folder}/*) echo No space left on device >&2; exit 1; esac\n"
    (workshop.folder / "c++").write_text(COMPILER.replace("while", full + "while"))
    monkeypatch.setenv("TMPDIR", str(workshop.folder))
    monkeypatch.setattr(_build, "SCRATCH_BYTES", 0)
    monkeypatch.setattr(_cache, "_open_private", lambda _, flags: os.open("/dev/full", os.O_RDWR))
    workshop.load()
    assert len(workshop.loaded) == 1 and workshop.libraries() == []


def test_ctrl_c_ends_the_compiler_and_what_it_started(workshop: Workshop) -> None:
    pipe = workshop.folder / "pipe"
    os.mkfifo(pipe)
    (workshop.folder / "c++").write_text(f"#!/bin/sh\ncat >/dev/null\nsleep 600 >{pipe} &\nwait")

    def interrupt() -> None:
        with pipe.open() as held_by_the_child:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            held_by_the_child.read()

    thread = threading.Thread(target=interrupt, daemon=True)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        workshop.load()
    thread.join(60)
    assert not thread.is_alive() and workshop.loaded == []


def test_a_cache_that_cannot_be_written_is_done_without(
    workshop: Workshop, capsys: pytest.CaptureFixture[str]
) -> None:
    (workshop.folder / "cache").write_text("not a folder")
    workshop.load()
    assert len(workshop.loaded) == 1 and "cannot be cached" in capsys.readouterr().err


def test_a_missing_or_failing_compiler_is_named(workshop: Workshop) -> None:
    (workshop.folder / "c++").write_text("#!/bin/sh\necho no such header >&2; exit 1")
    with pytest.raises(RuntimeError, match="no such header"):
        workshop.load()
    (workshop.folder / "c++").unlink()
    with pytest.raises(RuntimeError, match="set CXX"):
        workshop.load()
    assert workshop.loaded == []
