"""Wrote the other files of this folder, with Tenon 1.0. They are never written again."""

import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np

import tenon

FOLDER = Path(__file__).parent
NUMPY_DTYPES = [
    "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "uint16",
    "uint32", "uint64", "complex64", "complex128",
]  # fmt: skip
BYTE_DTYPES = [
    "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu",
    "float4_e2m1fn", "float4_e2m1fn_x2",
]  # fmt: skip


def tensors() -> dict[str, tenon.Tensor]:
    made = {name: tenon.tensor(np.array([0, 1, 100], name)) for name in NUMPY_DTYPES}
    raw = tenon.tensor([0x38, 0xC4], "uint8")
    for dtype in map(tenon.DType, BYTE_DTYPES):  # Nothing casts to these.
        made[dtype.name] = tenon._core.upload(raw, 16 // dtype.bits, dtype, raw.device)
    grid = tenon.arange(6, dtype="int16").reshape(2, 3)
    return made | {
        "bfloat16": tenon.tensor([0, 1, 100], "bfloat16"),
        "edges": tenon.tensor([-0.0, np.inf, 1e-45]),
        "large": tenon.tensor(2**53 + 1),
        "empty": tenon.empty((0, 3)),
        "transposed": grid.T,
        "gapped": grid[1:, ::-2],
        "expanded": grid[0, :1].expand(2, 2),
        "on sim:1": grid.to("sim:1"),
    }


def generator() -> tenon.random.Generator:
    """One that has drawn, and whose seed needs all 64 bits."""
    made = tenon.random.Generator(2**64 - 5)
    made.uniform(7)
    return made


def draws(source: tenon.random.Generator) -> list[Any]:
    return [source.uniform(5).tolist(), source.normal(5).tolist()]


def main() -> None:
    tenon.init(device="host:0", fallback="allow")
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        stored = {"tensors": tensors(), "generator": generator()}
        (FOLDER / f"protocol{protocol}.pickle").write_bytes(pickle.dumps(stored, protocol))
    record = {"state": generator().get_state(), "draws": draws(generator())}
    (FOLDER / "generator.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main()
