"""Measures each row beside its peer, prints one table, and writes bench.json.

A missed target is reported and is no failure. A wrong result, or a row that cannot run on a machine
that has its device, is. To add a row, give it a line in rows.py.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import report
from rows import ROWS, Case
from timing import output_of

GPU = "cuda:0"
HOST = "host:0"
NEED_MODEL = {"G18", "G19", "C3"}
NEED_DRIVER = {"program_rows.driver", "program_rows.pinned_upload"}


@dataclass(frozen=True)
class Process:
    device: str
    cpus: int | None = None
    environment: dict[str, str] = field(default_factory=dict)


# In the order in which they run. The bridge comes last, as it is compiled meanwhile.
PROCESSES = {
    # The checks on the CPU are small, and slower on many threads.
    "gpu": Process(GPU, environment={"OMP_NUM_THREADS": "4"}),
    "portable": Process(GPU, environment={"TENON_CUBLASLT": "off"}),
    "cpu": Process(HOST, cpus=2, environment={"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "2"}),
    "host": Process(HOST),
    "bridge": Process(GPU),
}


def peer_python() -> str:
    """This interpreter if it has PyTorch, or else the one that `make sdks` installs."""
    if importlib.util.find_spec("torch"):
        return sys.executable
    script = Path(__file__).parent.parent / "scripts/sdk-folder.sh"  # The GPU bundle has none.
    python = script.exists() and Path(output_of(script).rstrip("\n"), "torch/bin/python")
    if not python or not python.exists():
        raise RuntimeError("the peers need PyTorch and transformers. `make sdks` installs them")
    return str(python)


def runnable(args: argparse.Namespace) -> list[str]:
    """Those of the rows asked for that this machine can measure."""
    left_out = []
    if args.rehearse:
        left_out = [id for id in args.rows if ROWS[id].measure in NEED_DRIVER]
    elif f'"{GPU}"' not in output_of(args.build / "bin/tenon", "devices", "--json"):
        left_out = [id for id in args.rows if PROCESSES[ROWS[id].process].device == GPU]
    if left_out:
        print(f"These rows need an NVIDIA GPU, and were not measured: {', '.join(left_out)}")
    return [id for id in ROWS if id in args.rows and id not in left_out]


def measure(args: argparse.Namespace, process: Process, ids: list[str], file: Path) -> None:
    """Adds the rows to `file`. After one that fails, a new process goes on with the next."""
    cpus = sorted(os.sched_getaffinity(0))[: process.cpus]
    job = {
        "build": str(args.build),
        "model": str(args.model),
        "device": HOST if args.rehearse else process.device,
        "rehearsal": args.rehearse,
        "results": str(file),
    }
    while ids:
        subprocess.run(
            [peer_python(), Path(__file__).with_name("worker.py"), json.dumps(job | {"rows": ids})],
            env=os.environ | process.environment,
            stdout=sys.stderr,
            preexec_fn=lambda: os.sched_setaffinity(0, cpus),
            check=False,
        )
        done = read(file)
        ids = [id for id in ids if id not in done][1:]


def read(file: Path) -> report.Results:
    found = dict(json.loads(line) for line in file.read_text().splitlines())
    return {id: [Case(**case) for case in found[id]] for id in ROWS if id in found}


def measure_all(args: argparse.Namespace, ids: list[str]) -> report.Results:
    paths = (os.environ.get("PYTHONPATH"), str(args.build / "python"))
    os.environ |= {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "TENON_FALLBACK": "error"}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        file = folder / "results"
        file.touch()
        if args.model is None and NEED_MODEL & set(ids):
            args.model = folder / "model"
            writer = args.build / "examples/gpt2/reference.py"
            output_of(peer_python(), writer, "weights", args.model)
        if "G19" in ids and len(os.sched_getaffinity(0)) > 4:
            compile_bridge = f"import tenon.torch; tenon.torch.register([{HOST!r}])"
            stack.enter_context(subprocess.Popen([peer_python(), "-c", compile_bridge]))
        for name, process in PROCESSES.items():
            measure(args, process, [id for id in ids if ROWS[id].process == name], file)
        return read(file)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build tree, or a GPU bundle")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="default: all")
    parser.add_argument("--json", type=Path, help="default: BUILD/bench.json")
    parser.add_argument("--model", type=Path, help="GPT-2's folder; default: seeded random weights")
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="try the GPU's rows on the host, at small sizes. The figures mean nothing",
    )
    args = parser.parse_args()
    args.build = args.build.resolve()
    try:
        ids = runnable(args)
        results = measure_all(args, ids)
        if results:
            print(report.table(results))
        if not args.rehearse:
            text = json.dumps(report.as_json(results), indent=2)
            (args.json or args.build / "bench.json").write_text(text + "\n")
    except (OSError, RuntimeError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    if failed := [id for id in ids if id not in results]:
        print(f"error: these rows failed, as shown above: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
