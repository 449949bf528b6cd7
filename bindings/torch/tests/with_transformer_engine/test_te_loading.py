"""Importing TransformerEngine, and what is refused."""

import importlib.metadata
import os
import sys

import pytest
import torch

import support
from tenon.transformer_engine import _loading


def test_a_script_for_cuda_runs_and_none_of_nvidias_binaries_is_loaded(tmp_path):
    for name in ("transformer_engine_torch", "onnxscript"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    support.run_python(
        f"""
        import os, runpy, sys, tenon.transformer_engine
        assert "torch" not in sys.modules
        made = runpy.run_path("{support.SCRIPTS}/fp8_layer.py")

        import torch, transformer_engine
        assert transformer_engine.te_device_type() == "tenon"
        assert transformer_engine.te_platform() is torch.tenon
        assert tenon.torch.device_id(made["y"].device) == "minimal:0"
        assert made["layer"].layernorm_mlp.fp8
        assert "libtransformer_engine" not in open("/proc/self/maps").read()
        assert not [name for name in os.environ if name.startswith("NVTE")]
        """,
        TENON_DEVICE="minimal:0",
        PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]),
    )


@pytest.mark.parametrize("version", ["2.21.0", "2.23.0", "2.2.0", "2.220.0"])
def test_another_release_is_refused(te, monkeypatch, version):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: version)
    monkeypatch.delitem(sys.modules, "transformer_engine")
    with pytest.raises(ImportError, match=f"runs TransformerEngine 2.22, and {version} is"):
        importlib.import_module("transformer_engine")


def test_a_package_that_it_lacks_is_named(te, monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic", None)
    monkeypatch.delitem(sys.modules, "transformer_engine")
    with pytest.raises(ImportError, match="pip install pydantic$"):
        importlib.import_module("transformer_engine")


def test_coming_after_transformer_engine_is_refused(te):
    with pytest.raises(ImportError, match="imported already"):
        _loading.install()


@pytest.mark.parametrize("name", ["MXFP8BlockScaling", "Float8BlockScaling", "NVFP4BlockScaling"])
def test_scales_by_blocks_are_refused_by_name(te, device, name):
    recipe = getattr(sys.modules["transformer_engine.common.recipe"], name)()
    with pytest.raises(RuntimeError, match=f"{name} needs CUDA"), te.autocast(recipe=recipe):
        pass
    assert te.is_fp8_available() and te.is_bf16_available() and te.get_default_recipe().delayed()


def test_what_only_cuda_can_do_is_refused_by_name(te, device):
    x = torch.ones(32, 2, 2, 16, device="cuda", dtype=torch.bfloat16)
    labels = torch.zeros(32, 2, dtype=torch.long, device="cuda")

    def attend_in_fp8():
        recipe = sys.modules["transformer_engine.common.recipe"].DelayedScaling(fp8_dpa=True)
        with te.autocast(recipe=recipe):
            te.DotProductAttention(2, 16)(x, x, x)

    calls = {
        "fp8_dpa": attend_in_fp8,
        "score_mod": lambda: te.DotProductAttention(2, 16)(x, x, x, score_mod=print),
        "MXFP8Quantizer": lambda: te.MXFP8Quantizer(te.DType.kFloat8E4M3)(x.view(64, 32)),
        "initialize_ub": lambda: te.initialize_ub([1, 1], 1),
        "onnx_export": lambda: te.onnx_export(True),
        "cross_entropy_forward": lambda: te.parallel_cross_entropy(x[:, :, 0], labels),
        "moe_permute_fwd": lambda: te.moe_permute(x[:, 0, 0], labels.int(), 64, map_type="index"),
    }
    for name, call in calls.items():
        with pytest.raises(NotImplementedError, match=f"{name}.* needs CUDA"):
            call()
