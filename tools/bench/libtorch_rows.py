"""Rows that call Tenon and libtorch from C++, in loops that are compiled for the PyTorch in use."""

import ctypes
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

import tenon
from kernel_rows import torch_device
from machine import compile_cpp
from rows import Case, Setup
from timing import Measure, race


def has_aten(prefix: str | Path) -> bool:
    return Path(prefix, "include/ATen").is_dir()


def load(source: str) -> ctypes.CDLL:
    package = Path(torch.__file__).parent
    tenon.init()
    with tempfile.TemporaryDirectory() as folder:
        compile_cpp(
            source,
            Path(folder, "loops.so"),
            *("-fPIC", "-shared"),
            f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
            f"-I{tenon.get_include()}",
            # conda keeps the headers with those of the environment.
            *(f"-isystem{path}/include" for path in (package, sys.base_prefix) if has_aten(path)),
            *(f"-L{path}" for path in (tenon.get_library_dir(), package / "lib")),
            *("-ltenon", "-lc10", "-ltorch_cpu"),
        )
        return ctypes.CDLL(f"{folder}/loops.so")


def nanoseconds(function: Any, *arguments: int) -> Measure:
    function.restype = ctypes.c_double

    def measure() -> float:
        seconds: float = function(2000, *arguments)
        if seconds < 0:
            raise RuntimeError(f"{function.__name__} failed, or gave a wrong result")
        return seconds * 1e9

    return measure


def add(setup: Setup) -> Iterator[Case]:
    library = load("libtorch_add.cpp")
    sides = library.with_tenon, library.with_libtorch, library.with_libtorch_and_autograd
    ours, inference, usual = race(*(nanoseconds(side, 1, 0) for side in sides), turns=101)
    yield Case("", ours, inference)
    yield Case("libtorch outside InferenceMode", ours, usual, awkward=True)
    ours, inference = race(*(nanoseconds(side, 7, 1) for side in sides[:2]), turns=101)
    yield Case("7 floats, odd offset", ours, inference, awkward=True)


def allocate(setup: Setup) -> Iterator[Case]:
    library = load("libtorch_allocate.cpp")
    on_gpu = torch.empty(1, device=torch_device(setup)).is_cuda  # This starts its allocator.
    sides = library.with_tenon, library.with_libtorch
    for name, size in (("", 2**20), ("50257 bytes", 50257)):
        ours, theirs = race(*(nanoseconds(side, size, on_gpu) for side in sides), turns=101)
        yield Case(name, ours, theirs, awkward=bool(name))
