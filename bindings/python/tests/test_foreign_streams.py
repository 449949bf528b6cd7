"""Streams that their owner may destroy. The simulator's driver plays CuPy's."""

import sys
from types import SimpleNamespace
from typing import Any

import pytest

import tenon
from support import DriverStream, Simulator


class ExternalStream(SimpleNamespace):
    """Like CuPy's class of this name, it does not keep the driver's stream alive."""


@pytest.fixture
def cupy(sim: Simulator, monkeypatch: pytest.MonkeyPatch) -> Any:
    fake = SimpleNamespace(theirs=sim.driver_stream(), capturing=False, device_waits=0)

    def synchronize() -> None:
        fake.device_waits += 1
        fake.theirs.synchronize()

    def make_current(kind: Any, handle: int) -> None:
        fake.current = kind(ptr=handle, is_capturing=lambda: fake.capturing)

    fake.make_current = make_current
    fake.cuda = SimpleNamespace(
        get_current_stream=lambda _: fake.current,
        Device=lambda _: SimpleNamespace(synchronize=synchronize),
    )
    monkeypatch.setitem(sys.modules, "cupy", fake)
    return fake


def lend_and_clear(theirs: DriverStream) -> Any:
    """The capsule of a tensor that the consumer has yet to write."""
    x = tenon.tensor([2] * 4, "uint8")
    capsule = x.__dlpack__(stream=theirs.native)
    theirs.clear(x.address, 4)
    return capsule


def expect_no_reuse(sim: Simulator, theirs: DriverStream) -> None:
    others = [tenon.tensor([9] * 4, "uint8") for _ in range(8)]
    tenon.current_stream().synchronize()
    sim.resume_all()
    theirs.synchronize()
    assert [it.tolist() for it in others] == [[9] * 4] * 8


@pytest.mark.parametrize(
    ("kind", "stays_current", "device_waits"),
    [(SimpleNamespace, False, 0), (ExternalStream, True, 0), (ExternalStream, False, 1)],
)
def test_memory_that_is_given_back_early_is_not_reused(
    sim: Simulator, cupy: Any, kind: Any, stays_current: bool, device_waits: int
) -> None:
    cupy.make_current(kind, cupy.theirs.native)
    sim.stall(cupy.theirs)
    capsule = lend_and_clear(cupy.theirs)
    if not stays_current:
        cupy.make_current(SimpleNamespace, 0)
    del capsule
    expect_no_reuse(sim, cupy.theirs)
    assert cupy.device_waits == device_waits


def test_nothing_waits_while_the_library_captures(sim: Simulator, cupy: Any) -> None:
    cupy.make_current(ExternalStream, cupy.theirs.native)
    sim.stall(cupy.theirs)
    first, second = lend_and_clear(cupy.theirs), lend_and_clear(cupy.theirs)
    cupy.make_current(SimpleNamespace, 0)
    cupy.capturing = True
    del first
    expect_no_reuse(sim, cupy.theirs)
    assert cupy.device_waits == 0
    cupy.capturing = False
    del second
    assert cupy.device_waits == 2


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_wrapped_stream_is_touched_only_while_it_is_used(sim: Simulator, is_bare: bool) -> None:
    theirs = sim.driver_stream()
    wrapped = tenon.Stream.wrap(theirs.native if is_bare else ExternalStream(ptr=theirs.native))
    with wrapped:
        x = tenon.tensor([1, 2], "uint8")
        x += x
    x.device.synchronize()
    with sim.never_blocking(theirs):  # It might as well be destroyed.
        theirs.clear(x.address, 1)
        x.device.synchronize()
        assert x.tolist() == [2, 4]
        assert not wrapped.query()
    tenon.current_stream().wait(wrapped)
    assert x.tolist() == [0, 4]
    tenon.Event().record(wrapped).synchronize()
    wrapped.synchronize()
