"""Seeded slices of OpInfo. `python opinfo.py DEVICE` runs all of it."""

import copy
import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
import torch

import opinfo
import opinfo_checks


@pytest.mark.parametrize(
    "arguments",
    [
        "host:0 --seed 4 --slice 200 --samples 6 --also out in_place gradients --dtype bfloat16",
        "host:0 --seed 5 --slice 200 --samples 6 --also out in_place --dtype int64",
        "minimal:0 --seed 2 --slice 300 --samples 8",
        "opencl:0 --seed 3 --slice 50 --samples 4 --also out in_place gradients",
        "opencl:0 --seed 8 --slice 12 --samples 2 --also views",
        "opencl:0 --seed 6 --slice 12 --samples 3 --dtype bfloat16",
        "opencl:0 --seed 7 --slice 12 --samples 3 --dtype int64",
        "opencl:0 --seed 9 --slice 15 --samples 2 --compiled",
        "host:0 --seed 10 --slice 40 --samples 2 --also gradients --compiled --as-gpu",
        "host:0 --compiled --also gradients --samples 6 --only native_batch_norm",
        # Every sample of those in which one rounding shows.
        "opencl:0 --only grid_sampler_3d --also gradients",
        "opencl:0 --only logspace --dtype int64",
        "host:0 --dtype bfloat16 --also gradients "
        "--only nn.functional.scaled_dot_product_attention",
    ],
)
def test_samples_give_what_the_cpu_does(arguments: str) -> None:
    assert opinfo.main(arguments.split()) == 0


def test_at_least_500_operators_are_native_in_every_form(tmp_path: Path) -> None:
    path = tmp_path / "verdicts.json"
    assert opinfo.main(["host:0", "--samples=6", f"--json={path}", "--also", *opinfo.FORMS]) == 0
    assert sum(kind == "native" for kind, _ in json.loads(path.read_text()).values()) >= 500


def test_few_operators_are_excused() -> None:
    assert len(opinfo.EXCEPTIONS) <= 10 and len(opinfo.SET_ASIDE) <= 41


@pytest.mark.parametrize(
    ("device", "function", "samples", "verdict"),
    [
        ("host:0", torch.neg, 1, "native"),
        ("minimal:0", torch.neg, 1, "host plugin"),
        ("host:0", torch.special.i1, 1, "fallback"),
        ("host:0", torch.neg, 0, "failed"),
        ("host:0", lambda x: x + x.is_cpu * 1e-3, 1, "failed"),
        ("host:0", lambda x: x.add_(x.is_cpu) * 0, 1, "failed"),
        ("host:0", lambda x: x if x.is_cpu else x.double(), 1, "failed"),
    ],
)
def test_a_verdict_says_where_an_operator_ran_or_that_it_differs(
    device: str, function: Any, samples: int, verdict: str
) -> None:
    def sample_inputs(place: str, *rest: object) -> list[SimpleNamespace]:
        return [SimpleNamespace(input=torch.ones(3, device=place), args=(), kwargs={})] * samples

    checker = opinfo_checks.Checker(device, "float32", [], None)
    op = checker.operators["planted"] = copy.copy(checker.operators["neg"])
    op.op, op.sample_inputs = function, sample_inputs
    assert checker.check("planted")[0] == verdict


def test_a_wrong_call_that_only_the_cpu_refuses_is_a_failure() -> None:
    checker = opinfo_checks.Checker("host:0", "float32", ["errors"], 1)
    op = checker.operators["planted"] = copy.copy(checker.operators["neg"])
    op.op = lambda x: -x if x.is_cpu else -x.float()
    assert "only the CPU refuses error input 0" in checker.check("planted")[1]
