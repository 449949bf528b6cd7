"""Products, norms and MLPs, in high precision and in fp8."""

import sys

import pytest
import torch
from plain import ACTIVATIONS, Fp8, Layers, activate, compare, error, randomize

from support import same

DTYPES = pytest.mark.parametrize(
    "dtype, tolerance", [(torch.float32, 1e-5), (torch.bfloat16, 0.015)]
)
RECIPES = {
    "delayed": ("DelayedScaling", {"amax_history_len": 3}, {"history": 3}),
    "short": ("DelayedScaling", {"amax_history_len": 1, "margin": 2}, {"history": 1, "margin": 2}),
    "newest": (
        "DelayedScaling",
        {"amax_compute_algo": "most_recent"},
        {"history": 9, "newest": True},
    ),
    "current": ("Float8CurrentScaling", {}, {}),
    "powers": ("Float8CurrentScaling", {"use_power_2_scales": True}, {"powers_of_2": True}),
}


def in_fp8(te, name, function):
    """Gives the function under that recipe, and the emulation of its rounding."""
    kind, options, emulated = RECIPES[name]
    recipe = getattr(sys.modules["transformer_engine.common.recipe"], kind)(**options)

    def scoped(*args, **kwargs):
        with te.autocast(recipe=recipe):
            return function(*args, **kwargs)

    return scoped, Fp8(**emulated)


@pytest.fixture(params=["one copy", "with transposes"])
def layout(request, te, monkeypatch):
    """Whichever device came first has chosen one."""
    name = "is_non_tn_fp8_gemm_supported"
    for module in [it for key, it in sys.modules.items() if key.startswith("transformer_engine.")]:
        if name in vars(module):
            monkeypatch.setattr(module, name, lambda: request.param == "one copy")


@DTYPES
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(24,), (5, 24), (3, 2, 2, 24)])
def test_linear(te, device, dtype, tolerance, bias, shape):
    module = randomize(te.Linear(24, 7, bias=bias, params_dtype=dtype))
    layers = Layers(module)
    ours, theirs = lambda x: module(x).mul_(2), lambda x: layers.linear(x) * 2
    compare(ours, theirs, [torch.randn(shape)], tolerance, module, layers, dtype)


@DTYPES
@pytest.mark.parametrize("kind", ["LayerNorm", "RMSNorm"])
@pytest.mark.parametrize("zero_centred", [False, True])
def test_norms(te, device, dtype, tolerance, kind, zero_centred):
    options = {"zero_centered_gamma": zero_centred, "params_dtype": dtype}
    alone = getattr(te, kind)(24, **options)
    with_linear = te.LayerNormLinear(24, 8, normalization=kind, **options)
    for module, function in ((alone, Layers.norm), (with_linear, Layers.norm_linear)):
        layers = Layers(randomize(module), **options)
        x = [torch.randn(3, 5, 24) + 1]
        compare(module, function.__get__(layers), x, tolerance, module, layers, dtype)


