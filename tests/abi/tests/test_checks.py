"""Today's build passes the checks, each kind of break fails them, and legal growth passes."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

ABI = Path(__file__).parent.parent


def run(abi: Path, command: str, build: Path) -> tuple[int, str]:
    done = subprocess.run(
        [sys.executable, "-B", abi / "main.py", command, build], capture_output=True, text=True
    )
    return done.returncode, done.stderr


def test_this_build_keeps_the_abi_of_every_release(build_root: Path) -> None:
    status, errors = run(ABI, "check", build_root)
    assert status == 0, errors


class Checkout:
    """A checkout of 1.0 to edit. Its libraries have the right symbols, and no code."""

    def __init__(self, root: Path) -> None:
        self.abi, self.build, self.include = (
            root / "tests/abi",
            root / "build",
            root / "api/include",
        )
        shutil.copytree(ABI / "1.0", self.abi / "1.0")
        shutil.copytree(ABI / "1.0/vendor/include", self.include)
        for script in ABI.glob("*.py"):
            shutil.copy(script, self.abi)
        (self.abi / "unreleased.txt").touch()
        pins = (ABI / "1.0/pins.txt").read_text()
        self.operators = re.findall(r"^operator (.*)", pins, re.M)
        self.major = 1
        self.nodes = {
            library: dict(re.findall(rf"^symbol {library} (\w+) = (.*)", pins, re.M))
            for library in ("libtenon", "libtenon_ops")
        }

    def edit(self, header: str, old: str, new: str) -> None:
        file = self.include / "tenon" / header
        assert file.read_text().count(old) == 1
        file.write_text(file.read_text().replace(old, new))

    def add_function(self, node: str | None) -> None:
        self.edit("core/stream.h", "#endif", "TENON_API void tenon_stream_flush(void);\n#endif")
        if node:
            self.nodes["libtenon"]["tenon_stream_flush"] = node

    def run(self, command: str) -> tuple[int, str]:
        for folder in ("abi", "lib"):
            (self.build / folder).mkdir(parents=True, exist_ok=True)
        lister = self.build / "abi/list_operators"
        lister.write_text("#!/bin/sh\ncat <<END\n" + "\n".join(self.operators) + "\nEND\n")
        lister.chmod(0o755)
        for library, nodes in self.nodes.items():
            with (self.build / "exports.map").open("w") as script:
                for node in sorted({*nodes.values()}):
                    names = "".join(f"{name};" for name in nodes if nodes[name] == node)
                    script.write(f"{node} {{ {names} }};")
            flags = f"-Wl,--version-script=exports.map,-soname={library}.so.{self.major}"
            subprocess.run(
                ["gcc", "-shared", "-nostdlib", flags, "-xc", "-", "-o", f"lib/{library}.so"],
                input="".join(f"void {name}(void) {{}}" for name in nodes).encode(),
                cwd=self.build,
                check=True,
            )
        return run(self.abi, command, self.build)


@pytest.fixture
def checkout(tmp_path: Path) -> Checkout:
    return Checkout(tmp_path)


Change = Callable[[Checkout], object]
SLOT = "tenon_status (*flush)(void* device);\n"
STREAM_END = "} tenon_stream_table;"


def edit(header: str, old: str, new: str) -> Change:
    return lambda checkout: checkout.edit(header, old, new)


def insert_a_slot(checkout: Checkout) -> None:
    checkout.edit("plugin/stream.h", "tenon_status (*fill)", SLOT + "tenon_status (*fill)")


def append_a_slot(checkout: Checkout) -> None:
    checkout.edit("plugin/stream.h", STREAM_END, SLOT + STREAM_END)


def append_a_slot_and_change_another(checkout: Checkout) -> None:
    append_a_slot(checkout)
    checkout.edit("plugin/stream.h", "uint8_t value", "uint32_t value")


def remove_a_function(checkout: Checkout) -> None:
    checkout.edit("core/stream.h", "TENON_API tenon_status tenon_stream_query(", "// (")
    del checkout.nodes["libtenon"]["tenon_stream_query"]


def change_an_operator(checkout: Checkout) -> None:
    checkout.operators = [line.replace(" epsilon(", " eps(") for line in checkout.operators]


# Each with what the errors must say.
BREAKS: dict[str, tuple[Change, list[str]]] = {
    "a slot in the middle of a table": (
        insert_a_slot,
        [
            "field tenon_stream_table.fill was 8 bytes at 32 in 1.0, and is 8 bytes at 40",
            "abidiff finds changes",
            "1 data member insertion",
        ],
    ),
    "a slot's parameter, in a table that also grew": (
        append_a_slot_and_change_another,
        ["abidiff finds changes", "tenon_stream_table", "uint8_t"],
    ),
    "a field appended to a fixed struct": (
        edit("tensor.h", "} tenon_tensor;", "uint64_t more; } tenon_tensor;"),
        ["struct tenon_tensor was 280 bytes in 1.0, and is 288 bytes", "abidiff finds changes"],
    ),
    "a removed function": (
        remove_a_function,
        ["tenon_stream_query was TENON_1.0 in 1.0, and is gone", "headers.abi", "libtenon.abi"],
    ),
    "a function's parameter": (
        edit("core/event.h", "event_query(tenon_event*", "event_query(tenon_stream*"),
        ["abidiff finds changes", "tenon_event_query"],
    ),
    "a function added to a released node": (
        lambda checkout: checkout.add_function("TENON_1.0"),
        ["tenon_stream_flush came after 1.0, so it needs a later node than TENON_1.0"],
    ),
    "a function left out of the version script": (
        lambda checkout: checkout.add_function(None),
        ["tenon_stream_flush is declared and not exported"],
    ),
    "another soname": (
        lambda checkout: setattr(checkout, "major", 2),
        ["soname libtenon was libtenon.so.1 in 1.0, and is libtenon.so.2"],
    ),
    "an enum's value": (
        edit("base.h", "TENON_FAILED = 11", "TENON_FAILED = 12"),
        ["enum TENON_FAILED was 11 in 1.0, and is 12"],
    ),
    "a table's name": (
        edit("plugin/peer.h", 'TABLE "peer"', 'TABLE "p2p"'),
        ['macro TENON_PEER_TABLE was "peer" in 1.0, and is "p2p"'],
    ),
    "a limit that fell": (
        edit("fusion.h", "MAX_NODES 4096", "MAX_NODES 1024"),
        ["TENON_FUSION_MAX_NODES was 4096 or more in 1.0, and is 1024 or more"],
    ),
    "a higher limit that plugins size arrays by": (
        edit("kernel.h", "TENON_MAX_ARGS 64", "TENON_MAX_ARGS 128"),
        ["macro TENON_MAX_ARGS was 64 in 1.0, and is 128"],
    ),
    "an operator's parameter": (change_an_operator, ["operator rms_norm 1 was"]),
    "an edit of a frozen header": (
        lambda checkout: (checkout.abi / "1.0/vendor/include/tenon/base.h").write_text(""),
        ["tests/abi/1.0 is frozen, so restore these: vendor/include/tenon/base.h"],
    ),
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_fails_the_check(checkout: Checkout, name: str) -> None:
    change, phrases = BREAKS[name]
    change(checkout)
    status, errors = checkout.run("check")
    assert status == 1, errors
    for phrase in phrases:
        assert phrase in errors


@pytest.mark.parametrize("command", ["pin", "release"])
def test_a_break_cannot_be_pinned_or_released(checkout: Checkout, command: str) -> None:
    insert_a_slot(checkout)
    checkout.edit("base.h", "TENON_ABI_MINOR 0", "TENON_ABI_MINOR 1")
    assert checkout.run(command)[0] == 1
    assert not (checkout.abi / "unreleased.txt").read_text()
    assert not (checkout.abi / "1.1").exists()


def test_legal_growth_passes_once_it_is_pinned(checkout: Checkout) -> None:
    append_a_slot(checkout)
    checkout.add_function("TENON_1.1")
    checkout.edit("base.h", "TENON_FAILED = 11,", "TENON_FAILED = 11, TENON_BUSY = 12,")
    checkout.edit("launch.h", "uint32_t reserved;", "uint32_t cluster;")
    checkout.edit("kernel.h", "double real;", "double real; const double* reals;")
    checkout.edit("fusion.h", "MAX_NODES 4096", "MAX_NODES (1 << 13)")
    checkout.operators.append("tan 1 = flags 0, autocast 0, out(kind 1, flags 2)")

    status, errors = checkout.run("check")
    assert status == 1
    assert errors.replace(" is not pinned: run `make abi-pin`", "").splitlines() == [
        "error: field tenon_arg.as.reals",
        "error: field tenon_launch_config.cluster",
        "error: struct tenon_stream_table",
        "error: field tenon_stream_table.flush",
        "error: enum TENON_BUSY",
        "error: macro TENON_FUSION_MAX_NODES",
        "error: symbol libtenon tenon_stream_flush",
        "error: operator tan 1",
    ]
    assert checkout.run("pin") == (0, "")
    assert checkout.run("check") == (0, "")


def test_a_release_freezes_what_was_added(checkout: Checkout) -> None:
    append_a_slot(checkout)
    assert "ABI 1.0 is frozen already" in checkout.run("release")[1]
    checkout.edit("base.h", "TENON_ABI_MINOR 0", "TENON_ABI_MINOR 1")
    assert checkout.run("release") == (0, "")
    assert checkout.run("check") == (0, "")
    for baseline in checkout.abi.glob("1.1/*.abi"):
        assert not re.search(r'="[^"]*/', baseline.read_text()), "it holds a path"

    checkout.edit("plugin/stream.h", SLOT, "")
    assert "tenon_stream_table.flush was 8 bytes at 56 in 1.1" in checkout.run("check")[1]


def test_the_pins_name_all_that_the_headers_define() -> None:
    """By the headers' text, which does not depend on what the compiler and abidw report."""
    pins = (ABI / "1.0/pins.txt").read_text()
    pinned = set(re.findall(r"^(?:struct|enum|macro|symbol \w+) (\w+)", pins, re.M))
    defined = set()
    for header in (ABI / "1.0/vendor/include").rglob("*.h"):
        if header.parent.name != "helpers":
            code = re.sub(r"//.*", "", header.read_text())
            defined |= set(re.findall(r"\bTENON_\w+|(?<=struct )\w+(?= \{)|tenon_\w+(?=\()", code))
    assert {name for name in defined - pinned if not re.search("_H_$|_DETAIL_", name)} == {
        "TENON_ABI_MINOR",
        "TENON_VERSION_MINOR",
        "TENON_VERSION_PATCH",
        "tenon_plugin_entry",
    }
