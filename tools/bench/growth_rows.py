"""How costs grow. Kernels and plugins cannot be taken back, so each figure has its own process."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from program_rows import first_result
from rows import Case, Setup
from timing import output_of, race


def grown(setup: Setup, check: str, count: int) -> float:
    return float(output_of(setup.build / "bin/tenon-bench-growth", check, str(count)))


def compare(setup: Setup, check: str, many: int, few: int, name: str = "") -> Case:
    ours, peer = race(*(partial(grown, setup, check, n) for n in (many, few)), turns=7, warm=0)
    return Case(name, ours, peer)


def kernels(setup: Setup) -> Iterator[Case]:
    yield compare(setup, "kernels", 2000, 200)


def signatures(setup: Setup) -> Iterator[Case]:
    yield compare(setup, "signatures", 5000, 500)


def blocks(setup: Setup) -> Iterator[Case]:
    yield compare(setup, "blocks", 10_000, 1000)


def threads(setup: Setup) -> Iterator[Case]:
    # Half of the CPUs, as two may share a core.
    count = max(2, min(10, len(os.sched_getaffinity(0)) // 2))
    yield compare(setup, "calling-threads", count, 1, f"a call, {count} threads")
    yield compare(setup, "allocating-threads", count, 1, f"allocate, {count} threads")


def memory(setup: Setup) -> Iterator[Case]:
    after, before = output_of(setup.build / "bin/tenon-bench-growth", "memory", "1000000").split()
    yield Case("", float(after), float(before))


def plugins(setup: Setup) -> Iterator[Case]:
    """What each plugin adds to a warm start. They are copies of the minimal one, renamed."""
    library = (setup.build / "examples/libtenon_minimal.so").read_bytes()
    with tempfile.TemporaryDirectory() as parent:
        sides = []
        for count in (200, 20, 0):
            folder = Path(tempfile.mkdtemp(dir=parent))
            for name in (f"copy{index:03}" for index in range(count)):
                renamed = library.replace(b"minimal\0", name.encode() + b"\0")
                (folder / f"libtenon_{name}.so").write_bytes(renamed)
            variables = {"TENON_PLUGIN_PATH": str(folder), "TENON_CACHE_DIR": f"{folder}-cache"}
            sides.append(partial(first_result, setup, **variables))
        many, few, none = race(*sides, turns=15)
    yield Case("", (many - none) / 200 * 1e6, (few - none) / 20 * 1e6)
