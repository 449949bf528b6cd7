"""Padding, resampling and grid sampling stay on the device, and give what the CPU does."""

import pytest
import torch
from torch.nn import functional

import tenon.torch
from support import device, same

CALLS = {
    "reflect": lambda x: functional.pad(x, (2, -1, 0, 3), "reflect"),
    "replicate": lambda x: functional.pad(x, (2, -1, 0, 3), "replicate"),
    "nearest": lambda x: functional.interpolate(x, scale_factor=1.7),
    "bilinear": lambda x: functional.interpolate(x, (13, 4), mode="bilinear", align_corners=True),
    "antialiased": lambda x: functional.interpolate(x, (4, 13), mode="bicubic", antialias=True),
    "grid": lambda x: functional.grid_sample(
        x, x[:, 0, :, :8].reshape(2, 6, 6, 2), align_corners=False
    ),
    "flip and roll": lambda x: x.flip(1, -1).roll((1, -13, 2), (0, 3, 0)).roll(5),
}


@pytest.mark.parametrize("name", ["host:0", "opencl:0", "cuda:0"])
@pytest.mark.parametrize("call", CALLS)
def test_either_memory_format_gives_the_cpus_result_and_gradient(name: str, call: str) -> None:
    place = device(name)
    tenon.torch.reset_fallbacks()
    images = torch.randn(2, 5, 9, 11, generator=torch.Generator().manual_seed(1))
    for x in (images, images.to(memory_format=torch.channels_last)):
        theirs, ours = x.clone().requires_grad_(), x.to(place).requires_grad_()
        expected, result = CALLS[call](theirs), CALLS[call](ours)
        same(result, expected)
        same(*(torch.autograd.grad(y, z, y)[0] for y, z in ((result, ours), (expected, theirs))))
    assert tenon.torch.fallbacks() == {}


def test_only_resampling_keeps_channels_last_as_on_cuda() -> None:
    x = torch.zeros(2, 5, 9, 11, device=device("host:0")).to(memory_format=torch.channels_last)
    assert CALLS["bilinear"](x).is_contiguous(memory_format=torch.channels_last)
    assert CALLS["reflect"](x).is_contiguous()
    assert CALLS["grid"](x).is_contiguous()


def test_a_reflection_that_does_not_fit_gets_the_error_of_pytorch() -> None:
    with pytest.raises(RuntimeError, match="Padding size should be less than"):
        functional.pad(torch.zeros(1, 1, 2, device=device("host:0")), (2, 0), "reflect")
