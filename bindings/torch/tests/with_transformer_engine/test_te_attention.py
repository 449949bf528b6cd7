"""DotProductAttention and rotary embeddings."""

import math

import pytest
import torch
from plain import attend, band, compare, rotate

HEADS, CHANNELS = 4, 8


def operands(queries=6, keys=6, groups=2, batch=3, value_channels=CHANNELS):
    sizes = (queries, HEADS, CHANNELS), (keys, groups, CHANNELS), (keys, groups, value_channels)
    return [torch.randn(batch, *each) for each in sizes]


def attention(te, groups=2, form="bshd", channels=CHANNELS, **options):
    return te.DotProductAttention(HEADS, channels, groups, qkv_format=form, **options)


def totals(lengths):
    return torch.tensor([0, *lengths]).cumsum(0).int().cuda()


@pytest.fixture(params=["fused", "unfused"])
def backend(request, te, monkeypatch):
    for name in ("NVTE_FUSED_ATTN", "NVTE_FLASH_ATTN"):
        monkeypatch.setenv(name, "1" if request.param == "fused" else "0")
    chosen = te.attention.dot_product_attention._attention_backends
    chosen["backend_selection_requires_update"] = True
    yield
    assert chosen[f"use_{request.param}_attention"]
    chosen["backend_selection_requires_update"] = True


@pytest.mark.parametrize("queries, keys", [(6, 6), (4, 7)])
@pytest.mark.parametrize(
    "kind, window, seen",
    [
        ("no_mask", None, {}),
        ("no_mask", (1, 2), {"before": 1, "after": 2, "from_end": True}),
        ("causal", None, {"after": 0}),
        ("causal", (2, 0), {"before": 2, "after": 0}),
        ("causal_bottom_right", None, {"after": 0, "from_end": True}),
    ],
)
def test_masks_and_windows(te, device, queries, keys, kind, window, seen):
    module = attention(te, form="sbhd", attn_mask_type=kind, window_size=window)
    compare(
        lambda *qkv: module(*(it.transpose(0, 1).contiguous() for it in qkv)).transpose(0, 1),
        lambda *qkv: attend(*qkv, band(queries, keys, **seen)),
        operands(queries, keys),
        1e-5,
    )


def seen_in_padded(kind, query_lengths, key_lengths, shape):
    seen = torch.zeros(len(query_lengths), 1, *shape, dtype=torch.bool)
    for each, queries, keys in zip(seen, query_lengths, key_lengths, strict=True):
        after = 0 if "causal" in kind else math.inf
        each[0, :queries, :keys] = band(queries, keys, after=after, from_end="right" in kind)
    return seen


@pytest.mark.parametrize("kind", ["padding", "padding_causal", "padding_causal_bottom_right"])
@pytest.mark.parametrize("is_cross", [False, True])
@pytest.mark.parametrize("way", ["mask", "lengths", "packed", "packed with gaps"])
def test_sequences_of_several_lengths(te, device, kind, is_cross, way):
    lengths = [2, 6, 3], [5, 6, 1] if is_cross else [2, 6, 3]
    used = [torch.arange(6) < torch.tensor(each)[:, None] for each in lengths]
    counts = [totals(each) for each in lengths]
    given = {"cu_seqlens_q": counts[0], "cu_seqlens_kv": counts[is_cross]}
    if way == "mask":
        masks = tuple(~each[:, None, None].cuda() for each in used)
        given = {"attention_mask": masks if is_cross else masks[0]}
    if way == "packed with gaps":
        given |= dict.fromkeys(["cu_seqlens_q_padded", "cu_seqlens_kv_padded"], totals([6] * 3))
    form = "thd" if "packed" in way else "bshd"
    module = attention(
        te, 2, form, attn_mask_type=kind, attention_type="cross" if is_cross else "self"
    )

    def select(x, side):
        if way == "packed":
            return x[used[side].to(x.device)]
        return x.flatten(0, 1) if form == "thd" else x

    compare(
        lambda q, k, v: module(select(q, 0), select(k, 1), select(v, 1), **given),
        lambda *qkv: select(attend(*qkv, seen_in_padded(kind, *lengths, (6, 6))), 0),
        operands(),
        1e-5,
    )


