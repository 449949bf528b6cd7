"""A pytest plugin for all of the project's Python tests."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build_root() -> Path:
    """The build tree, or the GPU bundle."""
    return Path(os.environ["TENON_BUILD_ROOT"]).absolute()


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Lists skipped tests as GoogleTest does, which is the form that the scripts read."""
    for report in terminalreporter.stats.get("skipped", ()):
        name = report.nodeid.replace(" ", "_")
        reason = " ".join(report.longrepr[2].removeprefix("Skipped: ").split())
        terminalreporter.write_line(f"[ RUN      ] {name}\n{name}: Skipped\n{reason}")
        terminalreporter.write_line(f"[  SKIPPED ] {name} (0 ms)")
