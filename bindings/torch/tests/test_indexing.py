"""Reading and writing by index, in tensors of any layout and size."""

import random
from collections.abc import Callable

import pytest
import torch
from torch import Tensor

import support
from support import same


def strided(base: Tensor, seed: int) -> Tensor:
    """A view with gaps, and its axes in any order."""
    choose = random.Random(seed)
    view = base[tuple(slice(choose.randrange(2), None, choose.randint(1, 2)) for _ in base.shape)]
    return view.permute(choose.sample(range(base.dim()), base.dim()))


@pytest.mark.parametrize("name", ["host:0", "sim:0"])
def test_indexing_a_view_gives_the_cpus_values_and_layout_and_spares_the_gaps(name: str) -> None:
    device = support.device(name)
    for seed in range(60):
        choose = random.Random(seed)
        expected = torch.rand(4, 5, 6, 4)
        base = expected.to(device)
        ours, theirs = strided(base, seed), strided(expected, seed)
        axes = choose.sample(range(4), choose.randint(1, 3))
        key = tuple(torch.tensor([-1, 0]) if axis in axes else slice(None) for axis in range(4))
        same(ours[key], theirs[key])
        assert ours[key].stride() == theirs[key].stride()
        values = torch.rand(theirs[key].shape)
        ours[key], theirs[key] = values.to(device), values
        same(base, expected)
    assert support.aten_fallbacks() == {}


def at(x: Tensor, *indices: object) -> Tensor:
    return torch.tensor(indices).to(x.device)


def mask(x: Tensor, i: int) -> Tensor:
    return torch.zeros(600, dtype=torch.bool).index_fill_(0, torch.tensor(i), True).to(x.device)


FEW_ROWS: dict[str, Callable[[Tensor, int], Tensor | None]] = {
    "mask": lambda x, i: x[:, mask(x, i)],
    "mask put": lambda x, i: x.index_put_([mask(x, i)], x[:1] + 1),
    "index": lambda x, i: x[:, 1::3][at(x, 1, i), at(x, 2, -1)],
    "take": lambda x, i: x.take(at(x, -1, i * 600)),
    "index_put_": lambda x, i: x.T.index_put_([at(x, 1, i), at(x, 2)], x[0, :2] + 1),
    "index_put_ apart": lambda x, i: x.view(600, 2, 300).__setitem__(
        (at(x, 1, i), slice(None), at(x, 3, 4)), 2
    ),
    "accumulate": lambda x, i: x.T.index_put_([at(x, i, 1, i), at(x, 2)], x[5, :3].clone(), True),
    "index_add_": lambda x, i: x.index_add_(1, at(x, i, 1, i), x[:, :3].clone(), alpha=2),
    "index_fill_": lambda x, i: x.index_fill_(1, at(x, -1, i), 7),
    "scatter_": lambda x, i: x.scatter_(0, at(x, [1, i]), 7),
    "scatter_add_": lambda x, i: x.T.scatter_add_(1, at(x, [i, 1, i]), x[:1].clone()),
}


@pytest.mark.parametrize("name", FEW_ROWS)
def test_a_few_rows_of_a_large_tensor_need_no_copy_of_it(name: str, host: torch.device) -> None:
    expected = torch.rand(600, 600)
    x = expected.to(host)
    torch.tenon.reset_peak_memory_stats(host)
    before = torch.tenon.memory_allocated(host)
    with torch.profiler.profile(profile_memory=True) as on_cpu:
        result = FEW_ROWS[name](x, 3)
    assert torch.tenon.max_memory_allocated(host) - before < x.nbytes / 3
    assert max(event.cpu_memory_usage for event in on_cpu.events()) < x.nbytes / 3
    wanted = FEW_ROWS[name](expected, 3)
    same(x, expected)
    if wanted is not None:
        same(result, wanted)


@pytest.mark.parametrize("name", [name for name in FEW_ROWS if "mask" not in name])
@pytest.mark.parametrize("bad", [600, -601])
def test_a_bad_index_into_a_large_tensor_is_an_error(
    name: str, bad: int, host: torch.device
) -> None:
    with pytest.raises((IndexError, RuntimeError), match="index"):
        FEW_ROWS[name](torch.zeros(600, 600, device=host), bad)
        torch.tenon.synchronize(host)


@pytest.mark.parametrize(
    "work",
    [
        lambda x: x.flip(1, 2),
        lambda x: x.scatter(1, torch.zeros_like(x).long(), 1),
        lambda x: torch.nn.functional.mse_loss(x, x, reduction="none"),
        lambda x: torch.cat([x, x], 1),
    ],
)
@pytest.mark.parametrize("rank", [4, 5])
def test_a_result_is_channels_last_where_the_cpus_is(
    work: Callable[[Tensor], Tensor], rank: int, host: torch.device
) -> None:
    x = torch.rand([2] * rank).movedim(-1, 1)
    same(work(x.to(host)), work(x), check_stride=True)
