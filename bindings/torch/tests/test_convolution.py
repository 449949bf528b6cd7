"""Convolution stays on the device, with the CPU's results and gradients, and CUDA's layouts."""

import copy

import pytest
import torch
from torch import nn

import tenon.torch
from support import aten_fallbacks, device, same

LAYERS = {
    "strided": lambda: nn.Conv2d(4, 6, 3, 2, 1),
    "depthwise": lambda: nn.Conv2d(4, 8, (3, 2), 1, 2, 2, groups=4, bias=False),
    "transposed": lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2),
    "more output padding than stride": lambda: nn.ConvTranspose2d(4, 3, 2, 1, 1, 2, dilation=3),
}


@pytest.mark.parametrize("name", ["host:0", "minimal:0", "cuda:0"])
@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_layer_and_its_gradients_keep_the_memory_format(name, layer, layout) -> None:
    place = device(name)
    torch.manual_seed(1)
    theirs, x = LAYERS[layer](), torch.randn(2, 4, 9, 10).to(memory_format=layout)
    ours = copy.deepcopy(theirs).to(place)
    tenon.torch.reset_fallbacks()
    results = []
    for model, given in ((ours, x.to(place)), (theirs, x)):
        y = model(given.requires_grad_())
        results.append([y, *torch.autograd.grad(y, [given, *model.parameters()], y)])
    assert aten_fallbacks() == {}
    for result, expected in zip(*results, strict=True):
        same(result, expected, rtol=1e-4, atol=1e-4)
        assert result.dim() == 1 or result.is_contiguous(memory_format=layout)


def test_a_window_that_does_not_fit_gets_the_error_of_pytorch() -> None:
    host = device("host:0")
    with pytest.raises(RuntimeError, match="Kernel size can't be greater"):
        nn.Conv1d(1, 1, 3).to(host)(torch.zeros(1, 1, 2, device=host))
