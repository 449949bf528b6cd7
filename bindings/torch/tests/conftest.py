"""Registers the devices once. Tests that need a fresh process use support.run_python()."""

import os
from pathlib import Path

import pytest
import torch

import support
import tenon.torch

# These run only when they are named. They need more libraries than the rest, or the network.
collect_ignore = ["whole_models", "with_transformer_engine"]

# Results are compared with the CPU's. Importing OpInfo freezes this flag.
torch.backends.cudnn.allow_tf32 = False


@pytest.fixture(scope="session", autouse=True)
def registered(build_root: Path) -> None:
    os.environ["TENON_PLUGIN_PATH"] = str(build_root / "examples/libtenon_minimal.so")
    os.environ["TENON_SIM"] = "lazy=on"  # So a missing wait reads stale data.
    os.environ["TENON_FALLBACK"] = "allow"
    os.environ["CXXFLAGS"] = os.environ.get("CXXFLAGS", support.STRICT_FLAGS)
    # PoCL then makes machine code once for each kernel, and not again for each block size.
    os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    tenon.load_plugin(build_root / "tests/torch/libtenon_aten_kernels.so")
    tenon.torch.register(["host:0", "sim:0", "sim:1", "minimal:0"])


@pytest.fixture(autouse=True)
def fresh_state(registered: None) -> None:
    torch.accelerator.set_device_index(0)
    torch.manual_seed(0)
    tenon.torch.reset_fallbacks()


@pytest.fixture(params=["host:0", "minimal:0", "sim:0", "opencl:0", "cuda:0"])
def device(request: pytest.FixtureRequest) -> torch.device:
    return support.device(request.param)


@pytest.fixture
def host() -> torch.device:
    return support.device("host:0")


@pytest.fixture
def sim() -> torch.device:
    return support.device("sim:0")
