"""Which operators torch.autocast("tenon") casts for. They are those of CUDA, with its policies."""

import torch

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
    return found
