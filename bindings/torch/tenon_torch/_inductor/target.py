"""What the writing of kernels needs to know of a device."""

from dataclasses import dataclass

import torch

from .._devices import DEVICES, bridge, index_of

# Those that a kernel can compute on, by their names in its text.
DTYPES = {
    torch.bool: "BOOL", torch.uint8: "U8", torch.int8: "I8", torch.int16: "I16",
    torch.int32: "I32", torch.int64: "I64", torch.float16: "F16", torch.bfloat16: "BF16",
    torch.float32: "F32", torch.float64: "F64",
}  # fmt: skip


@dataclass(frozen=True)
class Target:
    has_compiler: bool
    is_cpu: bool
    compute_units: int
    most_threads: int  # Of a block: a power of two.
    shared_bytes: int
    dtypes: tuple[torch.dtype, ...]

    @property
    def threads(self) -> int:
        """Of a usual block."""
        return min(self.most_threads, 64 if self.is_cpu else 256)

    @property
    def busy_threads(self) -> int:
        """Enough to keep the whole device busy."""
        return self.compute_units * self.threads * 4


def target_of(device: torch.device) -> Target:
    index = index_of(device)
    found = DEVICES[index]
    most = max(1, min(512, found.max_block_threads, found.max_shared_bytes // 64))
    names = {f"torch.{dtype}" for dtype in found.dtypes}
    has_compiler, is_cpu = bridge.compiler_facts(index)
    return Target(
        has_compiler,
        is_cpu,
        max(1, found.compute_units),
        1 << most.bit_length() - 1,
        found.max_shared_bytes,
        tuple(dtype for dtype in DTYPES if str(dtype) in names),
    )
