"""DLPack with PyTorch, and Tenon as its guest. Nothing here calls tenon.torch.register()."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import tenon
from tenon import ops

STALL_CYCLES = 10**9  # About half a second.


def open_gpu() -> tenon.Device:
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return tenon.device("cuda:0")


@pytest.fixture(params=["cpu", "cuda"])
def place(request: pytest.FixtureRequest) -> str:
    if request.param == "cuda":
        open_gpu()
    return str(request.param)


@pytest.fixture(params=["default", "side"])
def their_stream(request: pytest.FixtureRequest) -> Iterator[Any]:
    """PyTorch's current stream, with Tenon's current device on the same GPU."""
    with open_gpu() as device:
        stream = torch.cuda.Stream() if request.param == "side" else torch.cuda.default_stream()
        with torch.cuda.stream(stream):
            yield stream
        device.synchronize()
        torch.cuda.synchronize()


def stall(stream: tenon.Stream) -> None:
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.native)):
        torch.cuda._sleep(STALL_CYCLES)


@pytest.mark.parametrize("name", ["bool", "int64", "bfloat16", "float32", "float8_e4m3fn"])
def test_memory_is_shared_both_ways(place: str, name: str) -> None:
    theirs = torch.arange(12.0, device=place).reshape(3, 4).to(getattr(torch, name))[1:].T
    ours = tenon.from_dlpack(theirs)
    assert (ours.address, ours.shape, ours.strides) == (theirs.data_ptr(), (4, 2), (1, 4))
    assert ours.dtype == tenon.DType(theirs.dtype)
    back = torch.from_dlpack(ours)
    assert (back.data_ptr(), back.device) == (theirs.data_ptr(), theirs.device)
    assert torch.equal(back.float(), theirs.float())


def test_an_operator_takes_and_gives_pytorchs_tensors(place: str) -> None:
    x = torch.randn(8, 64, device=place)[:, ::2]
    weight = torch.nn.Parameter(torch.randn(32, device=place))
    with torch.no_grad():
        y = ops.rms_norm(x, weight)
    assert type(y) is torch.Tensor and y.device == x.device and not y.requires_grad
    torch.testing.assert_close(y, torch.nn.functional.rms_norm(x, (32,), weight.detach(), 1e-5))
    expected = x * 3 + 0.5
    assert ops.add(ops.mul(x, torch.tensor(3.0)), 0.5, out=x) is x
    torch.testing.assert_close(x, expected)
    assert ops.sum(x[:0], 0).tolist() == [0] * 32 and ops.neg(x[:0]).shape == (0, 32)
    assert torch._C._get_privateuse1_backend_name() == "privateuseone"


def test_tensors_with_no_plain_memory_are_refused(place: str) -> None:
    for odd in (torch.ones(2, device="meta"), torch.ones(2, device=place).to_sparse()):
        with pytest.raises((RuntimeError, BufferError)):
            ops.neg(odd)


def test_a_guests_call_is_on_their_stream_with_no_copy_and_no_wait(their_stream: Any) -> None:
    def work() -> Any:
        x.fill_(2)
        with tenon.autocast(dtype=tenon.bfloat16):
            return ops.matmul(ops.add(x, 1.0, out=x), x) * 2

    x = torch.zeros(64, 64, device="cuda")
    work()  # Loading a kernel may wait.
    before = tenon.device().memory_stats()["allocations"], tenon.device().fallback_count()
    torch.cuda._sleep(STALL_CYCLES)
    y = work()
    assert not their_stream.query()
    assert y.dtype == torch.bfloat16 and y.unique().tolist() == [2 * 9 * 64]
    assert (tenon.device().memory_stats()["allocations"], tenon.device().fallback_count()) == before


@pytest.mark.parametrize("size", [48, 80])
def test_a_guests_call_is_part_of_their_graph(their_stream: Any, size: int) -> None:
    def work() -> Any:
        with tenon.autocast(dtype=tenon.float16):
            return ops.softmax(ops.matmul(table[rows] * 2, ops.gather_rows(table, rows).T)) + 1

    table = torch.randn(100, size, device="cuda") / 8
    rows = torch.arange(size, device="cuda")
    if size == 48:  # The other is first planned and compiled during the capture.
        work()
    used = tenon.device().memory_stats()["used_bytes"]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = work()
    for _ in range(3):
        rows.random_(100)
        graph.replay()
        expected = torch.softmax(table[rows] * 2 @ table[rows].T, -1) + 1
        torch.testing.assert_close(y, expected, rtol=0, atol=4e-3)
        assert torch.equal(y, work())
    assert tenon.device().memory_stats()["used_bytes"] == used


def test_the_manuals_example_of_a_graph() -> None:
    open_gpu()
    x, weight = torch.randn(8, 4096, device="cuda"), torch.ones(4096, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = ops.rms_norm(x * 2, weight)  # A torch.Tensor.
    graph.replay()
    torch.testing.assert_close(y, torch.nn.functional.rms_norm(x * 2, (4096,), weight, 1e-5))


def test_a_wrapped_stream_is_part_of_their_graph(their_stream: Any) -> None:
    x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), tenon.Stream.wrap(torch.cuda.current_stream()):
        ours = tenon.from_dlpack(x)
        ours *= 2
    graph.replay()
    graph.replay()
    assert x.tolist() == [4] * 4


def test_tenon_waits_for_pytorch_and_holds_its_memory(their_stream: Any) -> None:
    x = torch.zeros(1024, device="cuda")
    (tenon.from_dlpack(x.fill_(1)) * 2).tolist()
    torch.cuda._sleep(STALL_CYCLES)
    ours = tenon.from_dlpack(x.fill_(3))
    stall(tenon.current_stream())
    y = ours * 2
    del ours, x
    others = [torch.full((1024,), 9.0, device="cuda") for _ in range(8)]
    assert not their_stream.query()
    assert set(y.tolist()) == {6} and others[-1][0] == 9


def test_pytorch_waits_for_tenon_and_its_work_holds_the_memory(their_stream: Any) -> None:
    x = tenon.full(1024, 3.0)
    (torch.from_dlpack(x * 1) + 1).tolist()
    stall(tenon.current_stream())
    theirs = torch.from_dlpack(x * 2)
    torch.cuda._sleep(STALL_CYCLES)
    y = theirs + 1
    del theirs
    others = [tenon.full(1024, 9.0) for _ in range(8)]
    assert not tenon.current_stream().query()
    assert set(y.tolist()) == {7} and others[-1][0].item() == 9


def test_a_fusion_takes_and_gives_pytorchs_tensors(place: str) -> None:
    x, bias = torch.randn(8, 32, device=place), torch.randn(32, device=place)
    y = tenon.fuse(lambda x, bias: ops.gelu(x + bias))(x, bias)
    torch.testing.assert_close(y, torch.nn.functional.gelu(x + bias))


DOUBLE = """TN_KERNEL(1) void twice(TN_GLOBAL tn_f32* y /* const */, TN_GLOBAL const tn_f32* x) {
  y[0] = 2 * x[0];
}"""


@pytest.fixture(params=["operator", "fusion", "kernel", "program"])
def double(request: pytest.FixtureRequest, place: str) -> Callable[..., Any]:
    """Each kind of call, as a function of `x` and `out`."""
    if request.param == "operator":
        return lambda x, out: ops.mul(x, 2.0, out=out)
    if request.param == "fusion":
        return tenon.fuse(lambda x: x * 2)
    if place == "cpu":  # The host builds no kernels, so an operand that is edited stands in.
        return lambda x, out: ops.scatter_rows(out, ops.mul(x, 2.0), torch.tensor([0]))
    if request.param == "program":
        function = tenon.Program(DOUBLE, "cuda:0").function("twice", [tenon.Tensor] * 2)
        return lambda x, out: function(out, x, grid=1, block=1)
    if not hasattr(ops, "guest"):
        defined = tenon.define_operator("guest::twice(out y: f32[1], x: f32[1])")
        defined.implement(DOUBLE, grid="1", block=1)
    return lambda x, out: tenon.operator("guest::twice")(x, y=out)


def test_a_call_that_would_lose_a_gradient_is_refused(place: str, double: Any) -> None:
    w, plain = torch.ones(1, device=place, requires_grad=True), torch.ones(1, device=place)
    for x, out in ((w, plain), (w * 1, plain), (plain, w), (plain, w * 1)):
        with pytest.raises(tenon.InvalidArgumentError, match="requires a gradient"):
            double(x, out=out)
    with forward_ad.dual_level(), pytest.raises(tenon.InvalidArgumentError, match="forward"):
        double(forward_ad.make_dual(plain, plain), out=plain)
    assert w.tolist() == plain.tolist() == [1]
    for scope in (torch.no_grad, torch.inference_mode):
        with scope():
            out = torch.zeros(1, device=place)
            double(w, out=out)
            assert out.tolist() == [2]


def test_autograd_learns_of_an_edit_and_of_nothing_else(place: str, double: Any) -> None:
    w = torch.ones(1, device=place, requires_grad=True)
    read, written = torch.full((1,), 3.0, device=place), torch.ones(2, device=place)
    sound, spoilt = (w * read).sum(), (w * written).sum()
    double(read, out=written[1:])
    with pytest.raises(tenon.InvalidArgumentError):
        ops.add(written, written, out=read)
    assert torch.autograd.grad(sound, w)[0].tolist() == [3]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        spoilt.backward()


def test_a_call_in_an_autograd_function_has_that_functions_gradient(place: str) -> None:
    class Double(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
        forward = backward = staticmethod(lambda _, x: ops.mul(x, 2.0))

    w = torch.ones(2, device=place, requires_grad=True)
    (Double.apply(w) * w).sum().backward()
    assert w.grad is not None and w.grad.tolist() == [4, 4]


def test_pytorch_is_asked_for_a_copy_or_for_host_memory(place: str) -> None:
    x = torch.arange(3.0, device=place)
    copied, on_host = tenon.from_dlpack(x, copy=True), tenon.from_dlpack(x, device="host")
    assert copied.address != x.data_ptr() and on_host.device.id == "host:0"
    assert copied.tolist() == on_host.tolist() == [0, 1, 2]
    with pytest.raises(BufferError, match="without a copy"):
        tenon.from_dlpack(x, device="sim" if place == "cpu" else "host", copy=False)


def test_a_lazy_view_is_never_read_as_its_memory(place: str) -> None:
    z = torch.tensor([1 + 2j], device=place)
    for lazy in (z.conj(), z.conj().imag):
        plain = torch.zeros(1, dtype=lazy.dtype, device=place)
        for call, operands in (
            (lambda x, out: ops.copy(x, out=out), (lazy, plain)),
            (lambda x, out: ops.copy(x, out=out), (plain, lazy)),
            (tenon.from_dlpack, (lazy,)),
        ):
            with pytest.raises(BufferError, match="resolve_neg"):
                call(*operands)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_tracer_never_takes_a_result_for_a_constant() -> None:
    for trace in (torch.jit.trace, lambda function, x: make_fx(function)(x)):
        with pytest.raises(tenon.InvalidArgumentError, match="tracing"):
            trace(lambda x: ops.neg(x) + x, torch.ones(2))


def test_a_fault_on_the_cpu_is_raised_by_its_own_call() -> None:
    with pytest.raises(tenon.KernelFaultError):
        ops.gather_rows(torch.ones(2, 2), torch.tensor([0, 9]))
    with pytest.raises(tenon.KernelFaultError):
        tenon.fuse(lambda x: 7 // x)(torch.tensor([0]))


def test_a_result_has_memory_of_pytorchs_own_allocator(place: str) -> None:
    assert ops.neg(torch.ones(2, device=place)).untyped_storage().resizable()


def test_a_result_given_to_record_stream_is_not_reused(their_stream: Any) -> None:
    x, side = torch.ones(2**18, device="cuda"), torch.cuda.Stream()
    (ops.add(x, x) + 1).fill_(0)  # Loading a kernel may wait.
    y = ops.add(x, x)
    side.wait_stream(their_stream)
    with torch.cuda.stream(side):
        torch.cuda._sleep(STALL_CYCLES)
        z = y + 1
    y.record_stream(side)
    address = y.data_ptr()
    del y
    others = [torch.full_like(x, 9.0) for _ in range(8)]
    assert side.query() or address not in [it.data_ptr() for it in others]
    torch.cuda.synchronize()
    assert z.unique().tolist() == [3]


def test_an_external_stream_may_be_destroyed(their_stream: Any) -> None:
    driver, x = ctypes.CDLL("libcuda.so.1"), torch.zeros(4, device="cuda")
    torch.cuda.synchronize()
    for _ in range(100):
        handle = ctypes.c_void_p()
        assert driver.cuStreamCreate(ctypes.byref(handle), 1) == 0
        with torch.cuda.stream(torch.cuda.ExternalStream(handle.value or 0)):
            ones = torch.from_dlpack(tenon.ones(4))
            ops.add(x, ones, out=x)
        assert driver.cuStreamSynchronize(handle) == 0 and driver.cuStreamDestroy_v2(handle) == 0
        del ones
        tenon.device().synchronize()
    tenon.device().trim_memory()
    assert x.tolist() == [100] * 4
