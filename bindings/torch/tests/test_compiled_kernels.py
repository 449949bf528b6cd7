"""The kernels that torch.compile writes, against eager PyTorch on the CPU."""

import contextlib
import random

import pytest
import torch
import torch.nn.functional as F
from torch._inductor.utils import run_and_get_code
from torch.utils._pytree import tree_leaves

import compiling
import support
import tenon.torch


@pytest.fixture(params=["host:0", "host:0 as a GPU", "cuda:0"])
def device(request):
    name, _, as_gpu = request.param.partition(" ")
    with compiling.planned_as_for_a_gpu() if as_gpu else contextlib.nullcontext():
        yield support.device(name)
    assert tenon.torch.fallbacks() == {}


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def half(*shape):
    return normal(*shape, dtype=torch.bfloat16)


def whole(below, *shape):
    return torch.randint(below, shape, generator=torch.Generator().manual_seed(below))


def channels_last(x):
    return x.contiguous(memory_format=torch.channels_last)


def rotary(x, cos):
    first, second = x.chunk(2, -1)
    return (x * cos + torch.cat([-second, first], -1) * cos.sin()).transpose(0, 1).contiguous()


def batch_norm(x, mean, variance, weight):
    return F.batch_norm(x, mean, variance, weight, None, training=True).tanh(), mean, variance


def edits(x, y):
    total = x.sum(1, keepdim=True) + y
    y.mul_(2)
    x.sub_(total)
    return x[:, ::2].add_(1)


def with_nan_and_ties(x):
    x = (2 * x).round()
    x[1, 40:42], x[2] = torch.nan, -torch.inf
    return x


def integers(a, b):
    small = a.to(torch.int8) * 37
    return (
        small > 3, small // 3, small.to(torch.uint8) >> 1, (a - 50) % b, torch.fmod(a - 50, b),
        (a - 50).div(b, rounding_mode="trunc"), ~(a > b), ((a > 9) + (b > 2)).sum(), a * 2**40,
        torch.arange(len(a), device=a.device) * 2**33 // 7, (a / b).to(torch.int16),
    )  # fmt: skip


# Each has the most kernels that its forward pass may take, and its arguments.
CASES = {
    "chain": (
        lambda x, y: F.gelu(x * y + 1) - F.gelu(x, approximate="tanh"),
        1,
        normal(90, 200),
        normal(200),
    ),
    "odd length": (lambda x: (x.sigmoid(), x > 0, x.double()), 1, half(1003)),
    "transposed": (lambda x, y: x + y.t(), 1, half(48, 80), half(80, 48)),
    "rotary": (rotary, 1, normal(4, 9, 32), normal(9, 32)),
    "padding": (
        lambda x: F.pad(x, (3, 2, 1, 0), value=7) * F.pad(x, (2, 3, 0, 1), "reflect"),
        1,
        normal(2, 5, 27),
    ),
    "layer norm": (lambda x, w: F.layer_norm(x + 100, (200,), w), 1, normal(37, 200), normal(200)),
    "long layer norm": (lambda x: F.layer_norm(x.exp(), (13001,)), 1, normal(9, 13004)[:, :13001]),
    "rms norm": (lambda x, w: F.rms_norm(x, (768,), w), 1, half(5, 768), half(768)),
    "cross-entropy": (lambda x, to: F.cross_entropy(x, to), 2, normal(10, 5003), whole(5003, 10)),
    "columns": (lambda x: (x.sum(0), x.amax(0), x.var(0)), 2, normal(150, 520)),
    "few long columns": (lambda x: (x.mean(0), x.std(0)), 4, normal(4099, 6)),
    "everything": (lambda x: ((x * x).sum(), x.var(), (x > 4).any()), 6, normal(300, 301)),
    "batch norm": (batch_norm, 3, normal(4, 16, 9, 9), normal(16), normal(16).abs(), normal(16)),
    "channels last": (
        batch_norm,
        3,
        channels_last(normal(8, 16, 9, 9)),
        normal(16),
        normal(16).abs(),
        normal(16),
    ),
    "places": (
        lambda x: (x.max(1), x.argmin(1), x.argmax(0), x.t().argmax()),
        3,
        with_nan_and_ties(normal(40, 300)),
    ),
    "embedding": (lambda table, at: F.embedding(at, table) * 2, 1, normal(50, 24), whole(50, 7, 3)),
    "gather": (
        lambda x, at: x.gather(1, at) + x[:, at[0] - 20],
        2,
        normal(6, 20),
        whole(20, 6, 16),
    ),
    "scatter": (
        lambda x, at: (x * 2).index_copy(1, at, x[:, :3].sin()),
        2,
        normal(16, 9),
        torch.tensor([7, 0, 4]),
    ),
    "edits": (edits, 3, normal(5, 700), normal(5, 1)),
    "integers": (integers, 3, whole(100, 64), whole(7, 64) + 1),
    "resampling": (
        lambda x: F.interpolate(F.max_pool2d(x, 3, 2), (7, 9), mode="bilinear"),
        8,
        normal(2, 3, 11, 11),
    ),
    "empty": (lambda x: (x + 1, x.sum(0), x.sum(1)), 1, normal(0, 5)),
}


