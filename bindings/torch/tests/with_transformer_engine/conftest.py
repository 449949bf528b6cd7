"""TransformerEngine is imported once the devices are registered, and redirects CUDA for good."""

import importlib
import sys
from pathlib import Path

import pytest
import torch

import support
import tenon.transformer_engine  # noqa: F401

# Where `make sdks` puts it, beside PyTorch's environment.
sys.path.append(str(Path(sys.prefix).parent / "transformer-engine"))


@pytest.fixture(scope="session")
def te(registered):
    return importlib.import_module("transformer_engine.pytorch")


@pytest.fixture(params=["minimal:0", "cuda:0"])
def device(request, te):
    """It is the current one, where modules are made. Only some tests pay for OpenCL's compiler."""
    chosen = support.device(request.param)
    torch.accelerator.set_device_index(chosen.index)
    te.quantization.FP8GlobalStateManager.reset()
    yield chosen
    allowed = "tenon::" if request.param == "minimal:0" else ()
    assert [name for name in tenon.torch.fallbacks() if not name.startswith(allowed)] == []


@pytest.fixture(autouse=True)
def coarse_sums(request):
    """The emulation adds fp8 in f32, so the device does too unless a test asks for the default."""
    flags = torch.backends.cuda.matmul
    flags.allow_fp16_reduced_precision_reduction = getattr(request, "param", False)
    yield
    flags.allow_fp16_reduced_precision_reduction = True
