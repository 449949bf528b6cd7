"""Starting and ending: each test has a process of its own."""

import json
import shutil
from pathlib import Path

import pytest

import tenon
from support import run_python


def test_importing_starts_nothing_and_options_apply_once() -> None:
    run_python("""
        import sys, tenon
        assert not {"torch", "numpy"} & set(sys.modules)
        assert not hasattr(tenon.ops, "__wrapped__") and not hasattr(tenon, "nothing")

        def refused(error, **options):
            try:
                tenon.init(**options)
            except error as raised:
                return str(raised)

        assert "fallback" in refused(tenon.InvalidArgumentError, fallback="never")
        assert "maybe" in refused(tenon.InvalidArgumentError, dependent_launch="maybe")
        assert "null" in refused(tenon.InvalidArgumentError, device="sim\\0")
        tenon.init(device="sim:1")
        assert not any(it["started"] for it in tenon.report(open_devices=False)["plugins"])
        assert tenon.empty(1).device.id == "sim:1"
        assert "already started" in refused(tenon.InvalidStateError, log="off")
    """)


def test_exit_is_quiet_with_everything_alive_and_work_queued() -> None:
    code = """
        import threading, numpy as np, tenon
        host = np.from_dlpack(tenon.from_dlpack(np.ones(3)) + 1)
        stream = tenon.Stream("sim:0").__enter__()
        wrapped = tenon.Stream.wrap(stream.native)
        x = tenon.ones(4)
        capsule, lent = x.__dlpack__(), tenon.from_dlpack(x.__dlpack__())
        with tenon.capture() as graph:
            y = lent + x
        graph.launch()
        event, cycle = tenon.Event().record(), [x + x]
        cycle.append(cycle)

        def work(big=tenon.ones(10000, device="host")):
            while True:
                np.from_dlpack(big + big)
                started.set()

        started = threading.Event()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
    """
    done = run_python(code, TENON_SIM="lazy=on", TENON_FALLBACK="allow")
    assert done.stdout + done.stderr == ""


def test_a_forked_child_gets_an_error_and_the_parent_goes_on() -> None:
    run_python("""
        import os, sys, tenon
        x = tenon.tensor([1.0], device="sim:0")
        lent = tenon.from_dlpack(x.__dlpack__())
        y = lent + x
        if os.fork() == 0:
            try:
                x + x
            except tenon.InvalidStateError:
                sys.exit(0)
            sys.exit(1)
        assert os.wait()[1] == 0 and y.item() == 2
    """)


def test_devices_are_listed_and_described() -> None:
    host = tenon.device("host")
    assert {host, tenon.Device("minimal:0")} <= set(tenon.devices())
    assert (host.id, host.plugin, tenon.device("sim:1").index) == ("host:0", "host", 1)
    assert host.name and host.memory_bytes > 0 and tenon.bfloat16 in host.dtypes
    assert host.submodule("stream") == "emulated"


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [("acme:0", tenon.NotFoundError, 'no plugin called "acme"'), ("host:1", LookupError, "has 1"),
     ("host\0", ValueError, "null"), ("\udc80", UnicodeError, None), (0, TypeError, "given int")],
)  # fmt: skip
def test_a_bad_device_is_never_swapped_for_another(
    name: str, error: type[Exception], message: str | None
) -> None:
    with pytest.raises(error, match=message):
        tenon.zeros(1, device=name)


def test_a_bad_file_is_an_error_and_is_in_the_report(tmp_path: Path) -> None:
    path = tmp_path / "libtenon_\udcff.so"
    path.write_text("no library")
    with pytest.raises(tenon.Error, match="libtenon_"):
        tenon.load_plugin(path)
    plugins = tenon.report(open_devices=False)["plugins"]
    assert [it["state"] for it in plugins if str(tmp_path) in it["path"]] == ["rejected"]


def test_the_command_runs_from_the_package() -> None:
    command = "from tenon.__main__ import main; main()"
    listed = json.loads(run_python(command, "devices", "--json", TENON_DISABLE="opencl").stdout)
    assert "host:0" in [device["id"] for device in listed["devices"]]
    assert Path(tenon.get_include(), "tenon/ops.h").is_file()


def test_available_memory_follows_what_is_allocated() -> None:
    sim = tenon.device("sim:1")
    sim.trim_memory()
    before = sim.available_memory()
    held = tenon.empty(2**24, "uint8", sim)
    assert 0 < sim.available_memory() <= before - held.nbytes < sim.memory_bytes


def test_settings_mean_what_was_typed(tmp_path: Path, build_root: Path) -> None:
    (tmp_path / "plugins").mkdir()
    shutil.copy(build_root / "examples/libtenon_minimal.so", tmp_path / "plugins")
    code = """
        import os, pathlib, tenon
        os.chdir(pathlib.Path.home())
        tenon.init(cache_dir=pathlib.Path("~/c"), plugin_path=[pathlib.Path("~/plugins")],
                   device=" Minimal:0", fallback="Allow", dependent_launch=False,
                   disable=["OpenCL"])
        settings = tenon.report(open_devices=False)["settings"]
        assert (settings["dependent_launch"], settings["disable"]) == (False, ["opencl"])
        assert tenon.device().id == "minimal:0"
        assert tenon.ones(1).to(" SIM:1 ").device == tenon.Device("Sim:1")
    """
    run_python(code, HOME=str(tmp_path))
    assert sorted(it.name for it in tmp_path.iterdir()) == ["c", "plugins"]
