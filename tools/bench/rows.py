"""The rows of the table, their targets, and where each is measured."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from workloads import APART, COMPILED_TARGET, SETTINGS, WORKLOADS, family, row_id


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    unit: str
    target: float | None  # For ours over the peer's: at least this for a rate, and else at most.
    measure: str  # "module.function". It takes a Setup and yields Cases.
    process: str = "gpu"  # Rows with the same share one. See PROCESSES in run.py.
    awkward_target: float | None = None
    slack: float = 0  # What ours may have beyond the target, in the row's unit.

    @property
    def is_rate(self) -> bool:
        return self.unit.endswith("/s")


# In place of a process: rounds.py measures the row, or it follows from other rows.
ROUNDS, SUMMARY = "rounds", "summary"


def workload_rows(letter: str) -> dict[str, Row]:
    """A row for each workload and setting. Whole programs also have their memory, and means."""
    unit = "us" if letter == "K" else "ms"
    rows = {}
    for name, it in WORKLOADS.items():
        if family(name) != letter:
            continue
        for setting in it.settings:
            peer = "FlashAttention-2" if it.flash and setting != "cuda" else "torch.cuda"
            target = it.targets.get(setting)
            rows[row_id(name, setting)] = Row(it.work, peer, unit, target, it.make, ROUNDS)
        if letter != "K":
            target = 1.05 if letter == "W" else None
            rows[f"{name}.memory"] = Row("peak memory", "torch.cuda", "MiB", target, "", ROUNDS)
        if letter == "I":
            target = None if name == APART else 1
            rows[f"{name}.cold"] = Row("the first step", "torch.cuda", "s", target, "", ROUNDS)
    if letter == "I":
        rows[letter] = Row(
            "geometric mean of I1 to I7", "torch.cuda", unit, COMPILED_TARGET, "", SUMMARY
        )
    elif letter != "K":
        for setting, each in SETTINGS.items():
            target = each.mean_target if letter == "W" else None
            mean = Row("geometric mean", "torch.cuda", unit, target, "", SUMMARY)
            rows[row_id(letter, setting)] = mean
    return rows


COPY = "device copy"


def moving(work: str, target: float, measure: str) -> Row:
    return Row(work, COPY, "GB/s", target, measure, awkward_target=0.7)


ROWS = workload_rows("W") | workload_rows("U") | workload_rows("I") | workload_rows("K") | {
    "G1": Row("launch an empty kernel", "cuLaunchKernel", "us", 1.03, "program_rows.driver"),
    "G2": Row("add 256 floats", "an empty launch", "us", 1.10, "program_rows.driver"),
    "G3": Row("record an event, wait on it", "the driver", "us", 1.15, "program_rows.driver"),
    "G4": Row("allocate and free 1 MiB", "PyTorch's cache", "ns", 0.5, "libtorch_rows.allocate"),
    "G5": Row("replay 100 launches", "cuGraphLaunch", "us", 1.02, "program_rows.driver"),
    "G6": Row("x + y from Python", "PyTorch", "us", 0.55, "call_rows.add"),
    "G7": Row("matmul 64 under autocast", "PyTorch", "us", 0.5, "call_rows.autocast"),
    "G8": Row("upload 1 GiB, pinned", "the driver", "GB/s", 0.98, "program_rows.pinned_upload"),
    "G9": Row(
        "upload 1 GiB, pageable, on several threads", "PyTorch, on one", "GB/s", 2.0,
        "call_rows.upload",
    ),
    "G10": moving("move rows of 4096 bf16", 0.85, "kernel_rows.wide_rows"),
    "G11": moving("move rows of 128 bf16", 0.70, "kernel_rows.narrow_rows"),
    "G12": moving("normalize 32768x4096 bf16", 0.85, "kernel_rows.normalizations"),
    "G13": moving("transpose 32768x4096 bf16", 0.70, "kernel_rows.transpose"),
    "G14": Row("matmul 8192 bf16", "PyTorch", "TFLOP/s", 0.98, "kernel_rows.matmul"),
    "G15": Row(
        "portable matmul 4096 fp32", "cuBLAS, no TF32", "TFLOP/s", 0.5,
        "kernel_rows.portable_matmul", "portable",
    ),
    "G16": Row("multiply and sum, fused", "PyTorch's matmul", "us", 1.15, "kernel_rows.product"),
    "G17": Row("five operators, fused", COPY, "GB/s", 0.90, "kernel_rows.chain"),
    "G18": Row("GPT-2 124M bf16", "PyTorch, CUDA graph", "tokens/s", 1.3, "program_rows.gpt2"),
    "G19": Row(
        "transformers GPT-2 on tenon", "torch.cuda", "tokens/s", 0.95, "gpt2_rows.bridge", "bridge"
    ),
    "G20": Row("replay 100 dependent operators", "the hint off", "us", 1.0, "program_rows.driver"),
    "M1": Row(
        "memory for tensors that grow", "the most live", "MiB", 2.0, "cache_rows.growing", "bridge",
        slack=64,
    ),
    "C1": Row("add one float from C", "libtorch's add_out", "ns", 0.10, "libtorch_rows.add", "cpu"),
    "C2": Row("x + y from Python", "PyTorch", "us", 0.25, "call_rows.add", "cpu"),
    "C3": Row("GPT-2 124M fp32", "llama.cpp", "tokens/s", 1.3, "gpt2_rows.example", "cpu"),
    "C5": Row("a training step", "PyTorch's CPU", "ms", 1.3, "host_rows.training", "cpu"),
    "C6": Row("SmolLM2-135M bf16, a prompt", "PyTorch's CPU", "ms", 1.1, "host_rows.prompt", "cpu"),
    "S1": Row("a call, 2,000 kernels", "200 kernels", "ns", 1.2, "growth_rows.kernels", "host"),
    "S2": Row("allocate, 10,000 live blocks", "1,000", "ns", 1.2, "growth_rows.blocks", "host"),
    "S3": Row("a stream for each thread", "one thread", "ns", 1.2, "growth_rows.threads", "host"),
    "S4": Row("start-up a plugin, of 200", "of 20", "us", 1.2, "growth_rows.plugins", "host"),
    "S5": Row("memory after a million calls", "before", "KiB", 1.02, "growth_rows.memory", "host"),
    "S6": Row("a call, 5,000 signatures", "500", "ns", 1.5, "growth_rows.signatures", "host"),
    "T1": Row("first result, warm cache", "cold cache", "ms", None, "program_rows.caches", "host"),
    "T2": Row("the same on the GPU", "cold cache", "ms", None, "program_rows.caches"),
}  # fmt: skip


@dataclass(frozen=True)
class Setup:
    """What a row's function is given."""

    id: str
    device: str
    build: Path
    model: Path
    rehearsal: bool  # The GPU's rows run on the host, at small sizes.

    def size(self, full: int, rehearsed: int) -> int:
        return rehearsed if self.rehearsal else full


