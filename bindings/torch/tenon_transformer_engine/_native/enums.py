"""The enumerations. Only the numbers of DType are stored, in checkpoints."""

import enum
from typing import Any

import torch

from .calls import NAME

_LAYOUTS = """SB3HD SBH3D SBHD_SB2HD SBHD_SBH2D SBHD_SBHD_SBHD BS3HD BSH3D BSHD_BS2HD BSHD_BSH2D
    BSHD_BSHD_BSHD T3HD TH3D THD_T2HD THD_TH2D THD_THD_THD SBHD_BSHD_BSHD BSHD_SBHD_SBHD
    THD_BSHD_BSHD THD_SBHD_SBHD Paged_KV_BSHD_BSHD_BSHD Paged_KV_BSHD_SBHD_SBHD
    Paged_KV_SBHD_BSHD_BSHD Paged_KV_SBHD_SBHD_SBHD Paged_KV_THD_BSHD_BSHD Paged_KV_THD_SBHD_SBHD
    BHSD_BHSD_BHSD QKV_Layout_NOT_SET"""


def _numbered(names: str, prefix: str = "NVTE_", first: int = 0) -> dict[str, int]:
    return {prefix + name: number for number, name in enumerate(names.split(), first)}


_MEMBERS = {
    "DType": {"kByte": 0, "kInt32": 2}
    | _numbered("32 16", "kFloat", 4)
    | {"kBFloat16": 6}
    | _numbered("8E4M3 8E5M2 8E8M0 4E2M1 8UE5M3", "kFloat", 7),
    "FP8FwdTensors": _numbered(
        "1_INPUT 1_WEIGHT 1_OUTPUT 2_INPUT 2_WEIGHT 2_OUTPUT 3_INPUT 3_WEIGHT 3_OUTPUT", "GEMM"
    ),
    "FP8BwdTensors": _numbered("OUTPUT1 INPUT1 OUTPUT2 INPUT2 OUTPUT3 INPUT3", "GRAD_"),
    "CommOverlapType": _numbered("RS AG", ""),
    "NVTEScalingMode": _numbered("DELAYED_TENSOR_SCALING MXFP8_1D_SCALING"),
    "NVTE_Bias_Type": _numbered("NO_BIAS PRE_SCALE_BIAS POST_SCALE_BIAS ALIBI"),
    "NVTE_Fused_Attn_Backend": {"NVTE_No_Backend": -1}
    | _numbered("F16_arbitrary_seqlen FP8", first=1),
    "NVTE_Mask_Type": _numbered(
        "NO_MASK PADDING_MASK CAUSAL_MASK PADDING_CAUSAL_MASK CAUSAL_BOTTOM_RIGHT_MASK "
        "PADDING_CAUSAL_BOTTOM_RIGHT_MASK"
    ),
    "NVTE_QKV_Format": _numbered(
        "SBHD BSHD THD BSHD_2SBHD SBHD_2BSHD THD_2BSHD THD_2SBHD BHSD QKV_Format_NOT_SET"
    ),
    "NVTE_QKV_Layout": _numbered(_LAYOUTS),
    "NVTE_Softmax_Type": _numbered("VANILLA_SOFTMAX OFF_BY_ONE_SOFTMAX LEARNABLE_SOFTMAX"),
    "NVTEQBHistogramMode": _numbered("TWO_KERNEL FUSED_ATOMIC", ""),
    "NVTERoutingMapFormat": _numbered("BYTEMAP BITMAP_U8", ""),
}

_define: Any = enum.IntEnum
ENUMS: dict[str, Any] = {name: _define(name, _MEMBERS[name], module=NAME) for name in _MEMBERS}
Format = ENUMS["NVTE_QKV_Format"]

_TORCH_DTYPES = {
    ENUMS["DType"].kFloat32: torch.float32,
    ENUMS["DType"].kFloat16: torch.float16,
    ENUMS["DType"].kBFloat16: torch.bfloat16,
    ENUMS["DType"].kFloat8E4M3: torch.float8_e4m3fn,
    ENUMS["DType"].kFloat8E5M2: torch.float8_e5m2,
}


def torch_dtype(code: int) -> torch.dtype:
    return _TORCH_DTYPES[int(code)]
