"""What Tenon 1.0 stored opens whole. stored/1.0/write.py wrote the samples."""

import json
import math
import pickle
from pathlib import Path
from typing import Any

import pytest

import tenon

FOLDER = Path(__file__).parent / "stored/1.0"
GENERATOR = json.loads((FOLDER / "generator.json").read_text())

NUMBERS = (
    "uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64 "
    "complex128"
)
BYTES = "e4m3fn e4m3fnuz e5m2 e5m2fnuz e8m0fnu"
TENSORS: dict[str, tuple[str, Any]] = {name: (name, [0, 1, 100]) for name in NUMBERS.split()} | {
    "bool": ("bool", [False, True, True]),
    "edges": ("float32", [0, math.inf, 2**-149]),
    "large": ("int64", 2**53 + 1),
    "empty": ("float32", []),
    "transposed": ("int16", [[0, 3], [1, 4], [2, 5]]),
    "gapped": ("int16", [[5, 3]]),
    "expanded": ("int16", [[0, 0], [0, 0]]),
    "on sim:1": ("int16", [[0, 1, 2], [3, 4, 5]]),
}
RAW = [*(f"float8_{name}" for name in BYTES.split()), "float4_e2m1fn", "float4_e2m1fn_x2"]


@pytest.fixture(params=range(6))
def stored(request: pytest.FixtureRequest) -> Any:
    return pickle.loads((FOLDER / f"protocol{request.param}.pickle").read_bytes())


def test_pickled_tensors_keep_their_values_dtypes_and_devices(stored: Any) -> None:
    tensors = stored["tensors"]
    assert tensors.keys() == {*TENSORS, *RAW}
    for name, expected in TENSORS.items():
        assert (tensors[name].dtype.name, tensors[name].tolist()) == expected, name
        assert tensors[name].device.id == ("sim:1" if name == "on sim:1" else "host:0")
    for name in RAW:
        assert (tensors[name].dtype.name, tenon._core.bytes_of(tensors[name])) == (
            name,
            b"\x38\xc4",
        )
    assert tensors["empty"].shape == (0, 3) and math.copysign(1, tensors["edges"][0].item()) == -1


def expect_the_stored_draws(generator: tenon.random.Generator) -> None:
    assert [generator.uniform(5).tolist(), generator.normal(5).tolist()] == GENERATOR["draws"]


def test_a_pickled_generator_goes_on_where_it_stopped(stored: Any) -> None:
    expect_the_stored_draws(stored["generator"])


def test_a_stored_state_gives_the_same_numbers_on_any_device(device: tenon.Device) -> None:
    generator = tenon.random.Generator()
    generator.set_state(GENERATOR["state"])
    expect_the_stored_draws(generator)
