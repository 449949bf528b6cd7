"""What compiled graphs call as they run."""

import functools
import os
import re
import struct
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import torch

import tenon

from .._devices import bridge

_LIBRARY = Path(tenon.__file__).with_name("kernels")
_check_layout = torch._C._dynamo.guards.assert_size_stride


class Description(NamedTuple):
    name: str
    macros: dict[str, str | int]
    text: str
    threads: int  # Of a block.
    group: int  # The threads that share an item.
    items_each: int  # Of each group.
    tensors: int
    numbers: int
    may_fault: bool


@functools.cache
def texts() -> dict[str, str]:
    """Those that kernels are built on."""
    philox = Path(tenon.get_include(), "tenon/helpers/philox.h")
    files = (*sorted(_LIBRARY.glob("*.tn")), philox, Path(__file__).with_name("generated.tn"))
    return {file.stem: file.read_text() for file in files}


def _source(description: Description, macros: dict[str, str | int]) -> str:
    """It has only the parts of the library that the kernel calls, as each takes time to compile."""
    text, library = description.text, texts()
    parts = [f"#define {name} {value}" for name, value in (description.macros | macros).items()]
    parts += [library["library"], library["group"], "#define value_t tn_f32", library["total"]]
    for bits in (32, 64):
        parts += [
            f"#define integer_t tn_i{bits}\n#define unsigned_t tn_u{bits}",
            f"#define INTEGER(name) name##_i{bits}\n{library['integer_math']}",
        ]
        called = set(re.findall(rf"(\w+)_f{bits}\b", text))
        files = ["float_math"] * bool(called) + ["more_math"] * bool(called & _rare_functions())
        for file in files:
            parts += [
                f"#define real_t tn_f{bits}\n#define REAL(name) name##_f{bits}",
                f"#define LITERAL(x) x{'##F' * (bits == 32)}\n{library[file]}",
            ]
    parts += [library["philox"]] * ("tenon_philox" in text)
    return "\n".join((*parts, library["generated"], text))


@functools.cache
def _rare_functions() -> set[str]:
    return set(re.findall(r"REAL\((\w+)\),", texts()["more_math"]))


@functools.cache
def _builders() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(len(os.sched_getaffinity(0)), "tenon-build")


class _Built:
    def __init__(self, index: int, description: Description, aligned: bool) -> None:
        """A function may allow fewer threads than its device does."""
        threads, self.number = 2 * description.threads, 0
        while self.number == 0:
            threads //= 2
            group = min(description.group, threads)
            macros = {
                "THREADS": threads,
                "GROUP_BITS": group.bit_length() - 1,
                "ALIGNED": int(aligned),
            }
            self.number = bridge.build_kernel(
                index, _source(description, {**macros}), description.name, description.tensors,
                description.numbers, threads, description.may_fault, aligned,
            )  # fmt: skip
        self.block_items = threads // group * description.items_each
        weakref.finalize(self, bridge.release_kernel, self.number).atexit = False


class Kernel:
    """Its build starts at once, beside the others of its graph, and its first call waits for it."""

    def __init__(self, index: int, description: Description) -> None:
        self._build = functools.partial(_Built, index, description)
        self._first: Future[_Built] = _builders().submit(
            self._build, description.macros["LANES"] != 1
        )
        self._launch = bridge.launch_kernel.default._op

    @functools.cached_property
    def _usual(self) -> _Built:
        return self._first.result()

    @functools.cached_property
    def _unaligned(self) -> _Built:
        return self._build(False)

    def __call__(self, items: int, *arguments: list[torch.Tensor] | list[int]) -> None:
        built = self._usual
        if not self._launch(built.number, -(-items // built.block_items), *arguments):
            built = self._unaligned
            self._launch(built.number, -(-items // built.block_items), *arguments)


_kernels = weakref.WeakValueDictionary[tuple[int, str], Kernel]()


def kernel(index: int, description: Description) -> Kernel:
    """Graphs that have the same one share it."""
    key = index, repr(description)
    return _kernels.get(key) or _kernels.setdefault(key, Kernel(index, description))


def bits_of(number: float, is_double: bool) -> int:
    if is_double:
        return int(struct.unpack("q", struct.pack("d", number))[0])
    return int(torch.tensor(number, dtype=torch.float32, device="cpu").view(torch.int32))


def conform(
    tensor: torch.Tensor, sizes: tuple[int, ...], strides: tuple[int, ...], *facts: object
) -> None:
    """Lays an eager call's result out as Inductor has assumed, which a plugin's kernel may not.

    The last of the `facts` names the operator, unless the tensor is an input of the graph.
    """
    try:
        _check_layout(tensor, sizes, strides)
    except AssertionError:
        if facts[-1:] in ((), ("input",)) or tensor.shape != sizes:
            raise
        tensor.set_(tensor.new_empty_strided(sizes, strides).copy_(tensor))