@dataclass(frozen=True)
class Case:
    """The medians of both sides, in the row's unit."""

    name: str
    ours: float
    peer: float
    awkward: bool = False  # A neighbour of the row's shape. Only Row.awkward_target binds it.

    @property
    def ratio(self) -> float:
        return self.ours / self.peer


Results = dict[str, list[Case]]


def target_of(row: Row, case: Case) -> float | None:
    target = row.awkward_target if case.awkward else row.target
    return target and target + row.slack / case.peer


def meets(row: Row, case: Case) -> bool | None:
    if (target := target_of(row, case)) is None:
        return None
    return case.ratio >= target if row.is_rate else case.ratio <= target


def worst(row: Row, cases: list[Case]) -> Case:
    """The case that stands for a row: the worst that misses its target, or else that counts."""
    counted = [case for case in cases if not case.awkward or row.awkward_target]
    missed = [case for case in counted if meets(row, case) is False]
    return (min if row.is_rate else max)(missed or counted, key=lambda case: case.ratio)


def parts_of(mean: str) -> list[str]:
    """The rows that a mean such as W.opencl is taken over."""
    return [name + mean[1:] for name in WORKLOADS if family(name) == family(mean) and name != APART]


def with_means(results: Results) -> Results:
    """In the table's order. A mean is there only if all its parts are."""
    found = {}
    for id, row in ROWS.items():
        if row.process != SUMMARY:
            found[id] = results.get(id, [])
        elif all(part in results for part in parts_of(id)):
            cases = [results[part][0] for part in parts_of(id)]
            ours = statistics.geometric_mean(case.ours for case in cases)
            found[id] = [Case("", ours, statistics.geometric_mean(case.peer for case in cases))]
    return {id: cases for id, cases in found.items() if cases}
