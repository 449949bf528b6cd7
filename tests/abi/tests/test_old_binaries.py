"""What was built on, or written for, each release still works on today's libraries."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

RELEASES = sorted(Path(__file__).parent.parent.glob("[0-9]*.[0-9]*"))


class OldTree:
    """A release's samples, built with no header but that release's."""

    def __init__(self, release: Path, build_root: Path, folder: Path) -> None:
        self.release = release.name
        self.vendor = release / "vendor"
        self.folder = folder
        self.command = build_root / "bin/tenon"

        prelude = (self.vendor / "acme/prelude.cl").read_text()
        (folder / "prelude.cl.inc").write_text(json.dumps(prelude))
        acme = (*map(str, self.vendor.glob("acme/*.c")), f"-I{folder}", "-lOpenCL")
        self.plugins = {
            "minimal": self.plugin("libtenon_minimal.so", self.vendor / "minimal.c"),
            "acme": self.plugin("libtenon_acme.so", *acme),
        }
        libraries = build_root / "lib"
        flags = (f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltenon_ops", "-ltenon", "-lm")
        self.client = self.compile("client", self.vendor / "client.c", *flags)

    def compile(self, name: str, *arguments: str | Path) -> Path:
        include = self.vendor / "include"
        output = self.folder / name
        # -H lists the headers, as one of an installed Tenon could stand in for a missing copy.
        done = self.run("cc", "-std=c11", "-H", f"-I{include}", *arguments, "-o", output)
        read = re.findall(r"^\.+ (.*/tenon/.*\.h)$", done.stderr, re.M)
        assert read and all(Path(file).is_relative_to(self.vendor) for file in read), read
        return output

    def plugin(self, name: str, *arguments: str | Path) -> Path:
        return self.compile(name, "-shared", "-fPIC", "-fvisibility=hidden", *arguments)

    def run(self, *command: str | Path, path: Path | str = "") -> subprocess.CompletedProcess[str]:
        settings = {
            "TENON_PLUGIN_PATH": str(path),
            "TENON_CACHE_DIR": str(self.folder / "cache"),
            "POCL_WORK_GROUP_SPECIALIZATION": "0",
        }
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | settings)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def tenon(self, *arguments: str | Path, path: Path | str = "") -> Any:
        return json.loads(self.run(self.command, *arguments, "--json", path=path).stdout)


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def old(
    request: pytest.FixtureRequest, build_root: Path, tmp_path_factory: pytest.TempPathFactory
) -> OldTree:
    return OldTree(request.param, build_root, tmp_path_factory.mktemp("old"))


# With no fallback, acme runs today's portable kernels on its old prelude.
@pytest.mark.parametrize(
    ("plugin", "fallback"), [("host", "error"), ("minimal", "allow"), ("acme", "error")]
)
def test_an_old_client_gets_right_results(old: OldTree, plugin: str, fallback: str) -> None:
    done = old.run(old.client, plugin, fallback, path=old.plugins.get(plugin, ""))
    assert done.stdout == f"ABI {old.release} on {plugin}:0\n"


def test_no_table_of_an_old_plugin_is_refused(old: OldTree) -> None:
    report = old.tenon("doctor", path=old.plugins["acme"])
    (acme,) = (plugin for plugin in report["plugins"] if plugin["name"] == "acme")
    for table in ("device", "stream", "event", "compiler", "kernels", "patches"):
        assert acme["submodules"][table] in ("native", "patched"), acme


def test_an_old_plugin_conforms(old: OldTree) -> None:
    report = old.tenon("conform", old.plugins["minimal"], "--quick", "--filter=-OP")
    assert report["ok"] and report["summary"]["passed_by"]["vendor"] > 0


@pytest.mark.parametrize("sample", ["plain.json", "lenient.json"])
def test_an_old_manifest_opens(old: OldTree, tmp_path: Path, sample: str) -> None:
    folder = tmp_path / "lib"
    folder.mkdir()
    shutil.copy(old.plugins["minimal"], folder / "libminimal.so.3")
    shutil.copy(old.vendor / sample, folder / "minimal.json")
    assert "minimal:0" in [each["id"] for each in old.tenon("devices", path=folder)["devices"]]


def test_an_old_list_of_expected_failures_holds(old: OldTree) -> None:
    helper = old.folder / "helper.c"
    helper.write_text("#include <tenon/base.h>\nTENON_API void helper(void) {}\n")
    plugin = old.plugin("leaky.so", old.vendor / "minimal.c", helper)
    listed = old.vendor / "expected-failures.txt"
    report = old.tenon("conform", plugin, "--filter", "EXP", "--expected-failures", listed)
    assert report["ok"] and not report["problems"]
    (case,) = (case for case in report["cases"] if case["outcome"] == "expected_failure")
    assert case["rule"] == "EXP-2" and "It exports a helper" in case["reason"]
