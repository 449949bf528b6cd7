import ctypes
import gc
import threading
import weakref
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenon
from support import Lender, Simulator, capsule_pointer

VIEWS = [np.s_[...], np.s_[1:, ::2], np.s_[::-1], np.s_[1, 2, ...], np.s_[:0]]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint16", "float16", "float64", "complex64"])
def test_memory_is_shared_with_numpy_both_ways(view: Any, dtype: str) -> None:
    whole = np.arange(12).reshape(3, 4).astype(dtype)
    x = tenon.from_dlpack(whole[view])
    back = np.from_dlpack(x)
    whole[...] = whole[::-1, ::-1].copy()
    assert_array_equal(back, whole[view], strict=True)
    if x.size:
        assert x.address == back.ctypes.data == whole[view].ctypes.data


def test_operators_write_into_numpys_arrays() -> None:
    array = np.arange(4.0)
    assert tenon.ops.mul(array[::-1], 2, out=array) is array
    assert array.tolist() == [6, 4, 2, 0]


def test_an_array_lives_as_long_as_any_view_of_it() -> None:
    array = np.arange(4.0)
    alive = weakref.ref(array)
    exported = np.from_dlpack(tenon.from_dlpack(array)[1:])
    del array
    assert alive() is not None and exported.tolist() == [1, 2, 3]
    del exported
    assert alive() is None


@pytest.mark.parametrize("version", [None, (0, 8), (1, 0), (2, 0)])
def test_a_capsule_releases_its_tensor_once(version: tuple[int, int] | None) -> None:
    lender = Lender(tenon.arange(3))
    unused = lender.tensor.__dlpack__(max_version=version)
    capsule = lender.tensor.__dlpack__(max_version=version)
    assert ("versioned" in repr(capsule)) == (version is not None and version[0] > 0)
    taken = tenon.from_dlpack(capsule)
    with pytest.raises(BufferError, match="unused"):
        tenon.from_dlpack(capsule)
    del unused, capsule
    assert lender.loans == 1 and taken.tolist() == [0, 1, 2]
    del taken
    assert lender.loans == 0


def test_a_library_from_before_versions_is_understood() -> None:
    class Old(Lender):
        def __dlpack__(self, stream: int | None = None) -> Any:  # type: ignore[override]
            return self.tensor.__dlpack__()

    assert tenon.from_dlpack(Old(tenon.arange(2))).tolist() == [0, 1]


@pytest.mark.parametrize(("stride", "values"), [(2**62 - 2, [4, 2, 0]), (2**60, None)])
def test_a_negative_stride_may_come_as_cupy_writes_it(stride: int, values: Any) -> None:
    capsule: Any = np.arange(5, dtype=np.float32)[::-2].__dlpack__()
    words = ctypes.cast(capsule_pointer(capsule, b"dltensor"), ctypes.POINTER(ctypes.c_int64))
    ctypes.c_int64.from_address(words[4]).value = stride  # DLTensor.strides[0]
    if values is None:
        pytest.raises(tenon.InvalidArgumentError, tenon.from_dlpack, capsule)
    else:
        assert tenon.from_dlpack(capsule).tolist() == values


def test_read_only_memory_stays_so() -> None:
    x = tenon.from_dlpack(np.frombuffer(b"abcd", np.uint8))[1:]
    assert x.read_only and (x + 1).tolist() == [99, 100, 101]
    assert not np.from_dlpack(x).flags.writeable and not x.copy().read_only
    with pytest.raises(tenon.InvalidArgumentError, match="read-only"):
        x += 1
    with pytest.raises(tenon.InvalidArgumentError, match="read-only"):
        x[...] = tenon.zeros(3, tenon.uint8)
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__()


def test_a_copy_is_made_only_if_it_is_asked_for_or_needed(device: tenon.Device) -> None:
    array, x = np.arange(3.0), tenon.arange(3)
    assert tenon.from_dlpack(array, copy=True).address != array.ctypes.data
    assert tenon.from_dlpack(array, device=device).device == device
    assert np.from_dlpack(x, device="cpu").tolist() == np.asarray(x).tolist() == [0, 1, 2]
    assert np.from_dlpack(x, device="cpu", copy=True).ctypes.data != x.address
    if device.plugin != "host":
        with pytest.raises(BufferError, match="without a copy"):
            np.from_dlpack(x, device="cpu", copy=False)
        with pytest.raises(BufferError, match="without a copy"):
            tenon.from_dlpack(array, device=device, copy=False)


def test_what_cannot_be_shared_is_refused() -> None:
    with pytest.raises(BufferError, match="minimal:0"):
        tenon.ones(1, device="minimal").__dlpack__()
    with pytest.raises(ValueError, match="None for host memory"):
        tenon.ones(1).__dlpack__(stream=7)
    with pytest.raises(TypeError, match="__dlpack__"):
        tenon.from_dlpack([1])  # type: ignore[arg-type]
    with pytest.raises(TypeError, match="from_dlpack"):
        tenon.ops.neg(Lender(tenon.ones(1, device="sim")))
    deep = np.zeros((1,) * 17)
    alive = weakref.ref(deep)
    with pytest.raises(BufferError, match="at most 16 axes"):
        tenon.from_dlpack(deep)
    del deep
    gc.collect()
    assert alive() is None


