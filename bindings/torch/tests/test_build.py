"""Compiling the bridge once. A script stands in for the compiler, and nothing is loaded."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import tenon
from tenon.torch import _build

COMPILER = """#!/bin/sh
echo >>"$0.runs"
while [ "$1" != -o ]; do shift; done
cat >"$2"
"""


class Workshop:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.loaded: list[Path] = []

    def compilations(self) -> int:
        return len((self.folder / "c++.runs").read_text())


@pytest.fixture
def workshop(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Workshop:
    made = Workshop(tmp_path)
    (tmp_path / "c++").write_text(COMPILER)
    (tmp_path / "c++").chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "c++"))
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(_build, "SOURCES", shutil.copytree(_build.SOURCES, tmp_path / "csrc"))
    monkeypatch.setattr(type(torch.ops), "load_library", lambda _, path: made.loaded.append(path))
    return made


def test_callers_at_the_same_time_compile_once_and_say_so(
    workshop: Workshop, capsys: pytest.CaptureFixture[str]
) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: _build.load_bridge(), range(8)))
    assert workshop.compilations() == 1 and len(set(workshop.loaded)) == 1
    assert capsys.readouterr().err.count("compiling the bridge for PyTorch") == 1


def test_another_pytorch_or_source_is_compiled_anew(
    workshop: Workshop, monkeypatch: pytest.MonkeyPatch
) -> None:
    _build.load_bridge()
    monkeypatch.setattr(torch.version, "git_version", "another")
    _build.load_bridge()
    (_build.SOURCES / "call.hpp").write_text("")
    _build.load_bridge()
    assert workshop.compilations() == len(set(workshop.loaded)) == 3


def test_other_headers_of_the_same_version_are_compiled_anew(
    workshop: Workshop, monkeypatch: pytest.MonkeyPatch
) -> None:
    _build.load_bridge()
    include = shutil.copytree(tenon.get_include(), workshop.folder / "include")
    monkeypatch.setattr(tenon, "get_include", lambda: str(include))
    _build.load_bridge()
    assert workshop.compilations() == 1
    (include / "tenon/cpp/tensor.hpp").write_text("")
    _build.load_bridge()
    assert workshop.compilations() == 2


def test_a_relative_cache_home_is_ignored(
    workshop: Workshop, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(workshop.folder)
    monkeypatch.delenv("TENON_CACHE_DIR")
    monkeypatch.setenv("HOME", str(workshop.folder / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", "here")
    _build.load_bridge()
    assert workshop.loaded[0].parent == workshop.folder / "home/.cache/tenon/torch"


def test_a_damaged_library_is_compiled_again(workshop: Workshop) -> None:
    _build.load_bridge()
    whole = workshop.loaded[0].read_bytes()
    workshop.loaded[0].write_bytes(whole[:10])
    _build.load_bridge()
    assert workshop.loaded[1].read_bytes() == whole


def test_a_cache_that_cannot_be_written_is_done_without(
    workshop: Workshop, capsys: pytest.CaptureFixture[str]
) -> None:
    (workshop.folder / "cache").write_text("not a folder")
    _build.load_bridge()
    assert len(workshop.loaded) == 1 and "cannot be cached" in capsys.readouterr().err


def test_a_missing_or_failing_compiler_is_named(workshop: Workshop) -> None:
    (workshop.folder / "c++").write_text("#!/bin/sh\necho no such header >&2; exit 1")
    with pytest.raises(RuntimeError, match="no such header"):
        _build.load_bridge()
    (workshop.folder / "c++").unlink()
    with pytest.raises(RuntimeError, match="set CXX"):
        _build.load_bridge()
    assert workshop.loaded == []
