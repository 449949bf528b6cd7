"""Tenon as a guest of a made-up framework on the simulator."""

import ctypes
import time
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int32, c_int64, c_void_p, py_object
from typing import Any, ClassVar

import pytest

import tenon
from support import (
    DriverStream,
    Simulator,
    add_reference,
    capsule_pointer,
    new_capsule,
    rename_capsule,
)
from tenon import ops

VERSIONED = b"dltensor_versioned"
USED = b"used_dltensor_versioned"
EXCHANGE = b"dlpack_exchange_api"


class Prototype(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p), ("device", c_int32 * 2), ("ndim", c_int32),
        ("dtype", ctypes.c_uint8 * 4), ("shape", POINTER(c_int64)),
    )  # fmt: skip


class Array:
    """The framework's tensor. Its memory and its stream are borrowed from Tenon."""

    __dlpack_c_exchange_api__: ClassVar[object]
    stream: ClassVar[tenon.Stream]
    external: ClassVar[DriverStream | None] = None  # The current stream instead, if there is one.
    allocated: ClassVar[list[tuple[str, list[int]]]] = []
    is_full: ClassVar[bool] = False

    def __init__(self, tensor: tenon.Tensor) -> None:
        self.tensor = tensor

    def __dlpack__(self) -> Any:
        raise AssertionError("a guest has no need of the stream protocol")

    def tolist(self) -> Any:
        with self.stream:
            return self.tensor.tolist()


def managed(tensor: tenon.Tensor) -> int:
    capsule = tensor.__dlpack__(stream=-1, max_version=(1, 0))
    pointer: int = capsule_pointer(capsule, VERSIONED)
    rename_capsule(capsule, USED)
    return pointer


def allocate(prototype: Any, out: Any, context: int, fail: int) -> int:
    if Array.is_full:
        CFUNCTYPE(None, c_void_p, c_char_p, c_char_p)(fail)(context, b"MemoryError", b"no room")
        return -1
    wanted = prototype.contents
    dtype = ("int", "uint", "float")[wanted.dtype[0]] + str(wanted.dtype[1])
    Array.allocated.append((dtype, wanted.shape[: wanted.ndim]))
    with Array.stream:
        out[0] = managed(tenon.empty(wanted.shape[: wanted.ndim], dtype))
    return 0


def share(array: Array, out: Any) -> int:
    out[0] = managed(array.tensor)
    return 0


def adopt(pointer: int, out: Any) -> int:
    array = Array(tenon.from_dlpack(new_capsule(pointer, VERSIONED, None)))
    add_reference(array)
    out[0] = id(array)
    return 0


def current_stream(_type: int, _index: int, out: Any) -> int:
    out[0] = (Array.external or Array.stream).native
    return 0


SLOTS = (
    CFUNCTYPE(c_int, POINTER(Prototype), POINTER(c_void_p), c_void_p, c_void_p)(allocate),
    CFUNCTYPE(c_int, py_object, POINTER(c_void_p))(share),
    CFUNCTYPE(c_int, c_void_p, POINTER(c_void_p))(adopt),
    0,  # The one that is optional.
    CFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))(current_stream),
)
# Each begins with its major and minor version. Tenon must pass over the newer table.
TABLE = (c_void_p * 7)(1 | 3 << 32, None, *(ctypes.cast(slot, c_void_p) for slot in SLOTS))
NEWER_TABLE = (c_void_p * 2)(2, ctypes.addressof(TABLE))
Array.__dlpack_c_exchange_api__ = new_capsule(NEWER_TABLE, EXCHANGE, None)


@pytest.fixture
def x(sim: Simulator) -> Array:
    Array.stream = tenon.Stream()
    add_reference(Array.stream)  # Like PyTorch, it never destroys one.
    Array.allocated.clear()
    with Array.stream:
        return Array(tenon.tensor([[1.0, 2.0], [3.0, 4.0]]))


def test_a_call_runs_on_the_frameworks_stream_and_never_blocks(sim: Simulator, x: Array) -> None:
    with sim.never_blocking(Array.stream, tenon.current_stream()):
        y = ops.add(x, x)
        assert ops.mul(y, x, out=y) is y
    assert isinstance(y, Array) and Array.allocated == [("float32", [2, 2])]
    assert y.tolist() == [[2, 8], [18, 32]]


def test_scratch_memory_is_the_frameworks_and_goes_back(x: Array) -> None:
    used = x.tensor.device.memory_stats()["used_bytes"]
    with tenon.autocast(dtype=tenon.float16):
        assert ops.matmul(x, x).tolist() == [[7, 10], [15, 22]]
    assert Array.allocated == [("float16", [2, 2]), ("uint8", [8]), ("uint8", [8])]
    x.tensor.device.synchronize()
    assert x.tensor.device.memory_stats()["used_bytes"] == used


def test_the_frameworks_failure_is_passed_on(x: Array, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(Array, "is_full", True)
    with pytest.raises(tenon.OutOfMemoryError, match="no room"):
        ops.neg(x)


def test_what_nothing_would_order_is_refused(x: Array) -> None:
    for operands in ((x, tenon.ones(2)), (tenon.ones(2), x)):
        with pytest.raises(TypeError, match="`b`: expected a tensor of the same library"):
            ops.add(*operands)
    with pytest.raises(tenon.InvalidStateError, match="cannot record"), tenon.capture():
        ops.neg(x)


def test_a_stream_is_left_alone_between_calls(
    sim: Simulator, x: Array, monkeypatch: pytest.MonkeyPatch
) -> None:
    out, theirs = ops.add(x, x), sim.driver_stream()
    x.tensor.device.synchronize()
    monkeypatch.setattr(Array, "external", theirs)
    ops.mul(x, x, out=out)
    x.tensor.device.synchronize()
    assert out.tolist() == [[1, 4], [9, 16]]
    with sim.never_blocking(theirs):  # It might as well be destroyed.
        theirs.clear(out.tensor.address, 4)
        x.tensor.device.synchronize()
    ops.add(out, x, out=out)
    x.tensor.device.synchronize()
    assert out.tolist() == [[1, 6], [12, 20]]


def test_the_wrappers_of_passing_streams_are_dropped(
    sim: Simulator, x: Array, monkeypatch: pytest.MonkeyPatch
) -> None:
    before = sim.counter("wrapped")
    for _ in range(200):
        x.tensor.device.synchronize()
        monkeypatch.setattr(Array, "external", sim.driver_stream())
        ops.add(x, x, out=x)
        x.tensor.device.synchronize()
        with Array.stream:
            x.tensor[...] /= 2
    assert sim.counter("wrapped") - before <= 64 and x.tolist() == [[1, 2], [3, 4]]


def test_a_later_call_raises_the_fault_that_the_frameworks_wait_did_not(
    sim: Simulator, x: Array, monkeypatch: pytest.MonkeyPatch
) -> None:
    indices, out, theirs = Array(tenon.tensor([0, 9])), ops.add(x, x), sim.driver_stream()
    x.tensor.device.synchronize()
    monkeypatch.setattr(Array, "external", theirs)
    ops.gather_rows(x, indices, out=out)
    theirs.synchronize()
    with pytest.raises(tenon.KernelFaultError):
        for _ in range(1000):
            ops.add(x, x, out=out)
            theirs.synchronize()
            time.sleep(0.001)
    ops.add(x, x, out=out)
    theirs.synchronize()
