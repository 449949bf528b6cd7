"""What a call costs its caller, beside PyTorch's. Each side has its own tensors and stream."""

import ctypes
import os
import shlex
import sys
import tempfile
import timeit
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch

import tenon
from kernel_rows import torch_device
from rows import Case, Setup
from timing import Measure, output_of, race, seconds_each

# Few enough that the driver's queue never fills, which would time the device in place of the host.
CALLS = 200


def wait(setup: Setup) -> None:
    tenon.device(setup.device).synchronize()
    if torch_device(setup).type == "cuda":
        torch.cuda.synchronize()


def operands(setup: Setup, *shape: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The same random `x` and `y`, for Tenon and for PyTorch."""
    with torch.inference_mode():
        values = {name: torch.randn(shape) for name in "xy"}
        theirs = {name: value.to(torch_device(setup)) for name, value in values.items()}
    ours = {name: tenon.tensor(v.numpy(), device=setup.device) for name, v in values.items()}
    return ours, theirs


def microseconds(
    setup: Setup, statement: str, names: dict[str, Any], scope: Any = nullcontext
) -> Measure:
    """Only the calls are timed. The wait comes after. PyTorch is fastest in inference mode."""
    timer = timeit.Timer(statement, globals=names)

    def measure() -> float:
        with torch.inference_mode(), scope():
            seconds = timer.timeit(CALLS)
        wait(setup)
        return seconds / CALLS * 1e6

    return measure


def add(setup: Setup) -> Iterator[Case]:
    for name, start in (("", 0), ("255 floats, odd offset", 1)):
        sides = [{k: v[start:] for k, v in side.items()} for side in operands(setup, 256)]
        ours, theirs = ((side["x"] + side["y"]).tolist() for side in sides)
        if ours != theirs:
            raise RuntimeError("the sums are wrong")
        times = race(*(microseconds(setup, "x + y", side) for side in sides), turns=101, warm=5)
        yield Case(name, times[0], times[1], awkward=bool(name))


def growing(setup: Setup) -> Iterator[Case]:
    """Each tensor is replaced at each step by one with a row more, as a cache of keys is."""
    device = tenon.device(setup.device)
    for name, count, steps in (
        ("32 tensors", 32, setup.size(1500, 100)),
        ("one tensor", 1, setup.size(1000, 300)),
    ):
        device.trim_memory()
        device.reset_peak_memory()
        row = tenon.ones((1, 16384), "float32", device)
        tensors = [row] * count
        for length in range(2, steps + 1):
            for index, old in enumerate(tensors):
                tensors[index] = tenon.empty((length, 16384), "float32", device)
                tensors[index][:-1] = old
                tensors[index][-1:] = row
        if tensors[-1][:, 0].sum().item() != steps:
            raise RuntimeError("the rows are wrong")
        peaks = device.memory_stats()
        yield Case(name, peaks["peak_reserved_bytes"] / 2**20, peaks["peak_used_bytes"] / 2**20)
        del tensors, old


def autocast(setup: Setup) -> Iterator[Case]:
    def our_scope() -> AbstractContextManager[object]:
        return tenon.autocast(setup.device, tenon.bfloat16)

    def their_scope() -> Any:
        return torch.autocast(torch_device(setup).type, torch.bfloat16)

    for name, size in (("", 64), ("63x63", 63)):
        ours, theirs = operands(setup, size, size)
        with our_scope():
            product = ours["x"] @ ours["y"]
        if product.dtype != tenon.bfloat16:
            raise RuntimeError(f"autocast gave {product.dtype}")
        x, y = (theirs[name].cpu().bfloat16().double() for name in "xy")
        got = torch.tensor(product.tolist(), dtype=torch.float64)
        torch.testing.assert_close(got, x @ y, rtol=2**-8, atol=1e-4)
        times = race(
            microseconds(setup, "x @ y", ours, our_scope),
            microseconds(setup, "x @ y", theirs, their_scope),
            turns=setup.size(31, 1),
        )
        yield Case(name, times[0], times[1], awkward=bool(name))


def upload(setup: Setup) -> Iterator[Case]:
    size = setup.size(2**30, 2**24)
    expected = torch.randint(256, (size,), dtype=torch.uint8, device=torch_device(setup))
    source = expected.cpu()
    yield upload_case(setup, "", source, expected)
    odd = slice(1, size // 21)
    yield upload_case(setup, "49 MiB, odd offset", source[odd], expected[odd])


def upload_case(setup: Setup, name: str, source: torch.Tensor, expected: torch.Tensor) -> Case:
    ours = tenon.zeros(source.shape, tenon.uint8, setup.device)
    theirs = torch.empty_like(expected)
    shared = tenon.from_dlpack(source)

    def our_upload() -> None:
        ours[...] = shared
        wait(setup)

    def their_upload() -> None:
        theirs.copy_(source)
        wait(setup)

    our_upload()
    if not torch.equal(torch.from_dlpack(ours), expected):
        raise RuntimeError("the upload changed the bytes")
    times = race(lambda: seconds_each(our_upload), lambda: seconds_each(their_upload), turns=5)
    return Case(name, len(source) / times[0] / 1e9, len(source) / times[1] / 1e9, bool(name))


def c_add(setup: Setup) -> Iterator[Case]:
    """Both loops are in libtorch_add.cpp, which is compiled here against the PyTorch in use."""
    package = Path(torch.__file__).parent
    tenon.init()
    with tempfile.TemporaryDirectory() as folder:
        output_of(
            *shlex.split(os.environ.get("CXX") or "c++"),
            *("-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-shared", "-o", f"{folder}/add.so"),
            f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
            f"-I{tenon.get_include()}",
            # conda keeps the headers with those of the environment.
            *(f"-isystem{path}/include" for path in (package, sys.base_prefix) if has_aten(path)),
            Path(__file__).with_name("libtorch_add.cpp"),
            *(f"-L{path}" for path in (tenon.get_library_dir(), package / "lib")),
            *("-ltenon", "-lc10", "-ltorch_cpu"),
        )
        library = ctypes.CDLL(f"{folder}/add.so")

    def nanoseconds(function: Any, count: int = 1, offset: int = 0) -> Measure:
        function.restype = ctypes.c_double

        def measure() -> float:
            seconds: float = function(2000, count, offset)
            if seconds < 0:
                raise RuntimeError(f"{function.__name__} failed, or gave a wrong sum")
            return seconds * 1e9

        return measure

    sides = library.with_tenon, library.with_libtorch, library.with_libtorch_and_autograd
    ours, inference, usual = race(*map(nanoseconds, sides), turns=101)
    yield Case("", ours, inference)
    yield Case("libtorch outside InferenceMode", ours, usual, awkward=True)
    ours, inference = race(*(nanoseconds(side, 7, 1) for side in sides[:2]), turns=101)
    yield Case("7 floats, odd offset", ours, inference, awkward=True)


def has_aten(prefix: str | Path) -> bool:
    return Path(prefix, "include/ATen").is_dir()
