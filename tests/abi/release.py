"""The folder of a release, tests/abi/MAJOR.MINOR, which never changes once the release is out."""

import hashlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from pins import Pins, pins_of, read_pins, write_pins
from surface import Surface

# What tests/test_old_binaries.py builds and opens, by its folder under vendor/. That name tells
# linters and duplicate finders that the files are copies, and not theirs to change.
_SAMPLES = {
    ".": ("tests/abi/samples/*.*", "examples/minimal_plugin/minimal.c"),
    "acme": (
        "tests/abi/samples/acme/*",
        "examples/acme/*.[ch]",
        "plugins/**/prelude.cl",
        "tools/cli/template/tables.h",
    ),
}
_SUMS = "SHA256SUMS"


def parse_version(text: str) -> tuple[int, int] | None:
    found = re.fullmatch(r"(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else None


@dataclass(frozen=True, order=True)
class Release:
    version: tuple[int, int]
    folder: Path

    def pins(self) -> Pins:
        return read_pins(self.folder / "pins.txt")

    def baseline(self, name: str) -> ElementTree.Element:
        return ElementTree.parse(self.folder / f"{name}.abi").getroot()

    def edited_files(self) -> list[str]:
        recorded = (self.folder / _SUMS).read_text().splitlines()
        return sorted({line.split("  ", 1)[1] for line in {*recorded} ^ {*self._sums()}})

    def write(self, root: Path, surface: Surface) -> None:
        copies = {f"include/{name}": file for name, file in surface.headers.items()}
        for folder, patterns in _SAMPLES.items():
            for pattern in patterns:
                copies |= {f"{folder}/{file.name}": file for file in root.glob(pattern)}
        for name, file in copies.items():
            copy = self.folder / "vendor" / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        for name, corpus in surface.corpora.items():
            text = ElementTree.tostring(corpus, encoding="unicode")
            (self.folder / f"{name}.abi").write_text(text + "\n")
        write_pins(self.folder / "pins.txt", f"ABI {self.folder.name}", pins_of(surface))
        (self.folder / _SUMS).write_text("".join(f"{line}\n" for line in self._sums()))

    def _sums(self) -> list[str]:
        files = sorted(f for f in self.folder.rglob("*") if f.is_file() and f.name != _SUMS)
        return [
            f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(self.folder)}"
            for file in files
        ]


def find_releases(root: Path) -> list[Release]:
    """Oldest first."""
    folders = ((parse_version(folder.name), folder) for folder in (root / "tests/abi").iterdir())
    return sorted(Release(version, folder) for version, folder in folders if version)
