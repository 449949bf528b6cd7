"""Rows that time kernels. Tenon is PyTorch's guest: both sides have the same tensors and stream."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import tenon
from rows import Case, Setup
from tenon import ops
from timing import Work, race, seconds_each

HALF_STEP = 2**-8  # Of bf16, relative to the value.


def torch_device(setup: Setup) -> torch.device:
    if setup.device.startswith("host"):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise RuntimeError(f"this row needs a PyTorch with CUDA, and {torch.__version__} has none")
    return torch.device(setup.device)


def random(setup: Setup, *shape: int, dtype: Any = torch.bfloat16, offset: int = 0) -> torch.Tensor:
    """It starts `offset` elements after an aligned address."""
    count = torch.Size(shape).numel() + offset
    return torch.randn(count, dtype=dtype, device=torch_device(setup))[offset:].view(shape)


def poison(setup: Setup, *shape: int, **options: Any) -> torch.Tensor:
    return random(setup, *shape, **options).fill_(torch.nan)


def expect(got: torch.Tensor, wanted: torch.Tensor, rtol: float = 0, atol: float = 0) -> None:
    if not torch.allclose(got.to(wanted.dtype), wanted, rtol=rtol, atol=atol):
        torch.testing.assert_close(got.to(wanted.dtype), wanted, rtol=rtol, atol=atol)


def device_seconds(setup: Setup, work: Work, calls: int) -> float:
    if setup.rehearsal:
        return seconds_each(work)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()  # Keeps the device busy while the host queues the rest.
    start.record()
    for _ in range(calls):
        work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / calls


def times(setup: Setup, ours: Work, peer: Work, calls: int = 5) -> list[float]:
    sides = (partial(device_seconds, setup, work, calls) for work in (ours, peer))
    return race(*sides, turns=setup.size(11, 1), warm=setup.size(2, 0))


def against_copy(setup: Setup, name: str, awkward: bool, ours: Work, x: torch.Tensor) -> Case:
    """Both rates count the bytes of `x`, read once and written once. The copy is aligned."""
    source, target = x.clone(), torch.empty_like(x)
    our_time, copy_time = times(setup, ours, lambda: target.copy_(source))
    return Case(name, 2e-9 * x.nbytes / our_time, 2e-9 * x.nbytes / copy_time, awkward)


def layouts(setup: Setup, *widths: int) -> Iterator[tuple[str, torch.Tensor, torch.Tensor]]:
    """An input and an output of 256 MiB for each width, and for the first at an odd offset."""
    for index, (width, offset) in enumerate([*((width, 0) for width in widths), (widths[0], 1)]):
        shape = setup.size(2**27, 2**18) // width, width
        suffix = ", odd offset" if offset else f", rows of {width}" if index else ""
        yield suffix, random(setup, *shape, offset=offset), poison(setup, *shape, offset=offset)


def move_rows(setup: Setup, *widths: int) -> Iterator[Case]:
    for suffix, x, out in layouts(setup, *widths):
        indices = torch.randperm(len(x), device=x.device)
        gather = partial(ops.gather_rows, x, indices, out=out)
        gather()
        expect(out, x[indices])
        yield against_copy(setup, f"gather{suffix}", bool(suffix), gather, x)
        scatter = partial(ops.scatter_rows, out.fill_(torch.nan), x, indices)
        scatter()
        expect(out[indices], x)
        yield against_copy(setup, f"scatter{suffix}", bool(suffix), scatter, x)


def wide_rows(setup: Setup) -> Iterator[Case]:
    return move_rows(setup, 4096, 4095)


def narrow_rows(setup: Setup) -> Iterator[Case]:
    return move_rows(setup, 128, 127)


def normalizations(setup: Setup) -> Iterator[Case]:
    for suffix, x, out in layouts(setup, 4096, 4095, 50257):
        axes = x.shape[1:]
        weight, bias = random(setup, *axes), random(setup, *axes)
        wide = x.float(), axes, weight.float()
        # Each with its reference in f32, and what that and ours may differ by before rounding.
        operators: dict[str, tuple[Work, Callable[[], torch.Tensor], float]] = {
            "softmax": (partial(ops.softmax, x, out=out), partial(wide[0].softmax, -1), 0),
            "layer_norm": (
                partial(ops.layer_norm, x, weight, bias, out=out),
                partial(functional.layer_norm, *wide, bias.float(), eps=1e-5),
                2e-5,
            ),
            "rms_norm": (
                partial(ops.rms_norm, x, weight, out=out),
                partial(functional.rms_norm, *wide, eps=1e-5),
                0,
            ),
        }
        for name, (ours, reference, atol) in operators.items():
            out.fill_(torch.nan)
            ours()
            expect(out, reference(), rtol=HALF_STEP + 1e-5, atol=atol)
            yield against_copy(setup, name + suffix, bool(suffix), ours, x)


def transpose(setup: Setup) -> Iterator[Case]:
    for suffix, x, out in layouts(setup, 4096, 4095, 50257):
        ours = partial(ops.copy, x.T, out=out.view(x.T.shape))
        ours()
        expect(out.view(x.T.shape), x.T)
        yield against_copy(setup, suffix.removeprefix(", "), bool(suffix), ours, x)


def square_product(setup: Setup, name: str, size: int, dtype: Any, rtol: float) -> Case:
    a, b = (random(setup, size, size, dtype=dtype) for _ in range(2))
    out = poison(setup, size, size, dtype=dtype)
    ours = partial(ops.matmul, a, b, out=out)
    ours()
    # The sums are kept in f32, and are about 90 in size.
    expect(out, a.double() @ b.double(), rtol=rtol, atol=0.02)
    our_time, their_time = times(setup, ours, lambda: torch.matmul(a, b, out=out), calls=4)
    return Case(name, 2e-12 * size**3 / our_time, 2e-12 * size**3 / their_time, bool(name))


def matmul(setup: Setup) -> Iterator[Case]:
    yield square_product(setup, "", setup.size(8192, 128), torch.bfloat16, HALF_STEP)
    yield square_product(setup, "4095", setup.size(4095, 63), torch.bfloat16, HALF_STEP)


def portable_matmul(setup: Setup) -> Iterator[Case]:
    torch.set_float32_matmul_precision("highest")
    yield square_product(setup, "", setup.size(4096, 128), torch.float32, 0)
    yield square_product(setup, "4095", setup.size(4095, 63), torch.float32, 0)


def replayed(setup: Setup, work: Work, calls: int) -> Work:
    """A graph of so many calls, for kernels that are shorter than Python's part."""
    work()
    if setup.rehearsal:
        return work
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            work()
    replay: Work = graph.replay
    return replay


