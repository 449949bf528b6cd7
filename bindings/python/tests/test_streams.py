"""Streams, events and graphs."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from support import Simulator


def test_a_with_statement_sets_the_stream_and_device_of_one_thread() -> None:
    outer, other = tenon.Stream("sim:0"), tenon.Stream("sim:1")
    with outer, ThreadPoolExecutor() as pool:
        with other:
            assert tenon.empty(1).device.id == "sim:1" and tenon.current_stream("sim:0") is outer
        with tenon.device("host"):
            assert tenon.current_stream() is tenon.default_stream("host")
        assert tenon.current_stream() is outer
        assert pool.submit(tenon.device).result().id == "host:0"
        with pytest.raises(tenon.InvalidStateError):
            pool.submit(outer.__exit__).result()
    assert tenon.current_stream("sim:0") is tenon.default_stream("sim:0")


@pytest.mark.parametrize("through_event", [False, True])
def test_a_wait_orders_two_streams_and_does_not_block(sim: Simulator, through_event: bool) -> None:
    x, first, second = tenon.ones(4), tenon.Stream(), tenon.Stream(priority=1)
    tenon.current_stream().synchronize()
    with sim.never_blocking(first):
        with first:
            y = x + x
            event = tenon.Event().record()
        second.wait(event if through_event else first)
        with second:
            z = y * y
        assert not event.query() and not second.query()
    with second:
        assert z.tolist() == [4] * 4
    assert event.query()


def test_timed_events_measure_work(sim: Simulator) -> None:
    start = tenon.Event(timed=True).record()
    assert 0 <= tenon.Event(timed=True).record().seconds_since(start) < 300
    with pytest.raises(tenon.InvalidArgumentError, match="TIMED"):
        tenon.Event().record().seconds_since(start)


@pytest.mark.parametrize(
    "read", [lambda x: x + x, lambda x: tenon.ops.mul(x[:], x), lambda x: x.copy() + x.copy()]
)
def test_memory_is_not_reused_while_another_stream_reads_it(
    sim: Simulator, read: Callable[[tenon.Tensor], tenon.Tensor]
) -> None:
    side = tenon.Stream()
    for _ in range(2):
        x = tenon.tensor([2.0] * 4)
        side.wait(tenon.current_stream())
        with sim.never_blocking(side):
            with side:
                y = read(x)
            del x
            others = [tenon.tensor([9.0] * 4) for _ in range(8)]
            assert others[-1].tolist() == [9] * 4
        with side:
            assert y.tolist() == [4] * 4


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: tenon.current_stream(x.device).synchronize(),
        lambda x: x.device.synchronize(),
        lambda x: tenon.Event(x.device).record().synchronize(),
        lambda x: x.tolist(),
        lambda x: tenon.ops.tanh(x),  # It falls back on the host.
    ],
)
def test_a_wait_lets_other_threads_run(sim: Simulator, wait: Callable[..., object]) -> None:
    x = tenon.ones(4)
    sim.stall(tenon.current_stream(), sim.UNTIL_RESUMED)
    waiter = threading.Thread(target=wait, args=(x + x,))
    waiter.start()
    while waiter.is_alive() and sim.counter("blocked_threads") == 0:
        time.sleep(0.001)
    assert waiter.is_alive()
    sim.resume_all()
    waiter.join()


def test_threads_work_side_by_side(device: tenon.Device) -> None:
    def count(step: float) -> float:
        with tenon.Stream(device):
            total, each = tenon.zeros(5000), tenon.full(5000, step)
            for _ in range(100):
                total = total + each
            return float(total[-1])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, (1.0, 2.0, 3.0, 4.0))) == [100, 200, 300, 400]


def test_a_graph_runs_only_when_launched_and_on_any_stream(device: tenon.Device) -> None:
    x = tenon.ones(2)
    with tenon.capture() as graph:
        assert tenon.current_stream().capturing
        x += tenon.ops.relu(x * tenon.tensor([1, -1], tenon.float32))
    assert x.tolist() == [1, 1] and graph.device == device
    side = tenon.Stream()
    graph.launch(side)
    tenon.current_stream().wait(side)
    graph.launch()
    assert x.tolist() == [4, 1]


def test_a_graph_keeps_its_tensors_alive(device: tenon.Device) -> None:
    x, out = tenon.tensor([3.0] * 4), tenon.zeros(4)
    with tenon.capture() as graph:
        tenon.ops.mul(x, x, out=out)
    del x
    others = [tenon.tensor([9.0] * 4) for _ in range(8)]
    graph.launch()
    del graph
    assert out.tolist() == others[0].tolist()


def test_an_exception_abandons_a_capture(device: tenon.Device) -> None:
    x = tenon.ones(1)
    with pytest.raises(tenon.InvalidStateError, match="capturing"), tenon.capture() as graph:
        x += 1
        assert "shape=(1,)" in repr(x)
        x.item()
    with pytest.raises(tenon.InvalidStateError, match="has failed"):
        graph.launch()
    assert x.item() == 1


def test_a_graph_keeps_the_present_values_of_an_upload(sim: Simulator) -> None:
    array, x = np.ones(2, np.float32), tenon.zeros(2)
    with tenon.capture() as graph:
        x[...] = array
        with pytest.raises(tenon.InvalidStateError, match="capturing"):
            x.to("host")
    array[:] = 2
    graph.launch()
    assert x.tolist() == [1, 1]


def test_a_wrapped_stream_is_the_frameworks_own(sim: Simulator) -> None:
    class Theirs:
        def __init__(self) -> None:
            self.stream = tenon.Stream()
            self.ptr = self.stream.native

    theirs = Theirs()
    with tenon.Stream.wrap(theirs) as wrapped, tenon.profiler_range("work"):
        x = tenon.ones(2)
        with sim.never_blocking(theirs.stream):
            y = x + x
            assert wrapped.native == theirs.ptr and not wrapped.query()
        del theirs  # The wrapped stream keeps it.
        assert y.tolist() == [2, 2]
    with pytest.raises(TypeError, match="`stream`"):
        tenon.Stream.wrap("default")
