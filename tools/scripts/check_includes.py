#!/usr/bin/env python3
"""Checks that dependencies point one way:

    bindings, tools, examples -> ops -> core -> loader -> plugin_api <- plugins

It reads each #include, and each source file that a CMake file takes from another folder. In
core/src it also checks the floors, and that no two units include each other.
"""

import argparse
import graphlib
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

PLUGIN_API = ("plugin_api/include",)
TEXT = "plugin_api/text"
PLUGIN = (*PLUGIN_API, "plugins/common")
CORE_API = (*PLUGIN_API, "core/include")
CLIENT = (*CORE_API, "ops/include")

# What each part may use beside its own files. A file belongs to the deepest part that holds it,
# and "*" makes a part of each folder there.
PARTS: dict[str, tuple[str, ...]] = {
    "plugin_api": (),
    "loader": (*PLUGIN_API, TEXT),
    "core": (*PLUGIN_API, "loader", TEXT),
    "ops": CORE_API,
    "plugins/*": (*PLUGIN, TEXT),
    # Its kernels are built from the descriptions that the portable ones come from.
    "plugins/host": (*PLUGIN, TEXT, "ops/families"),
    "plugins/patches/*": (*PLUGIN, TEXT),
    # The suite judges a plugin's own tables, so it opens them as the core does.
    "conformance": (*CLIENT, "loader", TEXT),
    "conformance/faults": PLUGIN,
    "tools/cli": (*CLIENT, "conformance/runner", TEXT),
    "tools/cli/template": PLUGIN_API,
    "bindings/*": CLIENT,
    "tools/bench": CLIENT,
    "examples/*": CLIENT,
    "examples/gpt2": (*CLIENT, TEXT),
    "examples/minimal_plugin": PLUGIN_API,
    "examples/plugin_wheel": ("examples/minimal_plugin",),
    "examples/acme": (*PLUGIN, "tools/cli/template"),
}

# The folders of core/src, lowest first. A file may include its own floor and those below.
FLOORS = (
    "base", "device", "sync", "memory", "stream", "registry", "program", "dispatch", "runtime",
    "api",
)  # fmt: skip
CORE = "core/src"

# A test may use any file but these, which only their own users' tests may.
SEALED = (CORE, "loader")

TESTS = re.compile(r"(^|/)(fuzz|tests)/")
FROZEN = re.compile(r"tests/abi/[^/]+/vendor/")  # Copies of released files, which never change.
PUBLIC = re.compile(r"(^|/)include/")
SOURCES = (".c", ".h", ".cpp", ".hpp", ".cl", ".cuh", ".tn")
INCLUDE = re.compile(r'\s*#\s*include\b\s*(?:"([^"]*)"|<([^>]*)>|(.*))')
CMAKE_PATH = re.compile(r"(\$\{\w*SOURCE_DIR\}|\.\.)/[\w./-]+")


def within(file: str, folders: Iterable[str]) -> bool:
    return file.startswith(tuple(f"{folder}/" for folder in folders))


def part_of(file: str) -> tuple[str, tuple[str, ...]] | None:
    """The folder of the file's part, and what else that part may use."""
    for folder in PurePosixPath(file).parents:
        for name in (str(folder), str(folder.parent / "*")):
            if name in PARTS:
                return str(folder), PARTS[name]
    return None


def floor_of(file: str) -> str | None:
    """The folder of core/src that holds the file, which may be no floor. None outside core/src."""
    return file.split("/")[2] if within(file, [CORE]) else None


def unit_of(file: str) -> str:
    """A header and its source are one unit."""
    return os.path.splitext(file)[0]


def objection(user: str, used: str) -> str | None:
    """Why the one file may not use the other."""
    part, others = part_of(user) or ("", ())
    allowed = within(used, (part, *others))
    if TESTS.search(user):
        sealed = within(used, SEALED) and not allowed
        return f"{used} is private, even to the tests of other parts" if sealed else None
    if TESTS.search(used):
        return f"{used} is for tests"
    if PUBLIC.search(user) and not PUBLIC.search(used):
        return f"{used} is not installed, so a public header may not use it"
    if not allowed:
        return f"{used} is outside what {part} may use: {', '.join(('its own files', *others))}"
    lower, upper = floor_of(user), floor_of(used)
    if lower in FLOORS and upper in FLOORS[FLOORS.index(lower) + 1 :]:
        return f"{used} is on a floor above {lower}"
    return None


