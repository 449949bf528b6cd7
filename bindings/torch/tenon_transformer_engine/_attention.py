"""DotProductAttention's fused back end, on scaled_dot_product_attention."""

import math
import os
from dataclasses import dataclass
from typing import Any

import torch
import transformer_engine
from torch import Tensor

from ._native import sequences
from ._native.enums import ENUMS
from ._refusals import refuse


def choose_backend(params: Any) -> tuple[Any, ...]:
    """What needs the scores themselves goes to TransformerEngine's unfused back end."""
    if params.context_parallel:
        refuse("context parallelism")
    if params.has_score_mod:
        refuse("score_mod")
    if params.fp8 and params.fp8_meta["recipe"].fp8_dpa:
        refuse("attention in fp8 (fp8_dpa, fp8_mha)")
    unfused = bool(
        params.softcap
        or params.softmax_type != "vanilla"
        or params.return_max_logit
        or (params.core_attention_bias_type == "alibi" and "padding" in params.attn_mask_type)
        or os.getenv("NVTE_FUSED_ATTN") == os.getenv("NVTE_FLASH_ATTN") == "0"
    )
    if unfused and params.pad_between_seqs:
        refuse("unfused attention with padding between sequences")
    kind = ENUMS["NVTE_Fused_Attn_Backend"]["NVTE_F16_arbitrary_seqlen"]
    return False, None, not unfused, kind, unfused, [False, not unfused, True]


@dataclass
class _Side:
    """The queries or the keys of a batch."""

    size: int
    counts: Tensor | None = None  # Running totals of the sequences' lengths, if they are padded.
    padding: Tensor | None = None  # Where the padding is, if the caller says so.

    def lengths(self) -> Tensor | int:
        return self.size if self.counts is None else self.counts.diff().view(-1, 1, 1, 1)

    def is_padding(self) -> Tensor | None:
        """As [batch, 1, 1, size]."""
        if self.padding is not None or self.counts is None:
            return self.padding
        return torch.arange(self.size, device=self.counts.device) >= self.lengths()


def attend(
    self: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    qkv_layout: str,
    cu_seqlens_q: Tensor,
    cu_seqlens_kv: Tensor,
    max_seqlen_q: int,
    max_seqlen_kv: int,
    attn_mask_type: str,
    window_size: tuple[int, int],
    bottom_right_diagonal: bool,
    cu_seqlens_q_padded: Tensor | None = None,
    cu_seqlens_kv_padded: Tensor | None = None,
    attention_mask: Any = None,
    core_attention_bias_type: str = "no_bias",
    core_attention_bias: Tensor | None = None,
    inference_params: Any = None,
    **for_cudnn: Any,
) -> Tensor:
    """FusedAttention.forward()."""
    helpers = transformer_engine.pytorch.attention.dot_product_attention.utils
    _, q_format, kv_format = helpers.get_qkv_format(qkv_layout, inference_params)
    tokens = len(query)
    are_alike = cu_seqlens_q is cu_seqlens_kv
    query = _by_heads(query, q_format, cu_seqlens_q, cu_seqlens_q_padded, max_seqlen_q)
    batch = len(query)
    if inference_params is not None and inference_params.is_paged:
        pages = inference_params.cache_manager.page_table[:batch]
        key, value = key[pages].flatten(1, 2), value[pages].flatten(1, 2)
    key, value = (
        _by_heads(each, kv_format, cu_seqlens_kv, cu_seqlens_kv_padded, max_seqlen_kv)
        for each in (key, value)
    )

    queries, keys = _Side(query.size(2)), _Side(key.size(2))
    if "padding" in attn_mask_type:
        queries.counts, keys.counts = cu_seqlens_q[: batch + 1], cu_seqlens_kv[: batch + 1]
        if attention_mask is not None and inference_params is None and q_format != "thd":
            is_one = isinstance(attention_mask, Tensor)
            queries.padding, keys.padding = (attention_mask,) * 2 if is_one else attention_mask
    else:
        are_alike = True
    bias = _bias(self, core_attention_bias_type, core_attention_bias, query, keys.size,
                 bottom_right_diagonal)  # fmt: skip
    arbitrary = attention_mask if attn_mask_type == "arbitrary" else None
    window = (window_size[0], 0 if "causal" in attn_mask_type else window_size[1])

    # Padding at the end needs no mask here, as no query of a sequence sees that far.
    is_causal = (
        window == (-1, 0)
        and are_alike
        and (queries.size == keys.size or not bottom_right_diagonal)
        and all(each is None for each in (bias, arbitrary, keys.padding))
    )
    mask = None
    if not is_causal:
        outside = _outside_window(queries, keys, window, bottom_right_diagonal, query.device)
        mask = _as_one_mask([arbitrary, keys.is_padding(), *outside], bias)
    with self.attention_dropout_ctx():
        out = torch.nn.functional.scaled_dot_product_attention(
            query,
            key,
            value,
            mask,
            self.attention_dropout if self.training else 0.0,
            is_causal,
            scale=self.softmax_scale,
            enable_gqa=key.size(1) != query.size(1),
        )

    if q_format == "thd":
        packed = sequences.pack(out.transpose(1, 2), cu_seqlens_q, tokens, cu_seqlens_q_padded)
        return packed.flatten(1)
    if (unused := queries.is_padding()) is not None:
        out = torch.where(unused.mT, 0, out)
    out = out.permute(2, 0, 1, 3) if q_format == "sbhd" else out.transpose(1, 2)
    return out.contiguous().flatten(2)


def _by_heads(x: Tensor, form: str, counts: Tensor, starts: Tensor | None, longest: int) -> Tensor:
    """As [batch, heads, sequence, channels]."""
    if form == "thd":
        x = sequences.pad(x, counts, min(longest, len(x)), starts)
    return x.permute(1, 2, 0, 3) if form == "sbhd" else x.transpose(1, 2)


def _bias(
    backend: Any, kind: str, given: Tensor | None, query: Tensor, keys: int, from_end: bool
) -> Tensor | None:
    if kind == "no_bias":
        return None
    if kind == "alibi":
        package = transformer_engine.pytorch.attention.dot_product_attention
        cache, (heads, queries) = package.dot_product_attention._alibi_cache, query.shape[1:3]
        _, given = package.utils.get_alibi(
            cache, heads, queries, keys, bias_dtype=query.dtype, bottom_right_alignment=from_end
        )
    if given is None:
        raise ValueError(f"core_attention_bias: expected a tensor for {kind}, given None")
    return (given * backend.softmax_scale if kind == "pre_scale_bias" else given).to(query.dtype)


def _outside_window(
    queries: _Side, keys: _Side, window: tuple[int, int], from_end: bool, device: torch.device
) -> list[Tensor | None]:
    """A mask for each side of the window that is not -1, which is no limit."""
    if window == (-1, -1):
        return []
    before, after = window
    diagonal = torch.arange(queries.size, device=device).view(1, 1, -1, 1)
    if from_end:
        diagonal = diagonal + (keys.lengths() - queries.lengths())
    places = torch.arange(keys.size, device=device)
    return [
        places < diagonal - before if before >= 0 else None,
        places > diagonal + after if after >= 0 else None,
    ]


def _as_one_mask(hidden: list[Tensor | None], bias: Tensor | None) -> Tensor | None:
    """In TransformerEngine's masks true hides a key, and in PyTorch's it shows one."""
    either = None
    for each in hidden:
        if each is not None:
            either = each if either is None else either | each
    if either is None:
        return bias
    return ~either if bias is None else torch.where(either, -math.inf, bias)
