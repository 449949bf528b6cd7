import os
from collections.abc import Iterator
from pathlib import Path

import pytest

import tenon
from support import Simulator, open_device


@pytest.fixture(scope="session", autouse=True)
def runtime(build_root: Path) -> None:
    # The simulator then runs nothing until it is waited for, so a missing wait gives stale data.
    os.environ["TENON_SIM"] = "lazy=on"
    tenon.init(
        plugin_path=build_root / "examples/libtenon_minimal.so", device="host:0", fallback="allow"
    )


@pytest.fixture(params=["host:0", "minimal:0", "sim:0", "cuda:0"])
def device(request: pytest.FixtureRequest) -> Iterator[tenon.Device]:
    """Each kind of device in turn, as the current one."""
    with open_device(request.param) as current:
        yield current


@pytest.fixture(params=["host:0", "opencl:0", "cuda:0"])
def compiling_device(request: pytest.FixtureRequest) -> Iterator[tenon.Device]:
    with open_device(request.param) as current:
        yield current


@pytest.fixture
def sim() -> Iterator[Simulator]:
    """The simulator as the current device. The test must not breach the plugin contract."""
    with tenon.device("sim:0") as current:
        simulator = Simulator(current)
        breaches = simulator.counter("breaches")
        yield simulator
        simulator.resume_all()
        current.synchronize()
        assert simulator.counter("breaches") == breaches
