"""Every block of every page is run, compiled, matched with a file, or accounted for."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pages import SOURCE, Page, manual
from reader import Reader, by_hand, ci_steps, commands_in

# Those of bindings/torch/tests, so that both use one compilation of the bridge.
BRIDGE_FLAGS = "-O0 -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Werror"


@pytest.mark.parametrize("page", manual(), ids=str)
def test_the_page_can_be_followed(
    page: Page, build_root: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    run = "".join(block.text for block in page.blocks() if not block.mark)
    has_opencl = (build_root / "lib/tenon/plugins/libtenon_opencl.so").exists()
    if re.search("opencl:0|sdk.h", run) and not has_opencl:
        pytest.skip("the opencl plugin was not built")
    python = sys.executable
    if "import torch" in run:
        python = os.environ["TENON_TEST_TORCH_PYTHON"]
        if not Path(python).exists():
            pytest.skip(f"there is no {python}, which `make sdks` installs")
        monkeypatch.setenv("CXXFLAGS", os.environ.get("CXXFLAGS", BRIDGE_FLAGS))
    else:
        monkeypatch.setenv("TENON_CACHE_DIR", str(build_root / "test-cache"))
    # PoCL then makes machine code once for each kernel, and not again for each block size.
    monkeypatch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")
    Reader(page, build_root, tmp_path, python).follow()


def test_each_command_that_ci_does_not_run_is_shown_and_has_a_reason() -> None:
    blocks = (block for page in manual() for block in page.blocks() if block.mark == "listed")
    shown = {command for block in blocks for command in commands_in(block.text)}
    assert set(by_hand()) == shown - ci_steps()
    assert all(by_hand().values())


def test_commands_that_ci_does_not_run_parse_and_name_real_targets() -> None:
    commands = "\n".join(by_hand())
    subprocess.run(["bash", "-n"], input=commands, text=True, check=True)
    targets = re.findall(r"^([\w-]+):", (SOURCE / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"\bmake ([a-z][\w-]*)", commands)) <= set(targets)