class Tree:
    def __init__(self, root: Path, files: Iterable[str]) -> None:
        self.root = root.resolve()
        self.files = {file for file in files if (root / file).is_file() and not FROZEN.match(file)}
        self.by_name: dict[str, list[str]] = {}
        self.core_uses: dict[str, set[str]] = {}  # By unit.
        for file in sorted(self.files):
            self.by_name.setdefault(os.path.basename(file), []).append(file)

    def findings(self) -> Iterator[str]:
        for file in sorted(self.files):
            is_source = file.endswith(SOURCES)
            if not part_of(file) and not TESTS.search(file):
                if is_source:
                    yield f"{file}:1: error: it is in no part. Add its folder to PARTS"
            elif is_source and floor_of(file) not in (None, *FLOORS):
                yield f"{file}:1: error: it is on no floor. Move it to one of {', '.join(FLOORS)}"
            elif is_source or file.endswith(("CMakeLists.txt", ".cmake")):
                check = self.check_source_line if is_source else self.check_cmake_line
                lines = (self.root / file).read_text(errors="replace").split("\n")
                for number, line in enumerate(lines, 1):
                    yield from (f"{file}:{number}: error: {why}" for why in check(file, line))
        try:
            graphlib.TopologicalSorter(self.core_uses).prepare()
        except graphlib.CycleError as error:
            yield f"{CORE}: error: these units form a cycle: {' <- '.join(error.args[1])}"

    def check_source_line(self, file: str, line: str) -> Iterator[str]:
        if not (match := INCLUDE.match(line)):
            return
        quoted, angled, _ = match.groups()
        name = quoted or angled
        if not name:
            yield "name the file in the #include itself, so that it can be checked"
        elif name.startswith("/") or ".." in name.split("/"):
            yield f"name {name} by its path from the root of the project"
        else:
            beside = [os.path.dirname(file)] if quoted else []
            yield from self.check_use(file, self.meanings(os.path.normpath(name), beside))

    def check_cmake_line(self, file: str, line: str) -> Iterator[str]:
        for match in CMAKE_PATH.finditer(line.partition("#")[0]):
            start = "." if match[1] in ("${PROJECT_SOURCE_DIR}", "${CMAKE_SOURCE_DIR}") else None
            path = re.sub(r"^\$\{\w*\}/", "", match[0])
            used = os.path.normpath(os.path.join(start or os.path.dirname(file), path))
            if used in self.files and used.endswith(SOURCES):
                yield from self.check_use(file, [used])

    def meanings(self, name: str, folders: list[str]) -> list[str]:
        """The files that an #include may mean. CMake can put any folder on the search path."""
        for folder in (*folders, ""):
            if (file := os.path.join(folder, name)) in self.files:
                return [file]
        namesakes = self.by_name.get(os.path.basename(name), [])
        return [file for file in namesakes if file.endswith(f"/{name}")]

    def check_use(self, file: str, meanings: list[str]) -> Iterator[str]:
        targets = [os.path.relpath((self.root / used).resolve(), self.root) for used in meanings]
        objections = [why for used in targets if (why := objection(file, used))]
        if targets and len(objections) == len(targets):
            yield objections[0]
        elif floor_of(file):
            others = {unit_of(used) for used in targets if floor_of(used)} - {unit_of(file)}
            self.core_uses.setdefault(unit_of(file), set()).update(others)


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks that dependencies point one way.")
    parser.add_argument("root", type=Path, nargs="?", default=Path(__file__).parents[2])
    root = parser.parse_args().root
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    files = os.fsdecode(subprocess.check_output(listing, cwd=root)).split("\0")
    findings = list(Tree(root, files).findings())
    print(*findings, sep="\n", end="\n" if findings else "")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
