"""DLPack with PyTorch, and Tenon as its guest. Nothing here calls tenon.torch.register()."""

from collections.abc import Iterator
from typing import Any

import pytest
import torch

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