def test_the_producer_is_told_the_current_stream(sim: Simulator) -> None:
    lender = Lender(tenon.ones(2))
    with tenon.Stream() as stream:
        assert tenon.from_dlpack(lender).address == lender.tensor.address
    assert [request["stream"] for request in lender.requests] == [stream.native]


@pytest.mark.parametrize("is_default", [False, True])
def test_the_consumers_stream_waits_and_the_host_does_not(sim: Simulator, is_default: bool) -> None:
    consumer = tenon.Stream.wrap(0) if is_default else tenon.Stream()
    x = tenon.ones(2)
    with sim.never_blocking(tenon.current_stream()):
        capsule = (x + x).__dlpack__(stream=None if is_default else consumer.native)
    with consumer:
        assert tenon.from_dlpack(capsule).tolist() == [2, 2]


def test_a_stream_that_tenon_does_not_know_gets_finished_work(sim: Simulator) -> None:
    x = tenon.ones(2)
    sim.stall(tenon.current_stream(), sim.UNTIL_RESUMED)
    resumer = threading.Timer(0.05, sim.resume_all)
    resumer.start()
    (x + x).__dlpack__(stream=2**40)
    assert tenon.current_stream().query()
    resumer.join()


def test_exported_memory_is_not_reused_under_the_consumer(sim: Simulator) -> None:
    consumer = tenon.Stream()
    with sim.never_blocking(consumer):
        # The consumer gives it back with its work still queued, as on a stream of its own it may.
        theirs = tenon.from_dlpack(tenon.tensor([2.0] * 4).__dlpack__(stream=consumer.native))
        wrapped = tenon.Stream.wrap(SimpleNamespace(ptr=consumer.native, owner=consumer))
        with wrapped:
            y = theirs + theirs
        del theirs
        assert [tenon.tensor([9.0] * 4) for _ in range(8)][-1].tolist() == [9] * 4
    with wrapped:
        assert y.tolist() == [4] * 4


def test_memory_goes_back_only_after_the_work_on_it(sim: Simulator) -> None:
    lender = Lender(tenon.ones(4))
    with sim.never_blocking(tenon.current_stream()):
        x = tenon.from_dlpack(lender)
        y = x + x
        del x
        assert lender.loans == 1
    assert y.tolist() == [2] * 4 and lender.loans == 0


def test_a_graph_keeps_borrowed_memory_until_its_last_launch_has_run(sim: Simulator) -> None:
    lender, side = Lender(tenon.ones(4)), tenon.Stream()
    with tenon.capture() as graph:
        y = tenon.from_dlpack(lender) * tenon.from_dlpack(lender)
    y.device.synchronize()
    assert lender.loans == 2
    with sim.never_blocking(side):
        graph.launch(side)
        del graph
        assert lender.loans == 2
    with side:
        assert y.tolist() == [1] * 4 and lender.loans == 0


class Remote:
    """An array on a device that Tenon lacks, which its library can copy to the host."""

    def __init__(self, place: tuple[int, int]) -> None:
        self.place, self.requests = place, list[dict[str, Any]]()

    def __dlpack__(self, **request: Any) -> Any:
        self.requests.append(request)
        if request.get("dl_device") != (1, 0) or request.get("copy") is False:
            raise BufferError("it needs a copy")
        return np.arange(2).__dlpack__(max_version=request["max_version"], copy=True)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.place


@pytest.mark.parametrize("place", [(8, 0), (2, 99)])
def test_the_producer_is_asked_to_bring_what_tenon_cannot_reach(
    device: tenon.Device, place: tuple[int, int]
) -> None:
    remote = Remote(place)
    x = tenon.from_dlpack(remote, device=device)
    assert (x.device, x.tolist()) == (device, [0, 1])
    assert [(it["stream"], it["copy"]) for it in remote.requests] == [(None, None)]
    assert tenon.tensor(remote).tolist() == [0, 1]
    for options in ({}, {"device": device, "copy": False}):
        with pytest.raises(BufferError):
            tenon.from_dlpack(remote, **options)  # type: ignore[arg-type]


@pytest.mark.parametrize("copy", [False, True])
def test_the_producer_is_told_whether_to_copy(sim: Simulator, copy: bool) -> None:
    lender = Lender(tenon.ones(2))  # It never does, and its capsule says so.
    x = tenon.from_dlpack(lender, copy=copy)
    assert [it["copy"] for it in lender.requests] == [copy]
    assert (x.address != lender.tensor.address, x.tolist()) == (copy, [1, 1])


@pytest.mark.parametrize("place", [(3, 0), (11, 0), (13, 0), (1, 5), (2, 99), (2, -1), (0x7300, 9)])
def test_a_request_for_memory_that_tenon_cannot_give_is_refused(place: tuple[int, int]) -> None:
    with pytest.raises(BufferError):
        tenon.ones(2).__dlpack__(dl_device=place, max_version=(1, 0))


def test_what_has_no_dlpack_is_an_attribute_error() -> None:
    with pytest.raises(AttributeError, match="__dlpack__"):
        tenon.from_dlpack(3)  # type: ignore[arg-type]
