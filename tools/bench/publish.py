"""Puts the figures of bench.json into docs/performance.md, its chart, and the README."""

import argparse
import json
import re
import sys
import textwrap
from pathlib import Path

import chart
from report import figure
from rows import ROWS, SUMMARY, Case, Results, meets, parts_of, target_of, with_means, worst
from workloads import SETTINGS, WORKLOADS, family, row_id

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/performance.md"
ABSENT = "not measured"


def load(files: list[Path]) -> tuple[Results, dict[str, str]]:
    """The results, and each row's machine. Means are taken anew, so a row can be measured again."""
    found: Results = {}
    machines: dict[str, str] = {}
    for file in files:
        content = json.loads(file.read_text())
        if content["rehearsal"]:
            raise ValueError(f"{file} is of a rehearsal")
        rows: Results = {}
        for it in content["cases"]:
            if ROWS[it["id"]].process != SUMMARY:
                case = Case(it["case"], it["ours"], it["peer"], it["awkward"])
                rows.setdefault(it["id"], []).append(case)
        found |= rows
        machines |= dict.fromkeys(rows, content["machine"])
    return with_means(found), {id: machines[id] for id in ROWS if id in machines}


def table(head: list[str], lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *lines))


def paragraph(words: str) -> str:
    return textwrap.fill(words, 104, break_on_hyphens=False)


def unit(id: str) -> str:
    return ROWS[id].unit.replace("us", "µs")


def target(id: str, case: Case) -> str:
    row = ROWS[id]
    if (bound := target_of(row, case)) is None:
        return ""
    return f"{'≥' if row.is_rate else '≤'} {bound:.3g}" + ": **missed**" * (not meets(row, case))


def ratio(results: Results, id: str) -> str:
    if id not in results:
        return ABSENT
    case = results[id][0]
    return f"{case.ratio:.2f}" + (f" ({bound})" if (bound := target(id, case)) else "")


def peers(results: Results, ids: list[str]) -> str:
    """The time of each peer that these rows have."""
    first = {ROWS[id].peer: id for id in reversed(ids) if id in results}
    times = (
        f"{peer}: " * (peer != "torch.cuda") + f"{figure(results[id][0].peer)} {unit(id)}"
        for peer, id in sorted(first.items(), reverse=True)
    )
    return "; ".join(times) or ABSENT


def workloads(results: Results, letter: str) -> str:
    """A line for each workload, with a column for each setting."""
    names = [name for name in (*WORKLOADS, letter) if family(name) == letter and name in ROWS]
    has_memory = f"{names[0]}.memory" in ROWS
    lines = []
    for name in names:
        ids = [row_id(name, setting) for setting in SETTINGS]
        cells = [name, ROWS[name].work, peers(results, ids), *(ratio(results, id) for id in ids)]
        if has_memory:
            cells.append(ratio(results, f"{name}.memory") if name != letter else "")
        lines.append(cells)
    head = ["Row", "Work", "`torch.cuda`", *(f"On {it.label}" for it in SETTINGS.values())]
    return table(head + ["Peak memory on `cuda`"] * has_memory, lines)


def compiled(results: Results) -> str:
    def over_eager(name: str) -> str:
        eager = f"W{name[1:]}"
        if name == "I" or not {name, eager} <= results.keys():
            return ""
        return f"{results[name][0].ours / results[eager][0].ours:.2f}"

    names = [name for name in (*WORKLOADS, "I") if family(name) == "I"]
    lines = [
        [name, ROWS[name].work, peers(results, [name]), ratio(results, name), over_eager(name)]
        + [ratio(results, f"{name}.{part}") if name != "I" else "" for part in ("cold", "memory")]
        for name in names
    ]
    head = [
        "Row",
        "Work",
        "`torch.cuda`",
        "On `cuda`",
        "Over Tenon's eager",
        "First step",
        "Peak memory",
    ]
    return table(head, lines)


def line(results: Results, id: str) -> list[str]:
    row = ROWS[id]
    if id not in results:
        return [id, row.work, ABSENT, row.peer, "", "", ""]
    shown = worst(row, results[id])
    return [
        id,
        row.work + (f" ({shown.name})" if shown.name else ""),
        f"{figure(shown.ours)} {unit(id)}",
        f"{row.peer}: {figure(shown.peer)}",
        f"{shown.ratio:#.3g}",
        target(id, shown) or "none",
        "; ".join(f"{it.name or 'itself'}: {it.ratio:#.3g}" for it in results[id] if it != shown),
    ]


def others(results: Results) -> str:
    head = ["Row", "Work", "Tenon", "Peer", "Ratio", "Target", "Other cases, with their ratios"]
    return table(head, [line(results, id) for id in ROWS if family(id) not in "WUKI"])


def hardware(machines: dict[str, str]) -> str:
    """The first row's machine, and then the rows that another measured."""
    first, *rest = dict.fromkeys(machines.values())
    words = f"Measured on {first}."
    for machine in rest:
        ids = ", ".join(id for id in machines if machines[id] == machine)
        words += f" These were measured on {machine}: {ids}."
    return paragraph(words)


def headline(results: Results, machines: dict[str, str]) -> str:
    def summary(mean: str) -> str:
        if mean not in results:
            return ABSENT
        slowest = max(parts_of(mean), key=lambda id: results[id][0].ratio)
        worst_case = f"{results[slowest][0].ratio:.2f} ({ROWS[slowest].work})"
        return f"**{results[mean][0].ratio:.2f}**, and at worst {worst_case}"

    places = dict.fromkeys(machines[id] for id in machines if family(id) in "WU")
    if not places:
        return "The whole programs have not been measured."
    lines = [
        [setting.label, *(summary(row_id(letter, name)) for letter in "WU")]
        for name, setting in SETTINGS.items()
    ]
    head = ["Tenon on", "Ten programs", "Five others, with no target"]
    return f"{table(head, lines)}\n\n{paragraph('Measured on ' + ', and on '.join(places) + '.')}"


def filled(file: Path, parts: dict[str, str]) -> str:
    """The file's text, with each part between its two marks."""
    text = file.read_text()
    for name, part in parts.items():
        mark = f"<!-- publish.py: {name} -->\n"
        found = re.search(rf"(?s)(?<={re.escape(mark)}).*?(?=<!-- end -->)", text)
        if not found:
            raise ValueError(f"{file} lacks {mark.strip()}, or the <!-- end --> after it")
        text = f"{text[: found.start()]}\n{part}\n\n{text[found.end() :]}"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "json", type=Path, nargs="+", help="a later file's rows replace earlier ones"
    )
    try:
        results, machines = load(parser.parse_args().json)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"error: expected a bench.json that run.py measured: {error!r}")
    parts = {letter: workloads(results, letter) for letter in "WUK"}
    parts |= {"I": compiled(results), "others": others(results), "hardware": hardware(machines)}
    readme = ROOT / "README.md"
    try:
        texts = {
            PAGE: filled(PAGE, parts),
            readme: filled(readme, {"headline": headline(results, machines)}),
            PAGE.with_suffix(".svg"): chart.svg(results),
        }
    except ValueError as error:
        sys.exit(f"error: {error}")
    for file, text in texts.items():
        file.write_text(text)


if __name__ == "__main__":
    main()
