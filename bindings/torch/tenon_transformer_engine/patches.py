"""Where TransformerEngine's Python takes CUDA for granted."""

import functools
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformer_engine

import tenon.torch
from tenon.torch._imports import when_imported

from . import _attention
from ._native import activations
from ._refusals import RefusingModule, refuse

_PYTORCH = "transformer_engine.pytorch"
_Patch = Callable[[Any], None]
_patches: list[tuple[str, _Patch]] = []


def apply_patches() -> None:
    """Runs as transformer_engine.pytorch begins, before any of its modules."""
    tenon.torch.redirect_cuda()  # It still names torch.cuda in many places.
    transformer_engine.TE_DEVICE_TYPE = tenon.torch.device_type()
    transformer_engine.TE_PLATFORM = tenon.torch.platform()
    _leave_out_modules()
    for name, patch in _patches:
        when_imported(f"{_PYTORCH}.{name}", patch)


def _leave_out_modules() -> None:
    """Those of Triton's kernels and of the export to TensorRT, with the packages that they need."""
    kernels = pkgutil.iter_modules([str(Path(transformer_engine.__path__[0], "pytorch/triton"))])
    for name in ("onnx_extensions", "triton", *(f"triton.{each.name}" for each in kernels)):
        sys.modules[f"{_PYTORCH}.{name}"] = RefusingModule(f"{_PYTORCH}.{name}")
        parent, _, child = f"{_PYTORCH}.{name}".rpartition(".")
        setattr(sys.modules[parent], child, sys.modules[f"{_PYTORCH}.{name}"])


def _after(module: str) -> Callable[[_Patch], None]:
    """The patch comes as soon as the module has run, so before others take names from it."""
    return lambda patch: _patches.append((module, patch))


@_after("utils")
def _capabilities(utils: Any) -> None:
    platform = tenon.torch.platform()
    # Only some of NVIDIA's GPUs need a transposed copy of each fp8 operand.
    if not platform.get_device_properties().architecture.startswith("sm_"):
        utils.is_non_tn_fp8_gemm_supported = lambda: True
    utils.is_bf16_compatible = platform.is_bf16_supported


@_after("quantization")
def _recipes(quantization: Any) -> None:
    def lacking(recipe: str) -> tuple[bool, str]:
        return False, f"TransformerEngine's {recipe} needs CUDA: Tenon scales fp8 by tensor"

    quantization._FP8_SUPPORT = (True, "")
    quantization._MXFP8_SUPPORT = lacking("MXFP8BlockScaling")
    quantization._NVFP4_SUPPORT = lacking("NVFP4BlockScaling")
    quantization._FP8_BLOCK_SCALING_SUPPORT = lacking("Float8BlockScaling")
    quantization._FP8_UE5M3_SUPPORT = lacking("UE5M3 format")


@_after("cpp_extensions.gemm")
def _no_workspace(gemm: Any) -> None:
    gemm.get_cublas_workspace_size_bytes = lambda: 0


@_after("jit")
def _gelu(jit: Any) -> None:
    jit.gelu_fused_ = activations.NATIVE["gelu"]
    jit.dgelu_fused_ = activations.NATIVE["dgelu"]
    jit.bias_gelu_fused_ = activations.bias_gelu
    jit.bgrad_dgelu_fused_ = activations.bias_gelu_gradients


@_after("module.base")
def _no_userbuffers(base: Any) -> None:
    base.initialize_ub = lambda *args, **kwargs: refuse("initialize_ub (Userbuffers)")


@_after("module.base")
def _scales_beside_the_input(base: Any) -> None:
    """A module makes its delayed scales on the current device, which need not be its own."""
    prepare = base.TransformerEngineBaseModule.prepare_forward

    @functools.wraps(prepare)
    def prepare_forward(self: Any, inp: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or not base.FP8GlobalStateManager.is_fp8_enabled():
            return prepare(self, inp, *args, **kwargs)
        with tenon.torch.platform().device_of(inp):
            return prepare(self, inp, *args, **kwargs)

    base.TransformerEngineBaseModule.prepare_forward = prepare_forward


@_after("export")
def _no_export(export: Any) -> None:
    scope = export.onnx_export
    export.onnx_export = lambda enabled=False: refuse("onnx_export") if enabled else scope(False)


@_after("attention.custom_ops")
def _custom_operators(custom_ops: Any) -> None:
    for operator in vars(custom_ops).values():
        if isinstance(operator, torch.library.CustomOpDef):
            operator.register_kernel(tenon.torch.device_type(), operator._init_fn)


@_after("attention.dot_product_attention.utils")
def _choice_of_attention(utils: Any) -> None:
    utils.get_attention_backend = _attention.choose_backend


@_after("attention.dot_product_attention.backends")
def _attention_backends(backends: Any) -> None:
    backends.FusedAttention.forward = _attention.attend
    backends.FusedScaleMaskSoftmax.is_kernel_available = lambda *args: False
