"""Pointwise operators and reductions stay on the device, with the CPU's results at the edges."""

import math
from collections.abc import Callable

import pytest
import torch
from torch import Tensor

import tenon.torch
from support import same

FLOATS = torch.tensor([-math.inf, -7.5, -1, -0.0, 0, 0.25, 1, 2.5, 1234.567, math.inf, math.nan])
INTEGERS = torch.tensor([-(2**62), -7, -1, 1, 2, 7, 63, 64, 2**53 + 1])

OF_FLOATS: dict[str, Callable[[Tensor], Tensor]] = {
    "angle": torch.angle,
    "signbit": lambda x: x[:-1].signbit(),
    "fmax": lambda x: x.fmax(x[:, None]),
    "fmin": lambda x: x.fmin(x[:, None]),
    "round": lambda x: torch.stack([x.round(decimals=n) for n in (-2, 0, 1)]),
    "truncated quotient": lambda x: x.div(x[:, None], rounding_mode="trunc"),
    "cummax": lambda x: torch.stack(torch.cat([x[:5], x, x]).cummax(0)),
    "cummin": lambda x: torch.stack(torch.cat([x.flip(0)[1:], x]).cummin(0)),
}

OF_INTEGERS: dict[str, Callable[[Tensor], Tensor]] = {
    "truncated quotient": lambda x: x.div(x[:, None], rounding_mode="trunc"),
    "fmod": lambda x: x.fmod(x[:, None]),
    "shifts": lambda x: torch.stack([x << x[:, None], x >> x[:, None]]),
    "shifts in place": lambda x: x.clone().__ilshift__(1).__irshift__(x),
    "bytes by a negative alpha": lambda x: x.byte().add(x.byte(), alpha=-3),
    "bools by an alpha": lambda x: torch.stack([(x > 1).add(x < 0, alpha=n) for n in (0, 2)]),
    "sum of bools": lambda x: x.view(3, 3).clamp_min(0).sum(1, dtype=torch.bool),
    "running sum in place": lambda x: x.byte().cumsum_(0),
    "addcmul by a float": lambda x: x.addcmul(x % 5, x % 3, value=2.5),
    "addcmul of a float": lambda x: (x % 9).addcmul(x % 5, (x % 3).float(), value=2.5),
    "threshold at a float": lambda x: torch.nn.functional.threshold(x, -1.5, 7.5),
    "prod": lambda x: x[1:].prod(),
    "any of bytes": lambda x: x.byte().view(3, 3).any(0),
    "all of nothing": lambda x: x.new_zeros(2, 0).all(1),
}


@pytest.mark.parametrize(
    ("x", "work"),
    [pytest.param(FLOATS, work, id=f"floats-{name}") for name, work in OF_FLOATS.items()]
    + [pytest.param(INTEGERS, work, id=f"integers-{name}") for name, work in OF_INTEGERS.items()],
)
def test_the_result_is_exactly_that_of_the_cpu(
    x: Tensor, work: Callable[[Tensor], Tensor], host: torch.device
) -> None:
    same(work(x.to(host)), work(x), rtol=0, atol=0)
    assert tenon.torch.fallbacks() == {}


@pytest.mark.parametrize("work", [torch.nn.functional.hardswish, torch.frac, lambda x: x.hypot(x)])
def test_an_operator_on_floats_refuses_integers(
    work: Callable[[Tensor], Tensor], host: torch.device
) -> None:
    with pytest.raises(RuntimeError, match="not implemented for 'Long'"):
        work(INTEGERS.to(host))


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (lambda x: x.heaviside(x.double()), "different dtypes"),
        (lambda x: torch.nn.functional.unfold(x.expand(1, 5, -1), 2, padding=-1), "non-negative"),
        (lambda x: torch.nn.functional.binary_cross_entropy(x, x.double()), "Found dtype"),
        (lambda x: torch.add(x[1:], 1, out=x[:-1]), "single memory location"),
        (lambda x: torch.nn.functional.avg_pool3d(x.view(1, 1, 1, -1), 2, padding=1), "smaller"),
        (lambda x: torch.nn.functional.smooth_l1_loss(x, x, beta=-1), "negative values for beta"),
        (lambda x: torch.embedding_bag(x[None], x[4:5].long(), x[4:5]), "scalar types"),
        (lambda x: torch.nn.functional.threshold(x > 0, 0, 0), "Bool"),
    ],
)
def test_a_wrong_call_that_a_decomposition_would_take_gets_the_cpus_error(
    work: Callable[[Tensor], Tensor], cause: str, host: torch.device
) -> None:
    with pytest.raises(RuntimeError, match=cause):
        work(FLOATS.to(host))


def test_what_only_cuda_takes_works(host: torch.device) -> None:
    flags = torch.eye(2, dtype=torch.bool, device=host)
    assert flags.abs().equal(flags) and flags.trace().item() == 2
    halves = torch.full((2, 2), 256, dtype=torch.float16, device=host)
    total = torch.addmm(flags.float(), halves, halves, torch.float32, beta=2)
    same(total, 2 * torch.eye(2) + 2**17)
    assert tenon.torch.fallbacks() == {}


@pytest.mark.filterwarnings("ignore:torch.range is deprecated")
@pytest.mark.parametrize("bounds", [(0, 3), (2, 2), (5, -2, -3), (0.5, 2.0, 0.5), (0.0, 1.1, 0.25)])
def test_range_includes_its_end(host: torch.device, bounds: tuple[float, ...]) -> None:
    for dtype in (None, torch.int32) if isinstance(bounds[0], int) else (None,):
        same(torch.range(*bounds, dtype=dtype, device=host), torch.range(*bounds, dtype=dtype))
    assert tenon.torch.fallbacks() == {}
