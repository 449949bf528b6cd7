"""Reads the ABI of a checkout and its build: the C headers, the libraries and the operators."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from toolchain import AbiError, abidw, run

LIBRARIES = ("libtenon", "libtenon_ops")

# Freestanding, so that no type comes from the C library.
_GCC = ("gcc", "-std=c2x", "-ffreestanding", "-g", "-shared", "-fPIC", "-nostdlib")


@dataclass(frozen=True)
class Surface:
    # The C headers' files, by the name that includes them.
    headers: dict[str, Path]
    # Name, with any parameters, and body.
    macros: dict[str, str]
    # The macros that may rise, with their values.
    limits: dict[str, int]
    # The names of the functions that the headers declare.
    functions: frozenset[str]
    # Every type and enumerator of the headers, as abidw describes them.
    types: Element
    # What abidiff compares: "headers" and each of LIBRARIES.
    corpora: dict[str, Element]
    # What list_operators.c prints.
    operators: list[str]

    @property
    def version(self) -> tuple[int, int]:
        return int(self.macros["TENON_ABI_MAJOR"]), int(self.macros["TENON_ABI_MINOR"])


def read_surface(root: Path, build: Path) -> Surface:
    folders = sorted(root.glob("*/include/"))
    headers = {
        str(file.relative_to(folder)): file
        for folder in folders
        for file in folder.glob("tenon/**/*.h")
    }
    # The helpers are compiled into a plugin, and none of their types crosses a boundary.
    shared = sorted(name for name in headers if not name.startswith("tenon/helpers/"))
    includes = "".join(f"#include <{name}>\n" for name in shared)
    compiler = (*_GCC, *(f"-I{folder}" for folder in folders))

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        values = "".join(f"enum {{ limit_{name} = {name} }};\n" for name in _limits(headers))
        # abidw reads no types from a library that exports nothing.
        (work / "all.c").write_text(includes + values + "void anchor(void) {}\n")
        definitions = run(*compiler, "-dM", "-E", "all.c", folder=work)
        everything = ("-fno-eliminate-unused-debug-types", "-aux-info", "prototypes")
        run(*compiler, *everything, "all.c", "-o", "all.so", folder=work)
        types = abidw(work / "all.so", "--load-all-types")
        prototypes = _read_prototypes((work / "prototypes").read_text())

        (work / "headers.c").write_text(includes + _stand_ins(prototypes, types))
        run(*compiler, "headers.c", "-o", "headers.so", folder=work)
        corpora = {"headers": abidw(work / "headers.so")}
        for library in LIBRARIES:
            # Debug information, where a build has some, would bring in the private C++ classes.
            run("objcopy", "--strip-debug", build / f"lib/{library}.so", work / library)
            corpora[library] = abidw(work / library)

    macros = dict(re.findall(r"^#define (TENON_\S+) ?(.*)$", definitions, re.M))
    if "TENON_ABI_MAJOR" not in macros:
        raise AbiError(f"{root} has none of Tenon's headers")
    operators = run(build / "abi/list_operators").splitlines()
    limits = {
        each.attrib["name"].removeprefix("limit_"): int(each.attrib["value"])
        for each in types.iter("enumerator")
        if each.attrib["name"].startswith("limit_")
    }
    return Surface(headers, macros, limits, frozenset(prototypes), types, corpora, operators)


def _limits(headers: dict[str, Path]) -> Iterator[str]:
    """Those of the frameworks' headers. The rest are fixed, as plugins size arrays by them."""
    for name, file in headers.items():
        if name.startswith(("tenon/core/", "tenon/ops", "tenon/fusion")):
            yield from re.findall(r"^#define (TENON_\w*MAX_\w+) ", file.read_text(), re.M)


def _read_prototypes(listing: str) -> dict[str, str]:
    found = re.findall(r"C \*/ extern (.*?(\w+) \(.*\));$", listing, re.M)
    return {name: prototype for prototype, name in found}


def _stand_ins(prototypes: dict[str, str], types: Element) -> str:
    """An empty body for each function, and a function for each type.

    abidiff sees only what exported functions reach, and none reaches a plugin's optional tables.
    """
    spellings = {}
    for tag, keyword in (("class-decl", "struct "), ("union-decl", "union "), ("typedef-decl", "")):
        for each in types.iter(tag):
            if each.attrib["name"].startswith("tenon_"):
                spellings[each.attrib["name"]] = keyword + each.attrib["name"]
    heads = [*prototypes.values()]
    heads += [f"void type_{name}({spelling}*)" for name, spelling in spellings.items()]
    return "".join(f"{head} {{ __builtin_trap(); }}\n" for head in sorted(heads))
