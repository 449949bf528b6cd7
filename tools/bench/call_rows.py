"""What a call costs its caller, beside PyTorch's. Each side has its own tensors and stream."""

import timeit
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

import tenon
from kernel_rows import torch_device
from rows import Case, Setup
from timing import Measure, race, seconds_each

# Few enough that the driver's queue never fills, which would time the device in place of the host.
CALLS = 200


def wait(setup: Setup) -> None:
    tenon.device(setup.device).synchronize()
    if torch_device(setup).type == "cuda":
        torch.cuda.synchronize()


def operands(setup: Setup, *shape: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The same random `x` and `y`, for Tenon and for PyTorch."""
    with torch.inference_mode():
        values = {name: torch.randn(shape) for name in "xy"}
        theirs = {name: value.to(torch_device(setup)) for name, value in values.items()}
    ours = {name: tenon.tensor(v.numpy(), device=setup.device) for name, v in values.items()}
    return ours, theirs


def microseconds(
    setup: Setup, statement: str, names: dict[str, Any], scope: Any = nullcontext
) -> Measure:
    """Only the calls are timed. The wait comes after. PyTorch is fastest in inference mode."""
    timer = timeit.Timer(statement, globals=names)

    def measure() -> float:
        with torch.inference_mode(), scope():
            seconds = timer.timeit(CALLS)
        wait(setup)
        return seconds / CALLS * 1e6

    return measure


def add(setup: Setup) -> Iterator[Case]:
    for name, start in (("", 0), ("255 floats, odd offset", 1)):
        sides = [{k: v[start:] for k, v in side.items()} for side in operands(setup, 256)]
        ours, theirs = ((side["x"] + side["y"]).tolist() for side in sides)
        if ours != theirs:
            raise RuntimeError("the sums are wrong")
        times = race(*(microseconds(setup, "x + y", side) for side in sides), turns=101, warm=5)
        yield Case(name, times[0], times[1], awkward=bool(name))


def autocast(setup: Setup) -> Iterator[Case]:
    def our_scope() -> AbstractContextManager[object]:
        return tenon.autocast(setup.device, tenon.bfloat16)

    def their_scope() -> Any:
        return torch.autocast(torch_device(setup).type, torch.bfloat16)

    for name, size in (("", 64), ("63x63", 63)):
        ours, theirs = operands(setup, size, size)
        with our_scope():
            product = ours["x"] @ ours["y"]
        if product.dtype != tenon.bfloat16:
            raise RuntimeError(f"autocast gave {product.dtype}")
        x, y = (theirs[name].cpu().bfloat16().double() for name in "xy")
        got = torch.tensor(product.tolist(), dtype=torch.float64)
        torch.testing.assert_close(got, x @ y, rtol=2**-8, atol=1e-4)
        times = race(
            microseconds(setup, "x @ y", ours, our_scope),
            microseconds(setup, "x @ y", theirs, their_scope),
            turns=setup.size(31, 1),
        )
        yield Case(name, times[0], times[1], awkward=bool(name))


def upload(setup: Setup) -> Iterator[Case]:
    size = setup.size(2**30, 2**24)
    expected = torch.randint(256, (size,), dtype=torch.uint8, device=torch_device(setup))
    source = expected.cpu()
    yield upload_case(setup, "", source, expected)
    odd = slice(1, size // 21)
    yield upload_case(setup, "49 MiB, odd offset", source[odd], expected[odd])


def upload_case(setup: Setup, name: str, source: torch.Tensor, expected: torch.Tensor) -> Case:
    ours = tenon.zeros(source.shape, tenon.uint8, setup.device)
    theirs = torch.empty_like(expected)
    shared = tenon.from_dlpack(source)

    def our_upload() -> None:
        ours[...] = shared
        wait(setup)

    def their_upload() -> None:
        theirs.copy_(source)
        wait(setup)

    our_upload()
    if not torch.equal(torch.from_dlpack(ours), expected):
        raise RuntimeError("the upload changed the bytes")
    times = race(lambda: seconds_each(our_upload), lambda: seconds_each(their_upload), turns=5)
    return Case(name, len(source) / times[0] / 1e9, len(source) / times[1] / 1e9, bool(name))
