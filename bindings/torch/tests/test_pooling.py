"""Pooling stays on the device, with the CPU's results, gradients and layouts."""

import pytest
import torch
from torch.nn import functional

import tenon.torch
from support import device, same

POOLS = {
    "max": lambda x: functional.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    "average": lambda x: functional.avg_pool2d(x, (3, 2), 2, 1, count_include_pad=False),
    "adaptive average": lambda x: functional.adaptive_avg_pool2d(x, (4, 3)),
    "adaptive max": lambda x: functional.adaptive_max_pool2d(x, (4, 3)),
}


@pytest.mark.parametrize("name", ["host:0", "opencl:0", "cuda:0"])
@pytest.mark.parametrize("pool", POOLS)
def test_a_pool_and_its_gradient_keep_the_memory_format(name: str, pool: str) -> None:
    place = device(name)
    tenon.torch.reset_fallbacks()
    images = torch.randn(2, 5, 9, 11, generator=torch.Generator().manual_seed(1))
    for x in (images, images.to(memory_format=torch.channels_last), images[0]):
        theirs, ours = x.clone().requires_grad_(), x.to(place).requires_grad_()
        expected, result = POOLS[pool](theirs), POOLS[pool](ours)
        same(result, expected)
        assert result.stride() == expected.stride()
        same(POOLS[pool](ours.detach()), expected)
        same(*(torch.autograd.grad(y, z, y)[0] for y, z in ((result, ours), (expected, theirs))))
    assert tenon.torch.fallbacks() == {}


def test_a_window_that_does_not_fit_gets_the_error_of_pytorch() -> None:
    with pytest.raises(RuntimeError, match="too small"):
        functional.max_pool2d(torch.zeros(1, 1, 2, 2, device=device("host:0")), 3)


@pytest.mark.parametrize("index", [-1, 4])
def test_unpooling_refuses_an_index_outside_its_plane(host, index):
    indices = torch.tensor([0, index, 0], device=host).view(3, 1, 1)
    with pytest.raises((IndexError, RuntimeError), match="out of range"):
        torch.nn.functional.max_unpool2d(indices.float(), indices, 2).cpu()
