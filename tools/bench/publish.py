"""Puts the figures of bench.json into docs/performance.md: its table, and its chart."""

import argparse
import json
import re
import sys
from pathlib import Path

import chart
from report import Results, figure
from rows import ROWS, Case, meets, worst

PAGE = Path(__file__).parents[2] / "docs/performance.md"
HEAD = "| Row | Work | Tenon | Peer | Ratio | Target | Other cases, with their ratios |"


def load(files: list[Path]) -> Results:
    found: Results = {}
    for file in files:
        rows: Results = {}
        for it in json.loads(file.read_text())["cases"]:
            case = Case(it["case"], it["ours"], it["peer"], it["awkward"])
            rows.setdefault(it["id"], []).append(case)
        found |= rows
    return {id: found[id] for id in ROWS if id in found}


def line(id: str, cases: list[Case]) -> str:
    row = ROWS[id]
    shown = worst(row, cases)
    target = "none"
    if row.target is not None:
        target = f"{'≥' if row.is_rate else '≤'} {row.target:g}"
        target += "" if meets(row, shown) else ": **missed**"
    unit = row.unit.replace("us", "µs")
    cells = (
        id,
        row.work + (f" ({shown.name})" if shown.name else ""),
        f"{figure(shown.ours)} {unit}",
        f"{row.peer}: {figure(shown.peer)}",
        f"{shown.ratio:#.3g}",
        target,
        "; ".join(f"{case.name}: {case.ratio:#.3g}" for case in cases if case is not shown),
    )
    return f"| {' | '.join(cells)} |\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "json", type=Path, nargs="+", help="a later file's rows replace earlier ones"
    )
    try:
        results = load(parser.parse_args().json)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"error: expected a bench.json that run.py wrote: {error!r}")
    table = f"{HEAD}\n{'| --- ' * 7}|\n" + "".join(line(*each) for each in results.items())
    page, found = re.subn(rf"{re.escape(HEAD)}\n(\|.*\n)*", lambda _: table, PAGE.read_text())
    if found != 1:
        sys.exit(f"error: {PAGE} must have one table that starts with {HEAD}")
    PAGE.write_text(page)
    PAGE.with_suffix(".svg").write_text(chart.svg(results))


if __name__ == "__main__":
    main()
