"""A seeded slice of OpInfo. `python opinfo.py DEVICE` runs all of it."""

import pytest

import opinfo


@pytest.mark.parametrize(
    "arguments",
    [
        "host:0 --seed 1 --slice 300 --samples 8 --also out in_place",
        "minimal:0 --seed 2 --slice 300 --samples 8",
        "opencl:0 --seed 3 --slice 80 --samples 4",
    ],
)
def test_samples_give_what_the_cpu_does(arguments: str) -> None:
    assert opinfo.main(arguments.split()) == 0


def test_few_operators_are_excused() -> None:
    assert len(opinfo.EXCEPTIONS) <= 10 and len(opinfo.SET_ASIDE) <= 41
