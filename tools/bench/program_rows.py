"""Rows that a program of ours measures, or that time a whole program."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator

from rows import Case, Setup
from timing import output_of, race, seconds_each


def driver(setup: Setup) -> Iterator[Case]:
    """Each case's name is "ROW/CASE/SIDE", and one that has a CASE is awkward."""
    output = output_of(setup.build / "bin/tenon-bench-cuda", setup.id, "--benchmark_format=json")
    medians = {
        tuple(entry["name"].split("/")[1:3]): entry["real_time"]
        for entry in json.loads(output)["benchmarks"]
        if entry.get("aggregate_name") == "median"
    }
    for name in sorted({name for name, _ in medians}):
        yield Case(name, medians[name, "ours"], medians[name, "peer"], awkward=bool(name))


def pinned_upload(setup: Setup) -> Iterator[Case]:
    for case in driver(setup):
        yield Case(case.name, 2**30 / case.ours / 1e3, 2**30 / case.peer / 1e3, case.awkward)


def gpt2(setup: Setup) -> Iterator[Case]:
    output = output_of(
        sys.executable,
        setup.build / "examples/gpt2/peer.py",
        setup.model,
        f"--program={setup.build / 'bin/tenon-gpt2'}",
        f"--device={setup.device}",
        f"--torch-device={'cpu' if setup.rehearsal else setup.device}",
        f"--tokens={setup.size(118, 2)}",
        f"--rounds={setup.size(2, 1)}",
        f"--repeats={setup.size(5, 1)}",
    )
    figures = json.loads(output.splitlines()[-1])
    yield Case("", figures["ours"], figures["peer"])


def first_result(setup: Setup, **variables: str) -> float:
    """The seconds of a C program that adds two vectors and checks the sum, from start to exit."""
    program = setup.build / "bin/tenon-bench-start"
    environment = os.environ | variables
    return seconds_each(lambda: output_of(program, setup.device, env=environment))


def caches(setup: Setup) -> Iterator[Case]:
    """A cold start also probes the plugins. NVIDIA's own cache is off, as NVRTC would use it."""

    def run(cache: str) -> float:
        return first_result(setup, TENON_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1") * 1e3

    with tempfile.TemporaryDirectory() as parent:
        folders = []

        def cold() -> float:
            folders.append(tempfile.mkdtemp(dir=parent))
            return run(folders[-1])

        turns = 5 if setup.device.startswith("host") else 3
        without, warm = race(cold, lambda: run(folders[0]), turns=turns, warm=0)
    yield Case("", warm, without)