def results(function, inputs, device, wants_gradients):
    copies = [
        torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=device).copy_(x)
        for x in inputs
    ]
    wanted = [x.requires_grad_() for x in copies[:1] if wants_gradients and x.is_floating_point()]
    outputs = tree_leaves(function(*copies))
    if reached := [y for y in outputs if y.requires_grad]:
        weights = [normal(*y.shape, dtype=y.dtype).to(device) for y in reached]
        outputs += torch.autograd.grad(reached, wanted, weights)
    return [*outputs, *copies]


def check(name, function, inputs, device):
    wants_gradients = name not in ("edits", "places")
    expected = results(CASES[name][0], inputs, "cpu", wants_gradients)
    for ours, theirs in zip(
        results(function, inputs, device, wants_gradients), expected, strict=True
    ):
        tolerance = 2e-2 if inputs[0].dtype == torch.bfloat16 else 1e-4
        support.same(
            ours, theirs, **dict.fromkeys(("rtol", "atol"), tolerance * theirs.is_floating_point())
        )


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_are_the_cpus_in_few_kernels(device, name):
    function, most_kernels, *inputs = CASES[name]
    _, (forward, *_) = run_and_get_code(
        check, name, compiling.compiled(function, fullgraph=True), inputs, device
    )
    assert forward.count("tenon_runtime.kernel(") <= most_kernels
    assert name == "places" or "= torch.ops.aten." not in forward


@pytest.mark.parametrize("name", ["chain", "layer norm", "columns", "rotary"])
def test_sizes_that_change_share_their_kernels(device, name):
    function, _, x, *others = CASES[name]
    made = compiling.compiled(function, dynamic=True)
    check(name, made, [x, *others], device)
    with torch.compiler.set_stance("fail_on_recompile"):
        for rows in (len(x) - 1, 3 * len(x) + 1):
            check(name, made, [normal(rows, *x.shape[1:]), *others], device)


def random_program(rng):
    """Its inputs have any order of axes, gaps and broadcasts."""
    shape = [rng.choice([1, 2, 3, 8, 12, 16, 33, 64]) for _ in range(rng.randint(1, 3))]
    shape[rng.randrange(len(shape))] = rng.choice([24, 67, 256, 1000, 2048])

    def operand(sizes):
        order = rng.choice([range(len(sizes)), rng.sample(range(len(sizes)), len(sizes))])
        memory = normal(*(sizes[axis] + rng.choice([0, 0, 5]) for axis in order))
        memory = (4 * memory).round().to(rng.choice([torch.float32, torch.float16, torch.int16]))
        whole = memory.permute([order.index(axis) for axis in range(len(sizes))])
        return whole[tuple(map(slice, sizes))]

    axis, other = rng.randrange(len(shape)), rng.randrange(len(shape))
    cut = rng.randint(0, shape[axis])
    steps = [
        lambda x, y: x * y.cos(),
        lambda x, y: x - x.mean((axis, other) if axis != other else axis, keepdim=True),
        lambda x, y: x / (x.var(axis, correction=0, keepdim=True) + 1).sqrt(),
        lambda x, y: x.softmax(axis) + y,
        lambda x, y: x.where(y > 0, x.amax(other, keepdim=True)),
        lambda x, y: x + y.argmax(axis, keepdim=True) % 4,
        lambda x, y: torch.cat(x.split([cut, shape[axis] - cut], axis)[::-1], axis),
        lambda x, y: x.flip(other) + x.roll(8, axis),
        lambda x, y: x.transpose(axis, other).reshape(shape),
        lambda x, y: x.gather(axis, y.long().abs().expand(shape) % shape[axis]),
    ]
    chosen = rng.choices(steps, k=4)

    def program(x, y):
        results = [x.float()]
        for step in chosen:
            results.append(step(results[-1], y.float()))
        return results[2], results[-1], results[-1].mean(other)

    return program, [operand(shape), operand([rng.choice([1, size, size]) for size in shape])]


