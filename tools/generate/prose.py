"""The entries of the C header, and the manual's tables."""

import textwrap
from collections.abc import Iterator

from definitions import Family


def _comment(text: str, indent: str = "// ") -> list[str]:
    return textwrap.wrap(
        text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def c_entries(families: list[Family]) -> Iterator[str]:
    for family in families:
        yield from ("", f"// ---- {family.title} ----", *_comment(family.about))
        for group in family.groups:
            yield "//"
            for op in group:
                call = f"{op.name}({op.signature()})"
                more = "// " + " " * len(op.name + "(")
                yield from textwrap.wrap(call, 100, initial_indent="// ", subsequent_indent=more)
            yield from _comment(f"{group[0].gives()}. {group[0].details}", "//   ")


def manual_tables(families: list[Family]) -> Iterator[str]:
    for family in families:
        yield from ("", f"## {family.title}", "")
        if family.about:
            yield from (family.about, "")
        yield from ("| Operators | Arguments | Gives | Autocast |", "| --- | --- | --- | --- |")
        for group in family.groups:
            first = group[0]
            names = ", ".join(f"`{op.name}`" for op in group)
            policy = "" if first.autocast == "UNTOUCHED" else f"`{first.autocast}`"
            signature = first.signature().replace("|", r"\|")
            yield f"| {names} | `{signature}` | {first.gives()} | {policy} |"
