"""FusedAdam, FusedSGD and the calls on lists of tensors."""

import pytest
import torch
from plain import error

SHAPES = [(16, 32), (7,), (1,)]
BF16, F32 = torch.bfloat16, torch.float32


def steps(ours, theirs, dtype=F32):
    """Gives our optimizer, its parameters, and those that plain PyTorch reaches in float32."""
    expected = [torch.randn(shape).to(dtype).float().requires_grad_() for shape in SHAPES]
    parameters = [it.detach().to("cuda", dtype).requires_grad_() for it in expected]
    optimizer, plain = ours(parameters), theirs(expected)
    for _ in range(4):
        for parameter, twin in zip(parameters, expected, strict=True):
            twin.grad = torch.randn(twin.shape).to(dtype).float()
            parameter.grad = twin.grad.to("cuda", dtype)
        optimizer.step()
        plain.step()
    return optimizer, parameters, expected


def worst(ours, expected):
    return max(map(error, ours, expected))


OPTIONS = {"lr": 0.1, "betas": (0.8, 0.9), "weight_decay": 0.2}


@pytest.mark.parametrize("capturable", [False, True])
@pytest.mark.parametrize("decoupled", [False, True])
@pytest.mark.parametrize("dtype", [F32, BF16, torch.float16])
def test_adam_with_master_weights(te, device, capturable, decoupled, dtype):
    given = {"capturable": capturable, "adam_w_mode": decoupled, "master_weights": dtype != F32}
    optimizer, parameters, expected = steps(
        lambda it: te.optimizers.FusedAdam(it, **OPTIONS, **given),
        lambda it: torch.optim.Adam(it, **OPTIONS, decoupled_weight_decay=decoupled),
        dtype,
    )
    masters = [optimizer.state[it].get("master_param", it) for it in parameters]
    assert worst(masters, expected) < 1e-5
    assert all(
        torch.equal(it, master.to(dtype)) for it, master in zip(parameters, masters, strict=True)
    )


def test_adam_with_remainders_for_master_weights(te, device):
    given = {"master_weights": True, "store_param_remainders": True}
    optimizer, parameters, expected = steps(
        lambda it: te.optimizers.FusedAdam(it, **OPTIONS, **given),
        lambda it: torch.optim.AdamW(it, **OPTIONS),
        BF16,
    )
    lows = [optimizer.state[it]["master_param"] for it in parameters]
    bits = [it.float().view(torch.int32) + low for it, low in zip(parameters, lows, strict=True)]
    assert worst([each.view(F32) for each in bits], expected) < 1e-5


@pytest.mark.parametrize(
    "state, tolerance", [(F32, 0.01), (BF16, 0.01), (torch.float16, 0.01), (torch.uint8, 0.05)]
)
def test_adam_on_halves_with_narrow_averages(te, device, state, tolerance):
    given = {"exp_avg_dtype": state, "exp_avg_sq_dtype": state}
    _, parameters, expected = steps(
        lambda it: te.optimizers.FusedAdam(it, **OPTIONS, **given),
        lambda it: torch.optim.AdamW(it, **OPTIONS),
        BF16,
    )
    assert worst(parameters[:2], expected[:2]) < tolerance


def test_adam_without_bias_correction(te, device):
    x = torch.zeros(3, device="cuda", requires_grad=True)
    x.grad = torch.full_like(x, 5)
    te.optimizers.FusedAdam([x], lr=1, betas=(0.5, 0.99), bias_correction=False).step()
    assert error(x, torch.full((3,), -0.5 / 0.01**0.5)) < 1e-5


def test_capturable_adam_unscales_and_skips_an_overflow(te, device):
    x, scaler = torch.zeros(3, device="cuda", requires_grad=True), torch.amp.GradScaler("cuda")
    optimizer = te.optimizers.FusedAdam([x], lr=0.5, capturable=True)
    for factor, expected in ((2.0, -0.5), (torch.inf, -0.5)):
        scaler.scale((x * factor).sum()).backward()
        with pytest.warns(FutureWarning, match="passing itself"):
            scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        assert error(x, torch.full((3,), expected)) < 1e-5
        assert error(optimizer.state[x]["exp_avg"], torch.full((3,), 0.2)) < 1e-5


@pytest.mark.parametrize("kind", ["DelayedScaling", "Float8CurrentScaling"])
def test_adam_rounds_master_weights_into_parameters_in_fp8(te, device, kind):
    from transformer_engine.common import recipe

    chosen = getattr(recipe, kind)()
    with te.quantized_model_init(recipe=chosen):
        module = te.Linear(32, 16, params_dtype=BF16)
    optimizer = te.optimizers.FusedAdam(module.parameters(), lr=2e-3, master_weights=True)
    x, losses = torch.randn(16, 32, device="cuda", dtype=BF16), []
    for _ in range(10):
        with te.autocast(recipe=chosen):
            losses.append(module(x).float().square().mean())
        losses[-1].backward()
        optimizer.step()
        optimizer.zero_grad()
    assert isinstance(module.weight, te.Float8Tensor) and losses[-1] < losses[0] / 3
    master = optimizer.state[module.weight]["master_param"]
    assert error(module.weight.dequantize(), master.cpu()) < 2**-4


@pytest.mark.parametrize(
    "options",
    [{}, {"momentum": 0.9, "dampening": 0.3}, {"momentum": 0.9, "nesterov": True}],
    ids=["plain", "damped", "nesterov"],
)
def test_sgd(te, device, options):
    options = options | {"lr": 0.1, "weight_decay": 0.2}
    _, parameters, expected = steps(
        lambda it: te.optimizers.FusedSGD(it, **options), lambda it: torch.optim.SGD(it, **options)
    )
    assert worst(parameters, expected) < 1e-5


def test_lists_are_scaled_and_measured_and_overflows_are_flagged(te, device):
    calls, apply = te.optimizers, te.optimizers.multi_tensor_applier
    values = [torch.randn(shape) * 1e6 for shape in SHAPES]
    tensors, flag = [it.cuda() for it in values], torch.zeros(1, dtype=torch.int32).cuda()
    halves, factor = [it.half() for it in tensors], torch.tensor([1e-6]).cuda()
    norms = torch.stack([it.norm() for it in values])
    total, each = apply(calls.multi_tensor_unscale_l2norm, flag, [tensors], factor, True)
    assert worst([total, each], [norms.norm()[None] * 1e-6, norms * 1e-6]) < 1e-5
    apply(calls.multi_tensor_scale, flag, [tensors, halves], 1e-6)
    assert worst(halves, [it * 1e-6 for it in values]) < 1e-3 and flag.item() == 0
    tensors[1][3] = torch.nan
    apply(calls.multi_tensor_scale_tensor, flag, [tensors, tensors], factor)
    assert error(tensors[0], values[0] * 1e-6) < 1e-6 and flag.item() == 1
