"""What the allocator holds under PyTorch, beside what is live."""

import gc
from collections.abc import Iterator

import torch

import tenon.torch
from rows import Case, Setup


def grow(device: torch.device, count: int, steps: int, width: int) -> None:
    """Each tensor is replaced at each step by one with a row more, as a cache of keys is."""
    row = torch.ones(1, width, device=device)
    tensors = [row] * count
    for _ in range(steps - 1):
        for index in range(count):
            tensors[index] = torch.cat([tensors[index], row])
    if tensors[-1][:, -1].sum().item() != steps:
        raise RuntimeError("the rows are wrong")


def growing(setup: Setup) -> Iterator[Case]:
    tenon.torch.register([setup.device])
    device = tenon.torch.device(setup.device)
    for name, count, width in (
        ("32 tensors", 32, 16384),
        ("32 tensors, rows of 4 KiB", 32, 1024),
        ("one tensor", 1, 16384),
    ):
        gc.collect()
        torch.tenon.synchronize()
        torch.tenon.empty_cache()
        torch.tenon.reset_peak_memory_stats()
        grow(device, count, setup.size(1500, 40), width)
        reserved, live = torch.tenon.max_memory_reserved(), torch.tenon.max_memory_allocated()
        yield Case(name, reserved / 2**20, live / 2**20)