def product(setup: Setup) -> Iterator[Case]:
    fused = tenon.fuse(lambda a, b: (a.astype(tenon.float32) * b.astype(tenon.float32)).sum(1))
    calls = 50
    for name, (m, n, k) in {"": (504, 136, 2048), "503x135x2047": (503, 135, 2047)}.items():
        a, b = random(setup, m, k, dtype=torch.float16), random(setup, k, n, dtype=torch.float16)
        out, half = poison(setup, m, n, dtype=torch.float32), poison(setup, m, n, dtype=a.dtype)
        ours = replayed(setup, partial(fused, a[:, :, None], b[None], out=out), calls)
        peer = replayed(setup, partial(torch.matmul, a, b, out=half), calls)
        out.fill_(torch.nan)
        ours()
        expect(out, a.double() @ b.double(), atol=0.005)
        our_time, their_time = times(setup, ours, peer)
        yield Case(name, our_time / calls * 1e6, their_time / calls * 1e6, bool(name))


def chain(setup: Setup) -> Iterator[Case]:
    fused = tenon.fuse(lambda x: ops.tanh(ops.relu(x * 1.5 + 0.25)) - x)
    for name, offset in {"": 0, "odd length and offset": 1}.items():
        size = setup.size(2**28, 2**18) - offset
        x = random(setup, size, dtype=torch.float32, offset=offset)
        out = poison(setup, size, dtype=torch.float32, offset=offset)
        ours = partial(fused, x, out=out)
        ours()
        expect(out, (x * 1.5 + 0.25).relu_().tanh_().sub_(x), atol=2e-6)
        yield against_copy(setup, name, bool(name), ours, x)
