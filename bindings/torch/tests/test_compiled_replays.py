"""torch.compile(mode="reduce-overhead")."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import support
from compiling import compiled


@pytest.fixture(params=["host:0", "opencl:0", "cuda:0"])
def device(request):
    return support.device(request.param)


@pytest.fixture
def replays(monkeypatch):
    """The graph of each replay so far."""
    seen, replay = [], torch.tenon.CUDAGraph.replay
    monkeypatch.setattr(
        torch.tenon.CUDAGraph, "replay", lambda self: (seen.append(self), replay(self))
    )
    return seen


def replaying(function):
    return compiled(function, mode="reduce-overhead")


@pytest.mark.parametrize("size", [8, 300_000])
def test_no_replay_overwrites_a_result_that_is_held(device, replays, size):
    function = replaying(lambda x, y: (x * 2 + y, x[1:]))
    inputs = [torch.full((size,), float(at), device=device) for at in range(12)]
    kept = [function(x, x[:1].expand(size)) for x in inputs]
    assert [(y[-1].item(), rest[0].item()) for y, rest in kept] == [
        (3 * at, at) for at in range(12)
    ]
    del kept[:], replays[:]
    for x in inputs:
        assert function(x, x[:1].expand(size))[0][0] == 3 * x[0]
    assert len(replays) == 12 and len(set(replays)) == 1


def test_random_numbers_are_fresh_and_those_of_plain_launches(device, replays):
    x, draws = torch.ones(256, device=device), []
    for compile in (replaying, compiled):
        function = compile(lambda x: F.dropout(x) + torch.rand_like(x))
        torch.manual_seed(3)
        draws.append(torch.stack([function(x) for _ in range(6)]))
    assert torch.equal(*draws) and len(draws[0].cpu().unique(dim=0)) == 6 and len(replays) == 5


def test_an_input_that_is_edited_is_edited_once_at_each_call(device, replays):
    function = replaying(lambda cache, at: cache.index_copy_(0, at, cache[at] + 1).sum())
    caches = [torch.zeros(5, device=device) for _ in range(2)]
    for step in range(10):
        for cache in caches:
            assert function(cache, torch.tensor([step % 5], device=device)) == step + 1
    assert [cache.tolist() for cache in caches] == [[2] * 5] * 2 and len(replays) >= 12


def test_recordings_do_not_pile_up_the_inputs_that_they_have_edited(device):
    function, held = replaying(lambda cache: cache.add_(1).sum()), []
    for _ in range(10):
        cache = torch.zeros(1 << 20, device=device)
        assert [function(cache).item() / len(cache) for _ in range(3)] == [1, 2, 3]
        held.append(torch.tenon.memory_allocated(device))
    assert held[-1] <= held[1]


@pytest.mark.parametrize("passes", [1, 2])
def test_training_replays_both_ways(device, replays, passes):
    def train(model, device):
        optimizer, losses = torch.optim.SGD(model.parameters(), 0.1), []
        for batch in batches:
            loss = sum(model(part.to(device)).square().mean() for part in batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.detach())
        return torch.stack(losses), model.state_dict().popitem()[1]

    model = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8), nn.BatchNorm1d(8))
    batches = torch.randn(12, passes, 6, 8)
    ours = train(replaying(copy.deepcopy(model).to(device)), device)
    for result, expected in zip(ours, train(model, "cpu"), strict=True):
        support.same(result, expected)
    assert len(set(replays[-4 * passes :])) == 2 * passes and len(replays) >= 12 * passes


def test_what_cannot_be_captured_runs_launch_by_launch(host, replays):
    x = torch.eye(3, device=host)
    for function in (
        lambda x, k: torch.linalg.det(x + 1) * k.to(host),
        lambda x, k: (x.sum() + 1) * k,
    ):
        function = replaying(function)
        assert [function(x, torch.tensor(float(k))).item() for k in range(4)] == pytest.approx(
            [0, 4, 8, 12]
        )
    function = replaying(lambda x: torch.linalg.det(x + 1))
    assert [function(x).item() for _ in range(4)] == pytest.approx([4] * 4) and not replays


def test_a_compiled_function_may_be_part_of_the_callers_graph(device):
    torch.tenon.set_device(device)
    function, x = replaying(lambda x: x.exp().sum()), torch.zeros(4, device=device)
    function(x), function(x)
    graph = torch.tenon.CUDAGraph()
    with torch.tenon.graph(graph):
        y = function(x)
    x.fill_(1)
    graph.replay()
    assert y.item() == pytest.approx(4 * torch.e)
