"""A TransformerLayer in training, beside the same layer in plain PyTorch."""

import contextlib
import io

import pytest
import torch
from plain import Fp8, Layers, compare, error, gradient_errors, randomize

SHAPE = (16, 2, 32)
HEADS = 2


def new_layer(te, **options):
    return te.TransformerLayer(
        SHAPE[-1], 64, HEADS, **{"hidden_dropout": 0, "attention_dropout": 0} | options
    )


def precision(te, name):
    """Gives a function that opens its scope, and the emulation of its rounding."""
    from transformer_engine.common import recipe

    if name == "delayed":
        chosen, fp8 = recipe.DelayedScaling(amax_history_len=8), Fp8(history=8)
    elif name == "current":
        chosen, fp8 = recipe.Float8CurrentScaling(), Fp8()
    else:
        return contextlib.nullcontext, None
    return lambda: te.autocast(recipe=chosen), fp8


# Rounding to bfloat16 first moves some values to the next fp8, which is up to a quarter away.
@pytest.mark.parametrize("device", ["minimal:0", "opencl:0", "cuda:0"], indirect=True)
@pytest.mark.parametrize("name, tolerance", [("bf16", 0.02), ("delayed", 0.1), ("current", 0.1)])
@pytest.mark.parametrize("coarse_sums", [True], indirect=True)
def test_fifty_steps_in_bfloat16(te, device, name, tolerance):
    scope, fp8 = precision(te, name)
    layer = new_layer(te, params_dtype=torch.bfloat16)
    layers = Layers(layer, fp8)
    optimizer = te.optimizers.FusedAdam(layer.parameters(), lr=3e-3, master_weights=True)
    plain_optimizer = torch.optim.Adam(layers.parameters.values(), lr=3e-3)
    x, target = torch.randn(SHAPE).bfloat16(), torch.randn(SHAPE)
    our_x, our_target = x.cuda(), target.cuda()
    losses, expected = [], []
    for step in range(50):
        with scope():
            y = layer(our_x)
        losses.append((y - our_x - our_target).square().mean())
        expected.append((layers.transformer(x.float(), HEADS) - x - target).square().mean())
        losses[-1].backward()
        expected[-1].backward()
        if step == 0:
            pairs = {it: (layer.get_parameter(it), p) for it, p in layers.parameters.items()}
            errors = gradient_errors(pairs)
            assert max(errors.values()) < tolerance, errors
            assert error(losses[0], expected[0]) < 1e-3
        for each in (optimizer, plain_optimizer):
            each.step()
            each.zero_grad()
    losses, expected = torch.stack(losses).detach().cpu(), torch.stack(expected).detach()
    assert losses[-1] < losses[0] / 3
    torch.testing.assert_close(losses, expected, rtol=tolerance, atol=0)


@pytest.mark.parametrize("device", ["opencl:0", "cuda:0"], indirect=True)
@pytest.mark.parametrize("name", ["bf16", "delayed", "current"])
def test_a_step_never_waits_for_the_device(te, device, name):
    scope, _ = precision(te, name)
    layer = new_layer(te, params_dtype=torch.bfloat16)
    optimizer = te.optimizers.FusedAdam(layer.parameters(), master_weights=True)
    x = torch.randn(SHAPE).bfloat16().cuda()
    gradient, outside = x.clone(), torch.tensor([len(x)]).cuda()
    for is_watched in (False, True):
        if is_watched:
            x.index_select(0, outside)  # The first wait reports it.
        with scope():
            y = layer(x)
        y.backward(gradient)
        optimizer.step()
        optimizer.zero_grad()
    with pytest.raises((IndexError, RuntimeError), match="index"):
        torch.cuda.synchronize()


LLAMA = {"normalization": "RMSNorm", "activation": "swiglu", "num_gqa_groups": 1, "bias": False}


@pytest.mark.parametrize("name", ["f32", "delayed", "current"])
@pytest.mark.parametrize("form", ["sbhd", "bshd"])
def test_a_layer_like_llamas(te, device, name, form):
    scope, fp8 = precision(te, name)
    options = LLAMA | {"zero_centered_gamma": True}
    layer = randomize(new_layer(te, attn_input_format=form, **options))
    layers, angles = Layers(layer, fp8, **options), te.RotaryPositionEmbedding(16)(20)
    order = (0, 1) if form == "bshd" else (0, 0)

    def ours(x):
        with scope():
            return layer(x.transpose(*order), rotary_pos_emb=angles).transpose(*order)

    for _ in range(2):
        x = [torch.randn(SHAPE)]
        compare(ours, lambda x: layers.transformer(x, HEADS, angles.cpu()), x, 1e-4, layer, layers)


