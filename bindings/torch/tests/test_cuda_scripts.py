"""Scripts for CUDA that never name Tenon. Each checks itself on the CPU, and prints numbers."""

import json

import pytest

import support

SCRIPTS = sorted((support.SCRIPTS / "for_cuda").glob("*.py"))


def printed_by_all(**environment: str) -> list[list[float]]:
    done = support.run_python(
        f"import runpy\nfor script in {[*map(str, SCRIPTS)]}: runpy.run_path(script)",
        **environment,
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def printed_on(device: str) -> list[list[float]]:
    return printed_by_all(TENON_TORCH="cuda", TENON_DEVICE=device, TENON_FALLBACK="error")


def test_they_run_on_a_device_with_nothing_on_the_cpu() -> None:
    assert not any("tenon" in script.read_text().lower() for script in SCRIPTS)
    assert len(printed_on("opencl:0")) > len(SCRIPTS)


def test_they_print_on_a_gpu_what_they_do_without_tenon() -> None:
    support.device("cuda:0")
    for ours, theirs in zip(printed_on("cuda:0"), printed_by_all(TENON_TORCH=""), strict=True):
        assert ours == pytest.approx(theirs, rel=2e-3)