def test_a_small_zero_centred_gamma_is_not_rounded_away(te, device):
    module = te.RMSNorm(256, zero_centered_gamma=True, params_dtype=torch.bfloat16)
    torch.nn.init.constant_(module.weight, 2**-9)
    x = torch.randn(4, 256).bfloat16()
    assert (
        error(module(x.cuda()), Layers(module, None, True).norm(x.float()).bfloat16().float())
        < 3e-4
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("recipe", [None, "delayed", "current"])
def test_mlp(te, device, activation, recipe):
    options = {"activation": activation}
    if activation == "clamped_swiglu":
        options["activation_params"] = {"limit": 0.7, "alpha": 1.5}
    module = randomize(te.LayerNormMLP(16, 32, **options))
    ours, fp8 = in_fp8(te, recipe, module) if recipe else (module, None)
    layers = Layers(module, fp8, **options)
    compare(ours, layers.mlp, [torch.randn(8, 2, 16)], 1e-5, module, layers)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("in_product", ["0", "1"])
def test_gelu_with_its_bias_or_in_the_product(te, device, monkeypatch, bias, in_product):
    monkeypatch.setenv("NVTE_BIAS_GELU_NVFUSION", "0" if in_product == "1" else "1")
    module = randomize(te.LayerNormMLP(16, 32, bias=bias))
    layers = Layers(module)
    compare(module, layers.mlp, [torch.randn(8, 2, 16)], 1e-5, module, layers)


@pytest.mark.parametrize("recipe", RECIPES)
def test_fp8_rounds_as_its_emulation_does_at_each_step(te, device, layout, recipe):
    module = randomize(te.LayerNormLinear(32, 16))
    ours, fp8 = in_fp8(te, recipe, module)
    layers = Layers(module, fp8)
    for growth in (1, 30, 0.001, 1, 1, 1):  # The second saturates a delayed scale.
        with torch.no_grad():
            module.weight.mul_(growth)
            layers.parameters["weight"].mul_(growth)
        compare(ours, layers.norm_linear, [torch.randn(2, 8, 32)], 1e-5, module, layers)


@pytest.mark.parametrize("recipe", [None, "current"])
def test_gradients_accumulate_in_float32_over_microbatches(te, device, layout, recipe):
    module = te.Linear(32, 16, params_dtype=torch.bfloat16, fuse_wgrad_accumulation=True)
    ours, fp8 = in_fp8(te, recipe, randomize(module)) if recipe else (module, None)
    layers = Layers(module, fp8)
    module.weight.main_grad = torch.full((16, 32), torch.nan, device="cuda")
    for batch in range(3):
        x, gradient = torch.randn(16, 32).bfloat16(), torch.randn(16, 16).bfloat16()
        ours(x.cuda(), is_first_microbatch=batch == 0).backward(gradient.cuda())
        layers.linear(x.float()).backward(gradient.float())
    assert error(module.weight.main_grad, layers.parameters["weight"].grad) < 1e-5


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_a_quantizer_saturates_and_its_amax_passes_over_nan(te, device, dtype):
    x, limit = torch.randn(16, 32).bfloat16(), torch.finfo(dtype).max
    x[0, :3] = torch.tensor([torch.nan, -(2.0**20), 2.0**16])
    amax, scale = torch.zeros(1).cuda(), torch.full((1,), 3.0).cuda()
    quantized = te.Float8Quantizer(scale, amax, te.constants.TE_DType[dtype])(x.cuda())
    expected = (x.float() * 3).clamp(-limit, limit).to(dtype)
    same(quantized._data.view(dtype).float(), expected.float(), rtol=0, atol=0)
    assert amax.item() == 2**20


def test_quantized_tensors(te, device, layout):
    quantizer = te.Float8CurrentScalingQuantizer(te.DType.kFloat8E4M3, device)
    x = torch.randn(2, 8, 16)
    expected = Fp8().round("x", x, torch.float8_e4m3fn)
    kept = quantizer.make_empty(x.shape).quantize_(x.cuda())
    for flag, factor in ((1.0, 1), (0.0, 2)):
        kept.quantize_(2 * x.cuda(), noop_flag=torch.tensor([flag]).cuda())
        assert torch.equal(kept.dequantize().cpu(), factor * expected)
    for special in (torch.zeros(4, 4), torch.zeros(0, 4)):
        assert torch.equal(quantizer(special.cuda()).dequantize().cpu(), special)


@pytest.mark.parametrize("recipe", [None, "current"])
def test_grouped_linear(te, device, layout, recipe):
    sizes, module = [10, 0, 20], randomize(te.GroupedLinear(3, 32, 16))

    def padded(x):
        x, padded_sizes = te.Fp8Padding(3, align_size=16)(x, sizes)
        return te.Fp8Unpadding(3, align_size=16)(module(x, padded_sizes), sizes)

    ours, fp8 = in_fp8(te, recipe, padded) if recipe else (padded, None)
    layers = Layers(module, fp8)
    layers.parameters = {name: it for name, it in layers.parameters.items() if name[-1] != "1"}

    def theirs(x):
        experts = Layers(torch.nn.Module(), fp8)
        experts.parameters = {name[-1] + name[:-1]: it for name, it in layers.parameters.items()}
        return torch.cat([experts.linear(x[:10], "0"), experts.linear(x[10:], "2")])

    compare(ours, theirs, [torch.randn(30, 32)], 1e-5, module, layers)
    assert not module.weight1.grad.any()


@pytest.mark.parametrize("recipe", [None, "delayed"])
def test_a_sequence_of_operations(te, device, recipe):
    ops = te.ops
    module = ops.Sequential(ops.RMSNorm(16), ops.Linear(16, 64), ops.SwiGLU(), ops.Linear(32, 16))
    ours, fp8 = in_fp8(te, recipe, module) if recipe else (module, None)
    layers = Layers(randomize(module), fp8)

    def theirs(x):
        return layers.linear(activate("swiglu", layers.linear(layers.norm(x, "0."), "1.")), "3.")

    compare(ours, theirs, [torch.randn(16, 16)], 1e-5, module, layers)


def test_dropout_passes_back_through_what_it_kept(te, device):
    x = torch.ones(64, 32, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    y = te.ops.Dropout(0.75)(x)
    y.sum().backward()
    assert set(y.flatten().tolist()) == {0, 4} and torch.equal(x.grad, y)
    assert 0.8 < y.float().mean() < 1.2
