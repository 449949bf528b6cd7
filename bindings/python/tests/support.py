"""What the tests share."""

import ctypes
import os
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int32, c_uint32, c_uint64, c_void_p, py_object
from typing import Any

import pytest

import tenon


def python_api(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = python_api("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
capsule_pointer = python_api("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename_capsule = python_api("PyCapsule_SetName", c_int, py_object, c_char_p)
add_reference = python_api("Py_IncRef", None, py_object)


def open_device(name: str) -> tenon.Device:
    try:
        return tenon.device(name)
    except tenon.NotFoundError:
        if name.startswith("cuda"):
            pytest.skip("there is no NVIDIA GPU")
        raise


def run_python(code: str, *args: str, **environment: str) -> subprocess.CompletedProcess[str]:
    """Runs code in a process of its own, which must succeed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *args],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, f"exit code {done.returncode}\n{done.stdout}{done.stderr}"
    return done


class Lender:
    """An array of another library, in the memory of `tensor`. It notes what it is asked."""

    def __init__(self, tensor: tenon.Tensor) -> None:
        self.tensor = tensor
        self.requests: list[dict[str, Any]] = []

    def __dlpack__(self, **request: Any) -> Any:
        self.requests.append(request)
        return self.tensor.__dlpack__(stream=-1, max_version=request["max_version"])

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.tensor.__dlpack_device__()

    @property
    def loans(self) -> int:
        """How many are out. Each holds a reference, beside this object's and the argument's."""
        return sys.getrefcount(self.tensor) - 2


class _StreamTable(ctypes.Structure):
    _fields_ = (
        ("size_and_flags", c_uint64),
        ("create", CFUNCTYPE(c_int32, c_void_p, c_int32, c_uint32, c_void_p)),
        ("destroy_and_copy", c_void_p * 2),
        ("fill", CFUNCTYPE(c_int32, c_void_p, c_void_p, c_void_p, ctypes.c_uint8, c_uint64)),
        ("query", CFUNCTYPE(c_int32, c_void_p, c_void_p)),
        ("synchronize", CFUNCTYPE(c_int32, c_void_p, c_void_p)),
    )


class _Control(ctypes.Structure):
    """The start of tenon_sim_control."""

    _fields_ = (
        ("size", c_uint32),
        ("flags", c_uint32),
        ("stall", CFUNCTYPE(c_int32, c_void_p, c_void_p, c_uint32)),
        ("fail", CFUNCTYPE(c_int32, c_void_p, c_char_p, c_uint64, c_int32)),
        ("lose", CFUNCTYPE(c_int32, c_void_p)),
        ("calls", CFUNCTYPE(c_int32, c_void_p, c_char_p, c_void_p)),
        ("counters", CFUNCTYPE(c_int32, c_void_p, c_void_p)),
        ("breaches", c_void_p),
        ("device", c_void_p),
        ("stream", ctypes.POINTER(_StreamTable)),
    )


class DriverStream:
    """A stream of another library, which it has made with the simulator's own driver."""

    def __init__(self, table: _StreamTable, device: c_void_p) -> None:
        self._table, self._device, handle = table, device, c_void_p()
        assert table.create(device, 0, 0, ctypes.byref(handle)) == 0
        self.native = self.ptr = handle.value or 0

    def clear(self, address: int, size: int) -> None:
        assert self._table.fill(self._device, self.native, address, 0, size) == 0

    def query(self) -> bool:
        return bool(self._table.query(self._device, self.native) == 0)

    def synchronize(self) -> None:
        assert self._table.synchronize(self._device, self.native) == 0


class Simulator:
    """The controls of tenon/sim.h."""

    COUNTERS = (
        "size", "breaches", "faults_injected", "stalls_broken", "blocked_threads",
        "opened_devices", "memory_bytes", "buffers", "pinned_buffers", "streams", "events",
        "graphs", "modules", "wrapped",
    )  # fmt: skip
    RUNNING, UNTIL_WAITED, UNTIL_RESUMED = range(3)

    def __init__(self, device: tenon.Device) -> None:
        core = ctypes.CDLL(f"{tenon.get_library_dir()}/libtenon.so.1")
        table, self._self = ctypes.POINTER(_Control)(), c_void_p()
        status = core.tenon_device_vendor_table(
            c_void_p(device.handle), b"sim.control", 1, *map(ctypes.byref, (table, self._self))
        )
        assert status == 0
        self._control = table.contents
        self._stalled: list[tenon.Stream | DriverStream] = []

    def driver_stream(self) -> DriverStream:
        return DriverStream(self._control.stream.contents, self._self)

    def stall(self, stream: tenon.Stream | DriverStream, how: int = UNTIL_WAITED) -> None:
        assert self._control.stall(self._self, stream.native, how) == 0
        self._stalled.append(stream)

    def resume_all(self) -> None:
        while self._stalled:
            assert self._control.stall(self._self, self._stalled.pop().native, self.RUNNING) == 0

    def fail_next(self, slot: str, status: int) -> None:
        assert self._control.fail(self._self, slot.encode(), 1, status) == 0

    def counter(self, name: str) -> int:
        counters = (c_uint64 * 15)(15 * 8)
        assert self._control.counters(self._self, counters) == 0
        return int(counters[self.COUNTERS.index(name)])

    @contextmanager
    def never_blocking(self, *streams: tenon.Stream | DriverStream) -> Iterator[None]:
        """Stalls the streams, and checks that the body waits for none of them."""
        before = self.counter("stalls_broken")
        for stream in streams:
            self.stall(stream)
        yield
        assert self.counter("stalls_broken") == before
        self.resume_all()
