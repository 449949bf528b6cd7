"""The rules that today's ABI must keep. Each function yields a message for each breach."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import ElementTree

from layout import without_growth
from pins import Pins, pins_of, still_holds
from release import Release, parse_version
from surface import Surface
from toolchain import abidiff

_DEFINED_BY_PLUGINS = "tenon_plugin_entry"


def exports_match_the_headers(surface: Surface) -> Iterator[str]:
    symbols = [what.split()[2] for what in pins_of(surface) if what.startswith("symbol ")]
    declared = surface.functions - {_DEFINED_BY_PLUGINS}
    for name in sorted(declared.difference(symbols)):
        yield f"{name} is declared and not exported: define it, and list it in exports.map"
    for name in sorted(set(symbols) - declared):
        yield f"{name} is exported, and no header declares it"


def keeps_release(surface: Surface, release: Release) -> Iterator[str]:
    name = release.folder.name
    if edited := release.edited_files():
        yield f"tests/abi/{name} is frozen, so restore these: {', '.join(edited)}"
        return

    before, today = release.pins(), pins_of(surface)
    for what, was in before.items():
        if not still_holds(what, was, today.get(what)):
            yield f"{what} was {was} in {name}, and is {today.get(what, 'gone')}"

    # The dynamic linker takes a node as proof that the library has all of that node's functions.
    for what, node in today.items():
        if what.startswith("symbol ") and what not in before:
            version = parse_version(node.removeprefix("TENON_"))
            if version is None or version <= release.version:
                yield f"{what} came after {name}, so it needs a later node than {node or 'none'}"

    for part, corpus in surface.corpora.items():
        with tempfile.TemporaryDirectory() as work:
            files = Path(work, f"{part}.abi"), Path(work, "today.abi")
            trees = without_growth(release.baseline(part), corpus)
            for file, tree in zip(files, trees, strict=True):
                ElementTree(tree).write(file, encoding="unicode")
            if report := abidiff(*files):
                yield f"abidiff finds changes since tests/abi/{name}/{part}.abi:\n{report}"


def additions(surface: Surface, newest: Release) -> Pins:
    released = newest.pins()
    return {what: value for what, value in pins_of(surface).items() if released.get(what) != value}


def additions_are_pinned(added: Pins, pinned: Pins) -> Iterator[str]:
    for what in {**added, **pinned}:
        if what not in pinned:
            yield f"{what} is not pinned: run `make abi-pin`"
        elif added.get(what) != pinned[what]:
            yield f"{what} is out of date in tests/abi/unreleased.txt: run `make abi-pin`"
