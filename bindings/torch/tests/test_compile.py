"""torch.compile with the rest of PyTorch, and on every kind of device."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._inductor.utils import run_and_get_code
from torch.utils.checkpoint import checkpoint

import support
from compiling import compiled


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolve, self.norm = nn.Conv2d(8, 96, 3, padding=1), nn.BatchNorm2d(96)
        self.project = nn.Linear(96, 96)

    def attend(self, x):
        heads = self.project(x).unflatten(-1, (3, 32)).transpose(1, 2)
        return F.scaled_dot_product_attention(
            heads, heads[:, :1], heads[:, 1:2], is_causal=True, enable_gqa=True
        )

    def forward(self, x):
        x = F.gelu(self.norm(self.convolve(x))).flatten(2).mT
        return checkpoint(self.attend, x, use_reentrant=False).float().square().mean()


def step(model, x, autocast=False):
    with torch.autocast(x.device.type, torch.bfloat16, enabled=autocast):
        loss = model(x)
    loss.backward()
    return [loss, model.norm.running_var, model.convolve.weight.grad, model.project.weight.grad]


def test_a_training_step_on_any_device(device):
    model, x = Block(), torch.randn(2, 8, 5, 5)
    for ours, expected in zip(
        step(compiled(copy.deepcopy(model).to(device)), x.to(device)), step(model, x), strict=True
    ):
        assert ours.device == device
        support.same(ours, expected, rtol=1e-4, atol=1e-5)
    assert support.aten_fallbacks() == {}


def test_under_autocast_products_and_attention_stay_with_the_registry(host):
    model, x = Block().to(host), torch.randn(2, 8, 5, 5, device=host)
    results, code = run_and_get_code(step, compiled(copy.deepcopy(model)), x, True)
    for ours, expected in zip(results, step(model, x, True), strict=True):
        assert (ours - expected).norm() < 0.03 * expected.norm()
    assert all(name in code[0] for name in ("extern_kernels.convolution", "mm(", "fused_attention"))


@pytest.mark.parametrize("backend", ["inductor", "aot_eager"])
def test_checkpointing_draws_the_same_dropout_again(host, backend):
    def attend(x):
        return F.dropout(F.scaled_dot_product_attention(x.detach(), x.detach(), x, dropout_p=0.5))

    x = torch.randn(1, 2, 20, 16, device=host, requires_grad=True)
    y = compiled(lambda x: checkpoint(attend, x, use_reentrant=False), backend=backend)(x)
    y.sum().backward()
    torch.testing.assert_close((x.grad * x).sum(), y.sum(), rtol=1e-4, atol=1e-4)  # It is linear.


def test_the_gradient_of_a_window_past_the_padding(host):
    x = torch.ones(1, 1, 9, device=host, requires_grad=True)
    compiled(lambda x: F.avg_pool1d(x, 7, 3, ceil_mode=True))(x).sum().backward()
    support.same(x.grad[0, 0], torch.tensor([1 / 7] * 3 + [1 / 7 + 1 / 6] * 4 + [1 / 6] * 2))


@pytest.mark.parametrize(
    ("attends", "is_dropped"),
    [
        (lambda query, key: key <= query, True),
        (lambda query, key: (query >= 0).expand(-1, len(key)), True),
        (lambda query, key: key <= query + 4, False),
        (lambda query, key: (key <= query) & (key > query - 9), False),
        (lambda query, key: key <= query[:1], False),
    ],
)
def test_a_constant_mask_is_dropped_if_it_is_causal_or_hides_nothing(host, attends, is_dropped):
    def attend(x):
        mask = attends(
            torch.arange(20, device=x.device)[:, None], torch.arange(24, device=x.device)
        )
        return F.scaled_dot_product_attention(x[:, :, :20], x, x, mask)

    def with_gradient(function, x):
        y = function(x.requires_grad_())
        return y, *torch.autograd.grad(y.square().sum(), x)

    x = torch.randn(2, 2, 24, 16)
    results, code = run_and_get_code(with_gradient, compiled(attend), x.to(host))
    for ours, expected in zip(results, with_gradient(attend, x), strict=True):
        support.same(ours, expected, rtol=1e-4, atol=1e-4)
    assert ("INFINITE" not in "".join(code)) == is_dropped


def test_a_convolutions_layout_is_foreseen(host):
    compiled(torch.sin)(torch.ones(1, device=host))  # It installs the back end.
    x = torch.randn(2, 8, 5, 5, device=host).contiguous(memory_format=torch.channels_last)
    weight = torch.randn(4, 8, 3, 3, device=host)
    with torch._subclasses.FakeTensorMode() as mode:
        foreseen = F.conv2d(mode.from_tensor(x), mode.from_tensor(weight)).stride()
    assert foreseen == F.conv2d(x, weight).stride() != (36, 9, 3, 1)


@torch.library.custom_op("tenon_tests::by_columns", mutates_args=())
def by_columns(x: torch.Tensor) -> torch.Tensor:
    return x.t().clone(memory_format=torch.contiguous_format).t()


by_columns.register_fake(torch.empty_like)


def test_what_the_back_end_lacks_is_an_eager_call_of_any_layout(host):
    def function(x, at):
        rare = (
            torch.special.bessel_j0(x)
            + x.to(torch.float8_e4m3fn).float()
            + torch.nextafter(x, x + 1)
        )
        return by_columns(rare).cumsum(0).index_add(0, at, x).sort()[0] * torch.fft.fft(x).abs()

    x, at = torch.randn(4, 6), torch.tensor([1, 1, 3, 1])
    support.same(compiled(function, fullgraph=True)(x.to(host), at.to(host)), function(x, at))


def test_a_kernel_in_python_is_not_compiled_when_it_is_called_between_graphs(host):
    graphs = []

    def backend(graph, inputs):
        graphs.append(str(graph.graph))
        return graph

    function = compiled(lambda x: torch.bincount(x + 1, minlength=4), backend=backend)
    assert function(torch.tensor([0, 2, 2], device=host)).tolist() == [0, 1, 0, 2]
    assert len(graphs) == 1


def test_constants_branches_and_sizes_from_data(host):
    def function(x):
        table = torch.tensor([float(at * at) for at in range(20)], device=x.device)
        y = torch.cond(x.sum() > 0, lambda x: x.sin() + table, lambda x: x.cos() * table, (x,))
        return y[y > 1].softmax(0) * x.size(0) ** -0.5

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        made = compiled(function, fullgraph=True)
        for x in (torch.rand(3, 20), -torch.rand(3, 20), torch.rand(5, 20)):
            support.same(made(x.to(host)), function(x))


@pytest.mark.parametrize("upcasts", [True, False])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64, torch.int64])
def test_a_number_in_a_cpu_tensor_keeps_its_dtype(host, dtype, upcasts):
    def function(x, number, numbers):
        return x * number + numbers[2], x.half() - number

    made = compiled(function, options={"triton.codegen_upcast_to_fp32": upcasts})
    x = torch.arange(8.0)
    for numbers in (torch.tensor([1.5, 2, -3.25]).to(dtype), torch.tensor([5, 0, 7]).to(dtype)):
        given = numbers[0].clone(), numbers
        for ours, expected in zip(made(x.to(host), *given), function(x, *given), strict=True):
            support.same(ours, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("shapes", "axes", "keepdim"),
    [
        (((24, 16, 1), (16, 9)), 1, False),
        (((2, 1, 9, 16), (2, 24, 1, 16)), -1, True),
        (((4, 10, 1, 1, 3), (4, 1, 1, 12, 3)), (0, 4), False),
    ],
)
def test_a_broadcast_product_that_is_summed_is_a_matmul(host, shapes, axes, keepdim):
    def with_gradients(function, device):
        factors = [it.detach().to(device).requires_grad_() for it in given]
        result = function(*factors)
        return result, *torch.autograd.grad(result.sin().sum(), factors)

    def product(a, b):
        return (a * b).sum(axes, keepdim)

    given = [torch.randn(shape) for shape in shapes]
    results, code = run_and_get_code(with_gradients, compiled(product), host)
    for ours, expected in zip(results, with_gradients(product, "cpu"), strict=True):
        support.same(ours, expected, rtol=1e-4, atol=1e-4)
    assert all("mm(" in each for each in code) and "tenon_compiled_mul_sum" not in code[0]


@pytest.mark.parametrize("mode", ["default", "max-autotune"])
def test_an_optimizers_step_compiles_too(host, mode):
    def train(model, x, compile):
        optimizer = torch.optim.AdamW(model.parameters(), 0.01)
        forward, update = compile(model), compile(optimizer.step)
        for _ in range(3):
            forward(x).sin().sum().backward()
            update()
        return model.weight

    model, x = nn.Linear(8, 4), torch.randn(5, 8)
    ours = train(copy.deepcopy(model).to(host), x.to(host), lambda it: compiled(it, mode=mode))
    support.same(ours, train(model, x, lambda it: it))


def test_a_graph_may_span_devices(host):
    other = support.device("opencl:0")

    def function(x, first, second):
        return ((x.to(first).sin() + 1).to(second).cos() * torch.arange(4, device=second)).cpu()

    x = torch.randn(4)
    torch.testing.assert_close(compiled(function)(x, other, host), function(x, "cpu", "cpu"))
    assert torch.tenon.current_device() == 0


@pytest.mark.parametrize("device", ["opencl:0", "sim:0", "cuda:0"], indirect=True)
@pytest.mark.parametrize("is_generic", [False, True])
def test_waits_between_streams_survive(device, is_generic):
    torch.tenon.set_device(device)
    module, kind = (
        (torch.accelerator, torch.Stream) if is_generic else (torch.tenon, torch.tenon.Stream)
    )
    side, earlier, done = kind(), kind(), torch.Event()

    def function(x):
        side.wait_stream(earlier)
        with side if is_generic else torch.tenon.stream(side):
            y = x * 2
            z = (y @ y).sin()
            done.record()
        module.current_stream().wait_event(done)
        return z + y

    made, x = compiled(function), torch.zeros(64, 64, device=device)
    slow = torch.zeros(512, 512, device=device)
    for value in (0.125, 0.25, 0.5):
        torch.tenon.synchronize()
        with torch.tenon.stream(earlier):
            x.copy_((slow @ slow @ slow)[:64, :64] + value)
        support.same(made(x), (torch.full((64, 64), 256 * value**2).sin() + 2 * value))


def test_a_second_process_builds_no_kernel_and_another_device_gets_its_own(tmp_path, build_root):
    source = """
        import os, torch
        from torch._dynamo.utils import counters
        x = torch.arange(40.0, device="cuda").view(5, 8)
        y = torch.compile(lambda x: x.softmax(1).square().sum(1) + x.is_cuda)(x)
        print(round(y[4].item(), 4), counters["inductor"]["fxgraph_cache_hit"])
        """
    compiler = tmp_path / "cc"
    compiler.write_text(
        f'#!/bin/sh\ncase "$*" in *-shared*) echo >>{tmp_path}/built ;; esac\nexec cc "$@"\n'
    )
    compiler.chmod(0o755)
    usual = dict(
        TENON_TORCH="cuda", TORCHINDUCTOR_CACHE_DIR=str(tmp_path), TENON_HOST_COMPILER=str(compiler)
    )
    assert support.run_python(source, TENON_DEVICE="host", **usual).stdout == "1.4624 0\n"
    built = (tmp_path / "built").read_text()
    assert support.run_python(source, TENON_DEVICE="host", **usual).stdout == "1.4624 1\n"
    assert (tmp_path / "built").read_text() == built != ""
    assert support.run_python(source, TENON_DEVICE="opencl", **usual).stdout == "1.4624 0\n"


def test_a_pytorch_whose_interface_has_moved_is_told_the_versions_that_work():
    done = support.run_python(
        """
        import torch, tenon.torch, torch._inductor.compile_fx
        x = torch.ones(3, device=tenon.torch.device("host:0"))
        del torch._inductor.scheduler.BaseScheduling
        try:
            torch.compile(torch.sin)(x)
        except RuntimeError as error:
            print(error)
        """
    )
    assert "works with PyTorch 2.11 to 2.16" in done.stdout and "BaseScheduling" in done.stdout
