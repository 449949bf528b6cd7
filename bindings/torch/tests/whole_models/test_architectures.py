"""The architectures: all on the host, and a seeded slice where kernels must be compiled."""

import pytest
import torch

import architecture_checks
import architectures


@pytest.mark.parametrize(
    "arguments",
    ["host:0", "opencl:0 --seed 2 --slice 40", "opencl:0 --seed 2 --slice 2 --compiled"],
)
def test_models_train_on_the_device_as_on_the_cpu(arguments):
    assert architectures.main(arguments.split()) == 0


class Planted(torch.nn.Linear):
    def __init__(self, function):
        super().__init__(4, 4)
        self.function = function

    def forward(self, x):
        return self.function(super().forward(x))


@pytest.mark.parametrize(
    ("function", "kind", "detail"),
    [
        (torch.sin, "native", ""),
        (lambda x: x + torch.fft.fft(x.detach()).real, "fallback", "aten::_fft_r2c"),
        (lambda x: x + 0.01 * x.is_cpu, "failed", "the loss"),
        (lambda x: x + 0.01 * x.is_cpu * (x - x.detach()), "failed", "the gradient of bias"),
        (lambda x: x if x.is_cpu else x.view(3), "failed", "RuntimeError"),
    ],
)
def test_a_verdict_says_what_fell_back_or_differs(function, kind, detail, host):
    verdict = architecture_checks.check(lambda: (Planted(function), {"x": torch.randn(2, 4)}), host)
    assert verdict[0] == kind and detail in verdict[1]
