"""Runs the compiler and libabigail's programs."""

import os
import shlex
import subprocess
from pathlib import Path
from xml.etree import ElementTree

# What abidw would otherwise say of the machine, and what is no part of the contract.
_LEFT_OUT = (
    "--no-architecture",
    "--no-comp-dir-path",
    "--no-corpus-path",
    "--no-elf-needed",
    "--no-parameter-names",
    "--no-show-locs",
)
_ABIDIFF_COULD_NOT_COMPARE = 0b11  # The other bits of its exit code stand for changes.


class AbiError(Exception):
    """The work could not be done."""


def _start(*command: str | Path, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}
        )
    except OSError as error:
        raise AbiError(f"{command[0]} did not start: {error}") from None


def run(*command: str | Path, folder: Path | None = None) -> str:
    done = _start(*command, folder=folder)
    if done.returncode != 0:
        raise AbiError(f"{shlex.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def abidw(library: Path, *options: str) -> ElementTree.Element:
    # Hashes as names keep a type's text the same from one release's baseline to the next.
    text = run("abidw", *_LEFT_OUT, "--type-id-style", "hash", *options, library)
    return ElementTree.fromstring(text)


def abidiff(old: Path, new: Path) -> str:
    """What was removed or changed, or "". That includes changes which break only the source."""
    done = _start("abidiff", "--no-default-suppression", "--no-added-syms", "--harmless", old, new)
    if done.returncode < 0 or done.returncode & _ABIDIFF_COULD_NOT_COMPARE:
        raise AbiError(f"abidiff could not compare {old.name}:\n{done.stderr}")
    return done.stdout.strip() if done.returncode else ""
