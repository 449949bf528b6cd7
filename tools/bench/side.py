"""One side of the rows in workloads.py. It runs in a worker, and rounds.py calls its functions."""

import gc
import math
import statistics
import time
from typing import Any

import torch
from torch import Tensor

from programs import Form, Step
from timing import seconds_each
from worker import find

SAMPLE = 2**22  # Of a larger result, about so many elements are compared.
TURN_SECONDS = 0.04

form = Form(torch.device("cpu"))
steps: dict[str, Step] = {}


def choose(device: str, on_tenon: bool, small: bool) -> None:
    global form
    if on_tenon:
        import tenon.torch

        tenon.torch.register([device])
        form = Form(tenon.torch.device(device), small)
    else:
        form = Form(torch.device(device), small)


def on_device(function: str) -> Any:
    """Calls that function of torch.cuda or torch.tenon. The CPU of a rehearsal has none."""
    if form.device.type == "cpu":
        return 0
    return getattr(torch.get_device_module(form.device), function)()


def sample(result: Tensor) -> Tensor:
    stride = result.numel() // SAMPLE | 1
    return result.detach().flatten()[::stride].cpu().float()


def prepare(make: str, file: str) -> tuple[int, float]:
    """Saves the first step's results, and warms up.

    Gives the peak bytes of a later step, and the seconds of the first.
    """
    torch.manual_seed(0)
    step = steps[make] = find(make)(form)
    start = time.perf_counter()
    results = [sample(result) for result in step()]
    first_seconds = time.perf_counter() - start
    torch.save(results, file)
    if any(sample(result).isnan().any() for result in step()):
        raise RuntimeError("the second step gives NaN")
    on_device("synchronize")
    on_device("reset_peak_memory_stats")
    step()
    on_device("synchronize")
    return int(on_device("max_memory_allocated")), first_seconds


def difference(ours: Tensor, theirs: Tensor) -> float:
    """Scores that sampling has filtered out are -inf, and rounding moves a few over that line."""
    if ours.shape != theirs.shape or ours.isnan().any():
        return math.inf
    kept, wanted = ours != -torch.inf, theirs != -torch.inf
    if (kept != wanted).sum() > wanted.sum() / 2:
        return math.inf
    both = kept & wanted
    return float((ours[both] - theirs[both]).abs().sum() / theirs[both].abs().sum())


def compare(file: str, peers_file: str) -> list[float]:
    """How far each result is from the peer's."""
    return [
        difference(*pair) for pair in zip(torch.load(file), torch.load(peers_file), strict=True)
    ]


def turn(make: str, calls: int) -> float:
    """The median seconds of a step, with a wait for the device after each so many."""

    def batch() -> None:
        for _ in range(calls):
            steps[make]()
        on_device("synchronize")

    end = time.perf_counter() + TURN_SECONDS
    times = [seconds_each(batch)]
    while time.perf_counter() < end:
        times.append(seconds_each(batch))
    return statistics.median(times) / calls


def release() -> None:
    """Leaves nothing that would count in the next program's memory."""
    steps.clear()
    gc.collect()
    if form.device.type == "cuda":
        torch._C._cuda_clearCublasWorkspaces()
    on_device("synchronize")
    on_device("empty_cache")
