"""Measures each row beside its peer, prints one table, and writes bench.json.

A missed target is reported and is no failure. A wrong result, or a row that cannot run on a machine
that has its device, is. To add a row, give it a line in rows.py or workloads.py.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import report
from machine import GPU, HOST, Machine, peer_python, sdk
from rounds import Rounds, log
from rows import ROUNDS, ROWS, SUMMARY, Case, Results, with_means, worst
from timing import output_of
from worker import Worker
from workloads import NO_VENDOR_LIBRARY, SETTINGS, family

NEED_MODEL = {"G18", "G19", "C3"}
NEED_DRIVER = {"program_rows.driver", "program_rows.pinned_upload"}


@dataclass(frozen=True)
class Process:
    device: str
    cpus: int | None = None
    environment: dict[str, str] = field(default_factory=dict)


# In the order in which they run. The bridge is compiled during the first, which do not need it.
PROCESSES = {
    # The checks on the CPU are small, and slower on many threads.
    "gpu": Process(GPU, environment={"OMP_NUM_THREADS": "4"}),
    "portable": Process(GPU, environment=NO_VENDOR_LIBRARY),
    ROUNDS: Process(GPU),
    "bridge": Process(GPU),
    "host": Process(HOST),
    "cpu": Process(HOST, cpus=2, environment={"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "2"}),
}


def setting_of(id: str) -> str:
    suffix = id.partition(".")[2]
    return suffix if suffix in SETTINGS else "cuda"


def names_of(id: str) -> set[str]:
    """What picks a row, such as W, W1 and W1.opencl."""
    return {family(id), id.partition(".")[0], id}


def chosen(args: argparse.Namespace) -> list[str]:
    rows, settings = (" ".join(it).replace(",", " ").split() for it in (args.rows, args.settings))
    ids = [id for id, row in ROWS.items() if row.process != SUMMARY]
    known = {name.lower(): name for id in ids for name in names_of(id)}
    if wrong := [name for name in rows if name.lower() not in known]:
        raise RuntimeError(f"there is no row {wrong[0]!r}. docs/performance.md lists them")
    if wrong := [name for name in settings if name not in SETTINGS]:
        raise RuntimeError(f"there is no setting {wrong[0]!r}, only {', '.join(SETTINGS)}")
    wanted = {known[name.lower()] for name in rows or known}
    # A program's memory and its first step are measured with its time.
    wanted |= {name.removesuffix(".memory").removesuffix(".cold") for name in wanted}
    return [
        id
        for id in ids
        if names_of(id) & wanted and (ROWS[id].process != ROUNDS or setting_of(id) in settings)
    ]


def lack(id: str, machine: Machine, rehearsal: bool) -> str | None:
    """What the row needs that this machine does not have."""
    if id == "C3" and not sdk("llama/bin"):
        return "llama.cpp, which `make bench` installs"
    if rehearsal:
        return "an NVIDIA GPU" if ROWS[id].measure in NEED_DRIVER else None
    if PROCESSES[ROWS[id].process].device == GPU and GPU not in machine.devices:
        return "an NVIDIA GPU"
    if setting_of(id) == "opencl" and "NVIDIA" not in machine.name("opencl:0"):
        return "NVIDIA's OpenCL as opencl:0"
    return None


def runnable(args: argparse.Namespace, machine: Machine) -> list[str]:
    lacks = {id: lack(id, machine, args.rehearse) for id in chosen(args)}
    for need in dict.fromkeys(filter(None, lacks.values())):
        names = dict.fromkeys(id.partition(".")[0] for id in lacks if lacks[id] == need)
        print(f"These rows need {need}, and were not measured: {', '.join(names)}")
    return [id for id in lacks if lacks[id] is None]


def in_one_process(
    args: argparse.Namespace, process: Process, ids: list[str]
) -> Iterator[tuple[str, list[Case]]]:
    """After a row that fails, a new process goes on with the next."""
    worker = Worker(peer_python(), args.timeout, process.environment, process.cpus)
    setup = HOST if args.rehearse else process.device, str(args.build), str(args.model)
    try:
        for id in ids:
            try:
                cases = worker.call("worker.measure", id, *setup, args.rehearse)
                yield id, [Case(**case) for case in cases]
            except RuntimeError as error:
                log(f"error: {id}: {error}")
    finally:
        worker.stop()


def measure(
    args: argparse.Namespace, machine: Machine, ids: list[str]
) -> Iterator[tuple[str, list[Case]]]:
    paths = (os.environ.get("PYTHONPATH"), str(args.build / "python"))
    os.environ |= {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "TENON_FALLBACK": "error"}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if args.model is None and NEED_MODEL & set(ids):
            args.model = folder / "model"
            writer = args.build / "examples/gpt2/reference.py"
            output_of(peer_python(), writer, "weights", args.model)
        used = {ROWS[id].process for id in ids}
        if "gpu" in used and used & {ROUNDS, "bridge"} and len(os.sched_getaffinity(0)) > 4:
            compile_bridge = f"import tenon.torch; tenon.torch.register([{HOST!r}])"
            stack.enter_context(subprocess.Popen([peer_python(), "-c", compile_bridge]))
        for name, process in PROCESSES.items():
            own = [id for id in ids if ROWS[id].process == name]
            if own and name == ROUNDS:
                new_worker = partial(Worker, peer_python(), args.timeout)
                gib = machine.devices[HOST if args.rehearse else GPU]["memory_bytes"] / 2**30
                yield from Rounds(own, new_worker, gib, args.rehearse, folder).measure()
            elif own:
                yield from in_one_process(args, process, own)


def record(args: argparse.Namespace, machine: Machine, ids: list[str]) -> Results:
    """The file is written after each row, so a run that is cut short keeps what it has."""
    file = args.json or (None if args.rehearse else args.build / "bench.json")
    hardware = machine.describe()
    results: Results = {}
    start = time.perf_counter()
    for id, cases in measure(args, machine, ids):
        results = with_means(results | {id: cases})
        case = worst(ROWS[id], cases)
        figures = f"{report.figure(case.ours)} / {report.figure(case.peer)} {ROWS[id].unit}"
        log(f"At {time.perf_counter() - start:.0f} s, {id}: {figures} = {case.ratio:.3f}")
        if file:
            content = report.as_json(results, hardware, args.rehearse)
            file.write_text(json.dumps(content, indent=2) + "\n")
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build tree, or a GPU bundle")
    parser.add_argument(
        "--rows", nargs="+", default=[], help="such as G12, W for all W rows, or W1.opencl"
    )
    parser.add_argument(
        "--settings",
        nargs="+",
        default=list(SETTINGS),
        help=f"for the W, U and K rows; default: {' '.join(SETTINGS)}",
    )
    parser.add_argument("--json", type=Path, help="default: BUILD/bench.json")
    parser.add_argument("--model", type=Path, help="GPT-2's folder; default: seeded random weights")
    parser.add_argument(
        "--timeout", type=float, default=900, help="the seconds that a row may take"
    )
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="try the GPU's rows on the host, at small sizes. The figures mean nothing",
    )
    args = parser.parse_args()
    args.build = args.build.resolve()
    try:
        machine = Machine(args.build)
        ids = runnable(args, machine)
        results = record(args, machine, ids)
    except (OSError, RuntimeError) as error:
        log(f"error: {error}")
        return 1
    if results:
        print(report.table(results))
    if failed := [id for id in ids if id not in results]:
        log(f"error: these rows failed, as shown above: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
