"""Pins: the numbers and names that a binary has built in, each on a line as `what = value`."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from layout import Layout, is_reserved, size_of
from surface import LIBRARIES, Surface

Pins = dict[str, str]

# Macros that say which release the headers are from, private ones, and include guards.
_UNPINNED = re.compile(r"TENON_(ABI_MINOR$|VERSION_MINOR$|VERSION_PATCH$|DETAIL_|\w+_H_$)")
_AT_LEAST = re.compile(r"(\d+)( bytes)? or more")


def read_pins(file: Path) -> Pins:
    return dict(re.findall(r"^([^#\n].*?) = ?(.*)$", file.read_text(), re.M))


def write_pins(file: Path, comment: str, pins: Pins) -> None:
    lines = (f"{what} = {value}".rstrip() + "\n" for what, value in pins.items())
    file.write_text(f"# {comment}\n" + "".join(lines))


def pins_of(surface: Surface) -> Pins:
    operators = (line.split(" = ") for line in surface.operators)
    return {
        **dict(_structs(Layout(surface.types))),
        **dict(sorted(_enumerators(surface.types))),
        **dict(sorted(_macros(surface))),
        **dict(_symbols(surface)),
        **{f"operator {name}": signature for name, signature in operators},
    }


def still_holds(what: str, was: str, now: str | None) -> bool:
    if what.startswith("field ") and is_reserved(what.rpartition(".")[2]):
        return True  # It is there to be taken.
    if (before := _AT_LEAST.fullmatch(was)) and (after := _AT_LEAST.fullmatch(now or "")):
        return int(after[1]) >= int(before[1])
    return now == was


def _structs(layout: Layout) -> Iterator[tuple[str, str]]:
    def fields(path: str, record: Element, start: int) -> Iterator[tuple[str, str]]:
        for field in layout.fields(record):
            name, offset = f"{path}.{field.name}", start + field.offset
            yield f"field {name}", f"{field.size} bytes at {offset}"
            if field.type.get("is-anonymous"):
                yield from fields(name, field.type, offset)

    for name, record in sorted(layout.records().items()):
        growth = " or more" if layout.can_grow(record) else ""
        yield f"struct {name}", f"{size_of(record)} bytes{growth}"
        yield from fields(name, record, 0)


def _enumerators(types: Element) -> Iterator[tuple[str, str]]:
    for each in types.iter("enumerator"):
        if not each.attrib["name"].startswith("limit_"):
            yield f"enum {each.attrib['name']}", each.attrib["value"]


def _macros(surface: Surface) -> Iterator[tuple[str, str]]:
    for head, body in surface.macros.items():
        if head in surface.limits:
            yield f"macro {head}", f"{surface.limits[head]} or more"
        elif not _UNPINNED.match(head):
            yield f"macro {head}", body


def _symbols(surface: Surface) -> Iterator[tuple[str, str]]:
    for library in LIBRARIES:
        corpus = surface.corpora[library]
        yield f"soname {library}", corpus.get("soname", "")
        for symbol in corpus.iter("elf-symbol"):
            yield f"symbol {library} {symbol.attrib['name']}", symbol.get("version", "")
