"""The table, and bench.json."""

from typing import Any

from rows import ROWS, Case, Results, meets, target_of, worst


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(results: Results) -> str:
    """A row's line has its worst case. Under it are all its cases, if it has several."""
    lines = [["row", "work", "against", "ours", "peer", "unit", "ratio", "target", ""]]
    for id, cases in results.items():
        row = ROWS[id]
        shown = [(id, row.work, row.peer, worst(row, cases))]
        shown += [("", f"  {case.name}", "", case) for case in cases if case.name]
        for *words, case in shown:
            met, bound = meets(row, case), target_of(row, case)
            target = "" if bound is None else f"{'>=' if row.is_rate else '<='} {bound:.2f}"
            verdict = {True: "met", False: "missed", None: ""}[met]
            figures = [figure(case.ours), figure(case.peer), row.unit, f"{case.ratio:.3f}"]
            lines.append([*map(str, words), *figures, target, verdict])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def entry(id: str, case: Case) -> dict[str, Any]:
    row = ROWS[id]
    return {
        "id": id,
        "ours": case.ours,
        "peer": case.peer,
        "unit": row.unit,
        "ratio": case.ratio,
        "target": target_of(row, case),
        "met": meets(row, case),
    }


def as_json(results: Results, machine: str, rehearsal: bool) -> dict[str, Any]:
    """`rows` has the worst case of each row that has a target, and `cases` has everything."""
    return {
        "machine": machine,
        "rehearsal": rehearsal,
        "rows": [
            entry(id, worst(ROWS[id], cases))
            for id, cases in results.items()
            if ROWS[id].target is not None
        ],
        "cases": [
            entry(id, case) | {"case": case.name, "awkward": case.awkward}
            for id, cases in results.items()
            for case in cases
        ],
    }