def test_an_arbitrary_mask_and_narrower_values(te, device, backend):
    hidden = (torch.rand(3, 1, 6, 6) < 0.5) & ~torch.eye(6, dtype=torch.bool)
    module = attention(te, 1, channels=(CHANNELS, 4), attn_mask_type="arbitrary")
    compare(
        lambda *qkv: module(*qkv, attention_mask=hidden.cuda()),
        lambda *qkv: attend(*qkv, ~hidden),
        operands(groups=1, value_channels=4),
        1e-5,
    )


@pytest.mark.parametrize("kind", ["post_scale_bias", "pre_scale_bias"])
def test_a_bias_and_its_gradient(te, device, backend, kind):
    module, factor = attention(te), CHANNELS**-0.5 if kind == "pre_scale_bias" else 1
    compare(
        lambda b, *qkv: module(*qkv, core_attention_bias_type=kind, core_attention_bias=b),
        lambda b, *qkv: attend(*qkv, band(6, 6, after=0), lambda scores: scores + b * factor),
        [torch.randn(1, HEADS, 6, 6), *operands()],
        1e-5,
    )


def test_alibi(te, device, backend):
    slopes = 4.0 ** -torch.arange(1, 5).view(-1, 1, 1)
    bias = -slopes * (torch.arange(6) - torch.arange(6)[:, None]).abs()
    te.attention.dot_product_attention.dot_product_attention._alibi_cache["_num_heads"] = None
    compare(
        lambda *qkv: attention(te)(*qkv, core_attention_bias_type="alibi"),
        lambda *qkv: attend(*qkv, band(6, 6, after=0), lambda scores: scores + bias),
        operands(),
        1e-5,
    )


def test_capped_scores_of_packed_sequences(te, device):
    module, counts = (
        attention(te, form="thd", attn_mask_type="padding", softcap=0.5),
        totals([6] * 3),
    )
    given = {"cu_seqlens_q": counts, "cu_seqlens_kv": counts, "max_seqlen_q": 8, "max_seqlen_kv": 8}
    compare(
        lambda *qkv: module(*(it.flatten(0, 1) for it in qkv), **given).unflatten(0, (3, 6)),
        lambda *qkv: attend(*qkv, band(6, 6), lambda scores: (scores / 0.5).tanh() * 0.5),
        operands(),
        1e-5,
    )


def test_dropout_is_only_for_training(te, device):
    module = attention(te, attention_dropout=0.5, attn_mask_type="no_mask")
    q, k, v = (each.cuda() for each in operands(queries=64, keys=1))
    kept = module.eval()(q, k, v)
    assert set((module.train()(q, k, v) / kept).flatten().tolist()) == {0, 2}


@pytest.mark.parametrize("form", ["sbhd", "bshd", "thd"])
@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("width, offsets", [(8, None), (4, [3, 0, 1])])
def test_rotary_embeddings(te, device, form, interleaved, width, offsets):
    angles = torch.randn(9, 1, 1, width)
    picked = torch.stack([angles[first : first + 6, 0] for first in offsets or [0] * 3])
    arrange = {"sbhd": lambda x: x.transpose(0, 1), "thd": lambda x: x.flatten(0, 1)}
    arrange = arrange.get(form, lambda x: x)
    given = {"interleaved": interleaved, "fused": True, "cu_seqlens": totals([6] * 3)}
    given["start_positions"] = offsets and torch.tensor(offsets).int().cuda()
    compare(
        lambda x: te.attention.rope.apply_rotary_pos_emb(arrange(x), angles.cuda(), form, **given),
        lambda x: arrange(rotate(x, picked, interleaved)),
        operands()[:1],
        1e-5,
    )


def test_rotary_embeddings_of_joined_queries_keys_and_values(te, device):
    angles = torch.randn(2, 6, 1, 1, CHANNELS)

    def ours(qkv):
        parts = te.attention.rope.apply_fused_qkv_rotary_pos_emb(qkv, *angles.cuda(), [16, 8, 8])
        return torch.cat(parts, 2)

    def theirs(qkv):
        q, k, v = qkv.split([16, 8, 8], -1)
        return torch.cat([rotate(q.reshape(6, 3, 4, 8), angles[0]), rotate(k, angles[1]), v], 2)

    compare(ours, theirs, [torch.randn(6, 3, 2, 32)], 1e-5)
