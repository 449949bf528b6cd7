"""DLPack with CuPy."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pytest

import tenon
from support import open_device

SPIN = """extern "C" __global__ void spin() {
  for (long long start = clock64(); clock64() - start < 500000000;) {}
}"""


@pytest.fixture(params=["default", "per-thread", "side", "wrapped"])
def cupy(request: pytest.FixtureRequest) -> Iterator[Any]:
    """The module, with each kind of stream as its current one."""
    with open_device("cuda:0") as device, contextlib.ExitStack() as scopes:
        cupy = pytest.importorskip("cupy", reason="there is no CuPy for the GPU")
        streams = {"default": cupy.cuda.Stream.null, "per-thread": cupy.cuda.Stream.ptds}
        stream = scopes.enter_context(
            streams.get(request.param) or cupy.cuda.Stream(non_blocking=True)
        )
        wrapped = tenon.Stream.wrap(stream) if request.param == "wrapped" else None
        yield cupy
        assert wrapped is None or wrapped.native == stream.ptr
        device.synchronize()


def test_memory_is_shared_both_ways(cupy: Any) -> None:
    theirs = cupy.arange(12, dtype="float32").reshape(3, 4)[1:, ::-2]
    ours = tenon.from_dlpack(theirs)
    assert (ours.address, ours.tolist()) == (theirs.data.ptr, theirs.tolist())
    back = cupy.from_dlpack(ours)
    assert (back.data.ptr, back.tolist()) == (theirs.data.ptr, theirs.tolist())


def test_tenon_waits_for_cupy(cupy: Any) -> None:
    x, spin = cupy.zeros(1024, "float32"), cupy.RawKernel(SPIN, "spin")
    for value in (1, 2):  # The first turn compiles the kernels.
        spin((1,), (1,), ())
        x.fill(value)
        assert set((tenon.from_dlpack(x) * 2).tolist()) == {2 * value}


def test_cupy_waits_for_tenon(cupy: Any) -> None:
    x, spin = tenon.zeros(1024), tenon.Program(SPIN, native=True).function("spin", [])
    for value in (1, 2):
        spin(grid=1, block=1)
        x[...] = value
        assert set((cupy.from_dlpack(x) * 2).tolist()) == {2 * value}


def test_memory_that_cupy_gives_back_early_is_not_reused(cupy: Any) -> None:
    spin = cupy.RawKernel(SPIN, "spin")
    for _ in range(2):  # The first turn compiles the kernels.
        theirs = cupy.from_dlpack(tenon.full(1024, 3.0))
        spin((1,), (1,), ())
        y = theirs + 1
        del theirs
        others = [tenon.full(1024, 9.0) for _ in range(8)]
        assert set(y.tolist()) == {4} and others[-1][0].item() == 9


def test_a_stream_may_be_destroyed_after_tenon_has_met_it(cupy: Any) -> None:
    handle = cupy.cuda.runtime.streamCreateWithFlags(1)
    with cupy.cuda.ExternalStream(handle) as stream:
        theirs = cupy.from_dlpack(tenon.full(4, 3.0))
        y = theirs + 1
        stream.synchronize()
    cupy.cuda.runtime.streamDestroy(handle)
    del theirs
    tenon.device().synchronize()
    tenon.device().trim_memory()
    assert y.tolist() == [4] * 4
