"""torch.autocast("tenon"): its default dtype, and its operators and policies, which are CUDA's."""

import threading
from typing import Any

import torch

from ._devices import DEVICE_TYPE, Cuda, translated
from ._patching import replace

POLICIES = {
    "lower": """
        _convolution convolution conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d
        conv_transpose3d prelu addmm addmv addr matmul einsum mm mv linalg_vecdot linear addbmm
        baddbmm bmm chain_matmul linalg_multi_dot _thnn_fused_lstm_cell _thnn_fused_gru_cell
        lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell _scaled_dot_product_flash_attention
        scaled_dot_product_attention
    """,
    "fp32": """
        acos asin cosh erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt sinh tan pow softplus
        layer_norm native_layer_norm rms_norm group_norm norm frobenius_norm nuclear_norm
        cosine_similarity poisson_nll_loss cosine_embedding_loss nll_loss nll_loss2d
        hinge_embedding_loss kl_div l1_loss smooth_l1_loss huber_loss mse_loss margin_ranking_loss
        multilabel_margin_loss soft_margin_loss triplet_margin_loss multi_margin_loss
        binary_cross_entropy_with_logits dist pdist cdist renorm logsumexp upsample_nearest1d
        upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d
        _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d _upsample_bilinear2d_aa
        upsample_trilinear3d upsample_bicubic2d _upsample_bicubic2d_aa linalg_matrix_sqrth
    """,
    "fp32_unless_dtype": """
        prod softmax log_softmax cumprod cumsum sum linalg_vector_norm linalg_matrix_norm
    """,
    "promote": """
        addcdiv addcmul atan2 bilinear cross dot vdot grid_sampler index_put tensordot scatter_add
    """,
    "banned": "binary_cross_entropy",
}


def policies() -> dict[str, str]:
    """The policy of each overload that this version of PyTorch autocasts on CUDA."""
    by_operator = {name: policy for policy, names in POLICIES.items() for name in names.split()}
    found = {}
    for overload in torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCUDA"):
        if policy := by_operator.get(overload.removeprefix("aten::").partition(".")[0]):
            found[overload] = policy
    # CUDA autocasts these further down, in its call of cuDNN.
    for layer in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        found |= {f"aten::{layer}.input": "lower", f"aten::{layer}.data": "lower"}
    return found


def set_default_dtype(default: torch.dtype) -> None:
    """For all threads. PyTorch starts each at float16, so its value counts only within autocast.

    All of autocast's state goes through these four functions. So under redirect_cuda() they also
    make "cuda" another name for "tenon", with the default that a script for CUDA counts on.
    """

    class Choice(threading.local):
        dtype: torch.dtype | None = None

    choice = Choice()
    is_enabled, set_enabled = torch.is_autocast_enabled, torch.set_autocast_enabled
    get_dtype, set_dtype = torch.get_autocast_dtype, torch.set_autocast_dtype

    def usual() -> torch.dtype:
        return torch.float16 if Cuda.is_redirected else default

    def is_autocast_enabled(device_type: str = "cuda") -> bool:
        return bool(is_enabled(translated(device_type)))

    def get_autocast_dtype(device_type: str) -> torch.dtype:
        device_type = translated(device_type)
        if device_type == DEVICE_TYPE and not is_enabled(DEVICE_TYPE):
            return choice.dtype or usual()
        return get_dtype(device_type)

    def set_autocast_dtype(device_type: str, dtype: torch.dtype) -> None:
        set_dtype(translated(device_type), dtype)
        if translated(device_type) == DEVICE_TYPE:
            choice.dtype = None if dtype == usual() else dtype

    def set_autocast_enabled(device_type: Any = "cuda", enabled: bool | None = None) -> None:
        if enabled is None:
            device_type, enabled = "cuda", device_type
        if translated(device_type) == DEVICE_TYPE:
            set_dtype(DEVICE_TYPE, get_autocast_dtype(DEVICE_TYPE))
        set_enabled(translated(device_type), enabled)

    set_dtype(DEVICE_TYPE, default)
    getters = (is_autocast_enabled, get_autocast_dtype)
    for function in (*getters, set_autocast_dtype, set_autocast_enabled):
        function.__module__, function.__qualname__ = "torch", function.__name__
        # torch.compile, if it is imported later, must find the same function in both.
        for owner in (torch, torch._C):
            replace(owner, function.__name__, function)
