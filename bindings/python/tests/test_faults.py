"""Bad data in a kernel: no old memory shows, and the first wait to see the work done says so."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

import tenon
from support import open_device


def by_another_stream(stream: tenon.Stream, _: tenon.Tensor) -> None:
    other = tenon.Stream()
    other.wait(stream)
    other.synchronize()


def by_a_download(stream: tenon.Stream, rows: tenon.Tensor) -> None:
    tenon.current_stream().wait(stream)
    rows.tolist()


def gather_past_the_end() -> tenon.Tensor:
    table, indices = tenon.ones((2, 4)), tenon.tensor([0, 9])
    tenon.full((2, 4), 1234.0)  # The result gets its memory.
    return table[indices]


@pytest.fixture(params=["host:0", "sim:0", "opencl:0", "cuda:0"])
def device(request: pytest.FixtureRequest) -> Iterator[tenon.Device]:
    with open_device(request.param) as current:
        yield current


@pytest.mark.parametrize(
    "wait",
    [
        lambda stream, _: tenon.Event().record(stream).synchronize(),
        by_another_stream,
        by_a_download,
    ],
)
def test_a_bad_index_gives_zeros_and_one_error(
    device: tenon.Device, wait: Callable[[tenon.Stream, tenon.Tensor], None]
) -> None:
    with tenon.Stream() as stream:
        rows = gather_past_the_end()
    with pytest.raises(tenon.KernelFaultError, match="index"):
        wait(stream, rows)
    device.synchronize()
    assert rows.tolist() == [[1] * 4, [0] * 4]


def test_the_device_reports_the_fault_of_a_released_stream(device: tenon.Device) -> None:
    with tenon.Stream():
        gather_past_the_end()
    with pytest.raises(tenon.KernelFaultError, match="index"):
        device.synchronize()
    device.synchronize()


def test_an_integer_divided_by_zero_is_a_fault(device: tenon.Device) -> None:
    x = tenon.tensor([7], "int32")
    for divide in (lambda x: x // 0, lambda x: x % (x - 7), tenon.fuse(lambda x: 1 + x // (x - 7))):
        with pytest.raises(tenon.KernelFaultError, match="zero"):
            divide(x).tolist()
    assert (x // 2).tolist() == [3]


def test_a_result_does_not_leave_the_host_without_its_fault() -> None:
    with tenon.device("host:0"):
        rows = gather_past_the_end()
    with pytest.raises(tenon.KernelFaultError):
        rows.to("sim:0")
    assert rows.to("sim:0").tolist() == [[1] * 4, [0] * 4]


def test_threads_that_wait_together_get_one_error(compiling_device: tenon.Device) -> None:
    stream = tenon.current_stream()
    together = threading.Barrier(2)

    def wait(_: int) -> int:
        together.wait()
        try:
            stream.synchronize()
        except tenon.KernelFaultError:
            return 1
        return 0

    with ThreadPoolExecutor(2) as pool:
        for _ in range(100):
            gather_past_the_end()
            assert sum(pool.map(wait, range(2))) == 1
