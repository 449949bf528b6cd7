"""What the tests share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import pytest
import torch

import tenon.torch

# The bridge is compiled with these under test. Optimizing it would take twice as long.
STRICT_FLAGS = "-O0 -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Werror"
SCRIPTS = Path(__file__).parent / "scripts"


def device(name: str) -> torch.device:
    try:
        return tenon.torch.device(name)
    except tenon.NotFoundError:
        if not name.startswith("cuda"):
            raise
        pytest.skip("there is no NVIDIA GPU")


def same(ours: Any, expected: Any, **tolerances: float) -> None:
    """Holds a result on a device against one on the CPU."""
    assert ours.device.type == "tenon"
    torch.testing.assert_close(ours.cpu(), expected, equal_nan=True, **tolerances)


def aten_fallbacks() -> dict[str, int]:
    return {name: n for name, n in tenon.torch.fallbacks().items() if name.startswith("aten::")}


def run(*arguments: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    """Runs Python, which must succeed."""
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, f"exit code {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def run_python(source: str, **environment: str) -> subprocess.CompletedProcess[str]:
    return run("-c", textwrap.dedent(source), **environment)
