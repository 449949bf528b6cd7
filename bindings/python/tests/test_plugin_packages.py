"""The `tenon.plugins` entry point, on distributions that are laid out as pip would."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support import run_python

SURVEY = """
    import json, warnings, tenon
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        packages = tenon.plugin_packages()
    print(json.dumps({
        "modules": {it.name: it.module.__name__ for it in packages if it.module},
        "errors": {it.name: it.error for it in packages if it.error},
        "warnings": len([it for it in warned if it.category is tenon.PluginWarning]),
        "reported": len(tenon.report(open_devices=False)["errors"]),
        "sum": (tenon.ones(2, device="minimal:0") + 1).tolist(),
    }))
"""

BROKEN = {
    "raises": ("raise KeyError('boom')", "KeyError: 'boom'"),
    "exits": ("import sys; sys.exit(3)", "SystemExit: 3"),
    "bare": ("print('noise')", "neither bare.json nor libtenon_bare.so"),
    "eager": ("import tenon; tenon.devices()", "while Tenon is importing it"),
    "absent": (None, "ModuleNotFoundError"),
}


class Site:
    def __init__(self, folder: Path, library: Path) -> None:
        self.folder = folder
        self.library = library
        self.environment = {
            "PYTHONPATH": f"{folder}:{os.environ['PYTHONPATH']}",
            "TENON_DISABLE": "opencl",
        }

    def install(self, name: str, entry: str, files: dict[str, str | Path]) -> None:
        metadata = {
            f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
            f"{name}-1.dist-info/entry_points.txt": f"[tenon.plugins]\n{entry}\n",
        }
        for relative, content in (files | metadata).items():
            path = self.folder / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(content, path) if isinstance(content, Path) else path.write_text(content)

    def install_minimal(self, code: str = "", target: str = "vendor") -> None:
        files = {"vendor/__init__.py": code, "vendor/libtenon_minimal.so": self.library}
        self.install("vendor", f"minimal = {target}", files)  # type: ignore[arg-type]


@pytest.fixture
def site(tmp_path: Path, build_root: Path) -> Site:
    return Site(tmp_path, build_root / "examples/libtenon_minimal.so")


@pytest.mark.parametrize("target", ["vendor", "vendor:PATH", "vendor:path"])
def test_an_entry_point_names_a_package_a_path_or_a_function(site: Site, target: str) -> None:
    site.install_minimal("PATH = __path__[0] + '/libtenon_minimal.so'; path = lambda: PATH", target)
    found = json.loads(run_python(SURVEY, **site.environment).stdout)
    assert (found["modules"], found["errors"], found["sum"]) == ({"minimal": "vendor"}, {}, [2, 2])


def test_a_single_module_may_have_a_manifest_beside_it(site: Site) -> None:
    manifest = json.dumps({"name": "minimal", "library": "./chip.so"})
    site.install(
        "one", "minimal = one", {"one.py": "", "minimal.json": manifest, "chip.so": site.library}
    )
    assert json.loads(run_python(SURVEY, **site.environment).stdout)["sum"] == [2, 2]


def test_a_broken_entry_point_is_reported_and_harms_nothing_else(site: Site) -> None:
    site.install_minimal()
    for name, (code, _) in BROKEN.items():
        site.install(name, f"{name} = {name}", {} if code is None else {f"{name}.py": code})
    site.install("damaged", "no equals sign", {})
    site.install("junk", "junk = junk", {"junk.py": "", "libtenon_junk.so": "no library"})

    found = json.loads(run_python(SURVEY, **site.environment).stdout)
    assert found["sum"] == [2, 2] and "damaged" in found["errors"].pop("damaged")
    assert found["warnings"] == found["reported"] == len(BROKEN) + 1
    assert found["errors"].keys() == BROKEN.keys()
    assert all(cause in found["errors"][name] for name, (_, cause) in BROKEN.items())

    command = "from tenon.__main__ import main; main()"
    done = run_python(command, "doctor", "--json", **site.environment)
    states = {plugin["name"]: plugin["state"] for plugin in json.loads(done.stdout)["plugins"]}
    assert (states["minimal"], states["junk"]) == ("loaded", "rejected")
    assert '"raises" is left out' in done.stderr and '"eager" is left out' in done.stderr


def test_a_disabled_plugins_package_is_not_imported(site: Site) -> None:
    site.install("bad", "bad = bad", {"bad.py": "import os; os._exit(1)"})
    code = "import tenon; assert tenon.plugin_packages() == []"
    for typed in ("opencl,bad", ' "OpenCL; Bad" \r'):
        run_python(code, **site.environment | {"TENON_DISABLE": typed})
    run_python("import tenon; tenon.init(disable=['opencl', 'BAD'])", **site.environment)


def test_an_empty_option_disables_no_package(site: Site) -> None:
    site.install_minimal()
    code = "import tenon; tenon.init(disable=''); assert tenon.device('minimal').index == 0"
    run_python(code, **site.environment | {"TENON_DISABLE": "minimal"})


def test_a_runtime_that_c_code_has_started_gets_the_plugins_too(site: Site) -> None:
    site.install_minimal()
    start = """
    import ctypes, tenon
    assert ctypes.CDLL(tenon.get_library_dir() + "/libtenon.so.1").tenon_init(None) == 0
    """
    assert json.loads(run_python(start + SURVEY, **site.environment).stdout)["sum"] == [2, 2]