@pytest.mark.parametrize("dtype, tolerance", [(torch.bfloat16, 0.03), (torch.float16, 0.004)])
def test_autocast_lowers_float32_parameters(te, device, dtype, tolerance):
    layer = randomize(new_layer(te))
    layers = Layers(layer)

    def ours(x):
        with torch.autocast("cuda", dtype):
            y = layer(x)
        assert y.dtype == dtype
        return y

    compare(
        ours, lambda x: layers.transformer(x, HEADS), [torch.randn(SHAPE)], tolerance, layer, layers
    )


def test_a_layer_runs_in_fp8_on_a_device_that_is_not_the_current_one(te, device, host):
    scope, fp8 = precision(te, "delayed")
    torch.cuda.set_device(host)
    layer = randomize(new_layer(te, device=device))
    layers = Layers(layer, fp8)

    def ours(x):
        with scope():
            return layer(x.to(device)).to(host)

    for _ in range(2):
        x = [torch.randn(SHAPE)]
        compare(ours, lambda x: layers.transformer(x, HEADS), x, 1e-4, layer, layers)


def test_training_resumes_from_saved_state_with_its_scales(te, device, monkeypatch):
    monkeypatch.setenv("NVTE_ALLOW_UNSAFE_PICKLE_EXTRA_STATE", "1")
    scope, _ = precision(te, "delayed")
    x = torch.randn(SHAPE, device="cuda", dtype=torch.bfloat16)

    def start():
        layer = new_layer(te, params_dtype=torch.bfloat16)
        return layer, te.optimizers.FusedAdam(layer.parameters(), master_weights=True)

    def step(layer, optimizer):
        with scope():
            y = layer(x)
        y.float().square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        return y

    first, file = start(), io.BytesIO()
    step(*first)
    torch.save([each.state_dict() for each in first], file)
    expected = [step(*first) for _ in range(2)]
    te.quantization.FP8GlobalStateManager.reset()
    second = start()
    for each, state in zip(second, torch.load(io.BytesIO(file.getvalue())), strict=True):
        each.load_state_dict(state)
    torch.testing.assert_close([step(*second) for _ in range(2)], expected, rtol=0, atol=0)


@pytest.mark.parametrize("paged", [False, True])
@pytest.mark.parametrize("form", ["bshd", "sbhd", "thd"])
def test_generation_with_a_cache_gives_what_whole_sequences_do(te, device, paged, form):
    options = LLAMA | {"self_attn_mask_type": "padding_causal", "attn_input_format": form}
    layer = randomize(new_layer(te, layer_number=1, **options)).eval()
    angles, layers = te.RotaryPositionEmbedding(16)(8), Layers(layer, **options)
    texts = torch.randn(3, 8, SHAPE[-1])
    expected = layers.transformer(texts.transpose(0, 1), HEADS, angles.cpu()).transpose(0, 1)
    pages = {"is_paged": True, "total_num_pages": 12, "page_size": 2} if paged else {}
    cache = te.InferenceParams(3, 8, 1, 16, torch.float32, max_ctx_len=4, qkv_format=form, **pages)
    done = [0, 0, 0]
    for lengths in ({0: 3, 1: 4}, {0: 1, 1: 1}, {1: 1, 2: 2}, {1: 1, 2: 1}):
        cache.pre_step(lengths)
        spans = [(text, slice(done[text], done[text] + n)) for text, n in lengths.items()]
        rows, packing = [texts[span] for span in spans], {}
        if form == "thd":
            x, counts = torch.cat(rows), cache.cu_seqlens_q[: len(rows) + 1]
            packing = {"cu_seqlens_q": counts, "cu_seqlens_kv": counts}
        else:
            x = torch.nn.utils.rnn.pad_sequence(rows, batch_first=form == "bshd")
        with torch.no_grad():
            y = layer(x.cuda(), inference_params=cache, rotary_pos_emb=angles, **packing)
        parts = y.split([*lengths.values()]) if form == "thd" else y.unbind(form.index("b"))
        for part, (text, span) in zip(parts, spans, strict=True):
            assert error(part[: lengths[text]], expected[text, span]) < 1e-5
            done[text] = span.stop
