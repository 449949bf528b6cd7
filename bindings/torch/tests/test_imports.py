"""when_imported(), on modules that the tests write."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec

import pytest

from tenon.torch._imports import when_imported


@pytest.fixture
def write(tmp_path, monkeypatch):
    def module_with(source):
        (tmp_path / "awaited.py").write_text(source)
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield module_with
    sys.modules.pop("awaited", None)


def test_actions_run_in_order_before_the_importer_goes_on(write):
    write("seen = []")
    when_imported("awaited", lambda module: module.seen.append(1))
    when_imported("awaited", lambda module: module.seen.append(2))
    assert importlib.util.find_spec("awaited") and "awaited" not in sys.modules
    module = importlib.import_module("awaited")
    assert module.seen == [1, 2]
    when_imported("awaited", lambda module: module.seen.append(3))
    assert module.seen == [1, 2, 3]
    assert type(module.__spec__) is ModuleSpec


def test_a_module_that_is_running_is_seen_at_its_end(write):
    write(
        "from tenon.torch._imports import when_imported\n"
        "when_imported(__name__, lambda module: module.seen.append(1))\n"
        "when_imported(__name__, lambda module: module.seen.append(2))\n"
        "seen = [0]\n"
    )
    assert importlib.import_module("awaited").seen == [0, 1, 2]


def test_an_import_that_fails_leaves_the_action_for_the_next(write):
    when_imported("awaited", lambda module: module.seen.append(1))
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("awaited")
    write("1 / 0")
    with pytest.raises(ZeroDivisionError):
        importlib.import_module("awaited")
    write("seen = []")
    assert importlib.import_module("awaited").seen == [1]
