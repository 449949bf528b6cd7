"""The rows of the table, and their targets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    unit: str
    target: float  # For ours over the peer's: at most this for a time, and at least for a rate.

    @property
    def is_rate(self) -> bool:
        return self.unit.endswith("/s")


ROWS = {
    "G1": Row("launch an empty kernel", "cuLaunchKernel", "us", 1.03),
    "G2": Row("add 256 floats", "cuLaunchKernel, empty", "us", 1.10),
    "G3": Row("record an event, wait on it", "the driver", "us", 1.15),
    "G4": Row("allocate and free 1 MiB", "cuMemAllocAsync", "us", 0.05),
    "G5": Row("replay 100 launches", "cuGraphLaunch", "us", 1.02),
    "G14": Row("matmul 8192 bf16", "PyTorch", "TFLOP/s", 0.98),
    "G18": Row("GPT-2 124M bf16, greedy", "PyTorch, CUDA graph", "tokens/s", 1.3),
    "G19": Row("replay 100 dependent operators", "the hint off", "us", 1.0),
}


@dataclass(frozen=True)
class Result:
    """The medians of both sides, in the row's unit."""

    id: str
    ours: float
    peer: float

    @property
    def row(self) -> Row:
        return ROWS[self.id]

    @property
    def ratio(self) -> float:
        return self.ours / self.peer

    @property
    def met(self) -> bool:
        return self.ratio >= self.row.target if self.row.is_rate else self.ratio <= self.row.target
