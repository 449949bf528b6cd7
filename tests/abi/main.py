"""Holds a build to the ABI of every release. docs/compatibility.md says when to run which."""

import argparse
import sys
from pathlib import Path

import rules
from pins import Pins, read_pins, write_pins
from release import Release, find_releases
from surface import Surface, read_surface
from toolchain import AbiError

ROOT = Path(__file__).resolve().parents[2]
UNRELEASED = ROOT / "tests/abi/unreleased.txt"
COMMANDS = {
    "check": "fails on a break, or on an addition that is not pinned",
    "pin": "writes the additions since the newest release to tests/abi/unreleased.txt",
    "release": "freezes today's ABI in tests/abi/MAJOR.MINOR",
}


def write_unreleased(pins: Pins) -> None:
    write_pins(UNRELEASED, "Added since the newest release. `make abi-pin` writes this.", pins)


def carry_out(command: str, surface: Surface) -> list[str]:
    """Returns the breaches. Nothing is written if there is one."""
    releases = find_releases(ROOT)
    if not releases and command != "release":
        raise AbiError("tests/abi has no release to compare with")
    breaches = [*rules.exports_match_the_headers(surface)]
    for release in releases:
        breaches += rules.keeps_release(surface, release)
    if breaches:
        return breaches

    if command == "check":
        added = rules.additions(surface, releases[-1])
        return [*rules.additions_are_pinned(added, read_pins(UNRELEASED))]
    if command == "pin":
        write_unreleased(rules.additions(surface, releases[-1]))
        return []
    name = "{}.{}".format(*surface.version)
    if releases and surface.version <= releases[-1].version:
        return [f"ABI {name} is frozen already: raise TENON_ABI_MINOR in tenon/base.h"]
    Release(surface.version, ROOT / "tests/abi" / name).write(ROOT, surface)
    write_unreleased({})
    return []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "command", choices=COMMANDS, help="; ".join(map(" ".join, COMMANDS.items()))
    )
    parser.add_argument("build", type=Path, help="a build folder of this checkout")
    arguments = parser.parse_args()
    try:
        breaches = carry_out(arguments.command, read_surface(ROOT, arguments.build.resolve()))
    except (AbiError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    for breach in breaches:
        print(f"error: {breach}", file=sys.stderr)
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main())