@pytest.mark.parametrize("seed", range(10))
def test_random_programs(device, seed):
    program, inputs = random_program(random.Random(seed))
    made = compiling.compiled(program, dynamic=seed % 5 == 4)
    expected = results(program, inputs, "cpu", False)
    for ours, theirs in zip(results(made, inputs, device, False), expected, strict=True):
        support.same(ours, theirs, rtol=1e-4, atol=1e-4)


def test_inputs_need_not_be_aligned(device):
    function = compiling.compiled(lambda x, out: out.copy_(x.float().softmax(1)))
    memory = half(2, 8 * 64 + 8)
    for offset in (0, 1, 4):
        expected, ours = memory.clone(), memory.to(device)
        x, out = (row[offset:][: 8 * 64].view(8, 64) for row in expected)
        out.copy_(x.float().softmax(1))
        function(
            ours[0].clone()[offset:][: 8 * 64].view(8, 64), ours[1, offset:][: 8 * 64].view(8, 64)
        )
        support.same(ours, expected)


def test_the_mean_of_nothing_is_nan(device):
    results = compiling.compiled(lambda x: torch.var_mean(x, 0))(torch.ones(0, 3, device=device))
    assert all(each.isnan().all() for each in results)


def test_a_long_sum_keeps_its_digits(device):
    x = torch.full((600, 20000), 0.1)
    support.same(
        compiling.compiled(lambda x: x.sum(1))(x.to(device)),
        x.double().sum(1).float(),
        rtol=1e-6,
        atol=0,
    )


def test_random_numbers_have_their_distributions_and_follow_the_seed(device):
    def draws(x):
        return (
            F.dropout(x, 0.25),
            torch.randn_like(x),
            torch.randint_like(x, -3, 5, dtype=torch.int64),
        )

    function, x = compiling.compiled(draws), torch.ones(40000, device=device)
    torch.manual_seed(1)
    first, second = function(x), function(x)
    torch.manual_seed(1)
    assert all(map(torch.equal, first, function(x))) and not any(map(torch.equal, first, second))
    kept, normals, dice = (each.cpu() for each in first)
    assert abs((kept == 0).float().mean() - 0.25) < 0.01 and abs(kept.mean() - 1) < 0.02
    assert abs(normals.mean()) < 0.02 and abs(normals.std() - 1) < 0.02
    assert all(abs((normals[lag:] * normals[:-lag]).mean()) < 0.02 for lag in (1, 4, 8))
    assert (dice + 3).bincount().div(5000).sub(1).abs().max() < 0.06 and dice.max() == 4


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, at: x[at] + 1, [2, 1, 1, 5]),
        (lambda x, at: x.index_put_((at,), x.new_full((4,), 9)), [9, 2, 3, 9]),
        (lambda x, at: x[torch.arange(4, device=x.device) * 3], [1, 4, 0, 0]),
        (lambda x, at: (torch._assert_async((at >= 0).all(), "no"), x + 1)[1], [2, 3, 4, 5]),
        (lambda x, at: x.long() // at.clamp(0, 1), [0, 2, 0, 4]),
    ],
)
def test_bad_data_touches_nothing_and_is_reported(device, function, expected):
    x, at = (
        torch.tensor([1.0, 2, 3, 4], device=device),
        torch.tensor([0, 2**32 + 1, -5, 3], device=device),
    )
    result = compiling.compiled(function)(x, at)
    with pytest.raises((IndexError, RuntimeError), match="an index is out of range"):
        torch.tenon.synchronize(device)
    assert result.tolist() == expected
