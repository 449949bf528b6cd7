"""Measures each row beside its peer, prints one table, and writes bench.json.

A missed target is reported and is no failure. A wrong result, or a row that cannot run on a machine
with a GPU, is. To add a row, give it a line in rows.py and name it in SOURCES.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import c_api
from rows import ROWS, Result


@dataclass(frozen=True)
class Setup:
    build: Path
    tenon: c_api.Tenon
    model: Path | None


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(
            f"{command[0]} exited with {done.returncode}\n{done.stdout}{done.stderr}"
        )
    return done.stdout


def driver_rows(setup: Setup, ids: list[str]) -> list[Result]:
    program = setup.build / "bin/tenon-bench-cuda"
    flags = (f"--benchmark_filter=^({'|'.join(ids)})/", "--benchmark_format=json")
    medians = {
        tuple(entry["name"].split("/")[:2]): entry["real_time"]
        for entry in json.loads(output_of(program, *flags))["benchmarks"]
        if entry.get("aggregate_name") == "median"
    }
    return [Result(row, medians[row, "ours"], medians[row, "peer"]) for row in ids]


def operator_rows(setup: Setup, ids: list[str]) -> list[Result]:
    import torch_rows  # Only these rows need PyTorch in this process.

    return torch_rows.measure(setup.tenon, ids)


def gpt2_row(setup: Setup, ids: list[str]) -> list[Result]:
    scripts = setup.build / "examples/gpt2"
    with tempfile.TemporaryDirectory() as folder:
        if setup.model is None:
            output_of(sys.executable, scripts / "reference.py", "weights", folder)
        command = (scripts / "peer.py", setup.model or folder, "--program")
        lines = output_of(sys.executable, *command, setup.build / "bin/tenon-gpt2").splitlines()
    figures = json.loads(lines[-1])
    return [Result(ids[0], figures["ours"], figures["peer"])]


SOURCES: dict[Callable[[Setup, list[str]], list[Result]], tuple[str, ...]] = {
    driver_rows: ("G1", "G2", "G3", "G4", "G5", "G19"),
    operator_rows: ("G14",),
    gpt2_row: ("G18",),
}


def table(results: list[Result]) -> str:
    lines = [["row", "work", "against", "ours", "peer", "unit", "ratio", "target", ""]]
    for result in results:
        row = result.row
        lines.append(
            [result.id, row.work, row.peer, f"{result.ours:.4g}", f"{result.peer:.4g}", row.unit]
            + [f"{result.ratio:.3f}", f"{'>=' if row.is_rate else '<='} {row.target:.2f}"]
            + ["met" if result.met else "missed"]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_json(result: Result) -> dict[str, object]:
    return {
        "id": result.id,
        "ours": result.ours,
        "peer": result.peer,
        "unit": result.row.unit,
        "ratio": result.ratio,
        "target": result.row.target,
        "met": result.met,
    }


def runnable(tenon: c_api.Tenon, ids: list[str]) -> list[str]:
    """Those of `ids` that this machine can measure. A G row needs a GPU."""
    try:
        tenon.device("cuda:0")
    except c_api.TenonError as error:
        if error.status != c_api.NOT_FOUND:
            raise
        left_out = [row for row in ids if row.startswith("G")]
        print(f"No NVIDIA GPU, so these rows were not measured: {', '.join(left_out)}\n{error}")
        return [row for row in ids if row not in left_out]
    return ids


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build tree, or a GPU bundle")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="default: all")
    parser.add_argument("--json", type=Path, help="default: BUILD/bench.json")
    parser.add_argument("--model", type=Path, help="GPT-2's folder; default: seeded random weights")
    args = parser.parse_args()
    build = args.build.resolve()
    try:
        setup = Setup(build, c_api.Tenon(build), args.model)
        wanted = runnable(setup.tenon, args.rows)
    except (OSError, c_api.TenonError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1

    results: list[Result] = []
    failed = False
    for measure, offered in SOURCES.items():
        if ids := [row for row in offered if row in wanted]:
            print(f"Measuring {', '.join(ids)}", file=sys.stderr)
            try:
                results += measure(setup, ids)
            except Exception as error:  # The other rows are still worth having.
                print(f"error: {', '.join(ids)}: {error}", file=sys.stderr)
                failed = True
    if results:
        print(table(results))
    report = json.dumps({"rows": [as_json(result) for result in results]}, indent=2)
    (args.json or build / "bench.json").write_text(report + "\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
