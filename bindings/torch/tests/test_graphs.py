"""Graph capture: its memory, its random numbers and what it refuses."""

import gc
from collections.abc import Callable, Iterator
from typing import Any

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from support import same

MIB = 1 << 20


@pytest.fixture
def current(device: torch.device) -> Iterator[torch.device]:
    with torch.tenon.device(device):
        yield device


@pytest.fixture
def on_sim(sim: torch.device) -> Iterator[torch.device]:
    with torch.tenon.device(sim):
        yield sim


def captured(work: Callable[[], Any], **options: Any) -> tuple[Any, Any]:
    graph = torch.tenon.CUDAGraph()
    with torch.tenon.graph(graph, **options):
        assert torch.tenon.is_current_stream_capturing()
        result = work()
    assert not torch.tenon.is_current_stream_capturing()
    return graph, result


def test_a_replay_reads_its_inputs_anew_and_a_capture_runs_nothing(current: torch.device) -> None:
    x, count = torch.zeros(5, device=current), torch.zeros(1, device=current)
    graph, y = captured(lambda: (x + count.add_(1)) * 2)
    assert count.item() == 0
    for turn in (1, 2):
        x.fill_(10 * turn)
        graph.replay()
        same(y, torch.full([5], 22.0 * turn))


def test_what_a_graph_has_freed_never_serves_eager_work(current: torch.device) -> None:
    side = torch.tenon.Stream()
    inputs = [torch.ones(1000, device=current)]
    graph, y = captured(lambda: (inputs.pop() + 1) * 3 + 1, stream=side)
    with torch.tenon.stream(side):
        others = [torch.zeros(1000, device=current) for _ in range(4)]
        others += [torch.zeros(1000, device=current) for _ in range(4)]
    torch.tenon.synchronize()
    graph.replay()
    same(y, torch.full([1000], 7.0))
    assert not any(each.any() for each in others)


def shrinking(x: torch.Tensor) -> torch.Tensor:
    """No two of its temporaries have the same size."""
    for _ in range(8):
        x = x[:-1024] + 1
    return x[:4].clone()


def test_graphs_reuse_memory_within_a_capture_and_a_pool_and_give_it_back(
    on_sim: torch.device,
) -> None:
    def held() -> int:
        gc.collect()
        torch.tenon.synchronize()
        torch.tenon.empty_cache()
        return torch.tenon.memory_reserved()

    x = torch.zeros(MIB, device=on_sim)
    before, allocated = held(), torch.tenon.memory_allocated()
    first, y = captured(lambda: shrinking(x))
    with_one = held()
    assert 8 * MIB <= with_one - before <= 12 * MIB
    assert torch.tenon.memory_allocated() - allocated < MIB
    second, z = captured(lambda y=y: shrinking(x[MIB // 4 :]) + y, pool=first.pool())
    assert held() - with_one < MIB and second.pool() == first.pool()
    first.replay()
    del first
    second.replay()
    del second
    assert held() - before <= 2 * MIB
    assert (y.tolist(), z.tolist()) == ([8] * 4, [16] * 4)
    del y, z
    assert held() == before


def test_a_replay_draws_what_eager_calls_would(current: torch.device) -> None:
    own, ones = torch.Generator(current), torch.ones(1, 1, 16, 8, device=current)

    def draw() -> torch.Tensor:
        return torch.cat([
            torch.rand(5, device=current), torch.randn(3, device=current, generator=own),
            functional.dropout(ones, 0.5).flatten(), torch.randint(99, [4], device=current).float(),
            functional.scaled_dot_product_attention(ones, ones, ones, dropout_p=0.5).flatten(),
        ])  # fmt: skip

    def three_times(step: Callable[[], torch.Tensor]) -> list[list[float]]:
        return [step().tolist() + torch.rand(1, device=current).tolist() for _ in range(3)]

    torch.manual_seed(1), own.manual_seed(2)
    expected = three_times(draw)
    torch.manual_seed(1), own.manual_seed(2)
    graph, drawn = captured(draw)
    assert three_times(lambda: graph.replay() or drawn) == expected and expected[0] != expected[1]
    torch.manual_seed(1), own.manual_seed(2)
    assert three_times(lambda: graph.replay() or drawn) == expected


def test_a_graph_may_draw_many_times(host: torch.device) -> None:
    def draw() -> torch.Tensor:
        return torch.cat([torch.rand(1, device=host) for _ in range(300)])

    graph, drawn = captured(draw)
    graph.replay()
    torch.manual_seed(0)
    same(drawn, draw().cpu())


def test_a_graph_follows_a_shared_generator_state(host: torch.device) -> None:
    default = torch.tenon.default_generators[0]
    usual, other = default.graphsafe_get_state(), default.clone_state().manual_seed(5)

    def draw() -> torch.Tensor:
        default.graphsafe_set_state(other)
        drawn = torch.rand(4, device=host)
        default.graphsafe_set_state(usual)
        return drawn

    graph, drawn = captured(draw)
    graph.replay()
    same(drawn, torch.rand(4, device=host, generator=other.manual_seed(5)).cpu())
    assert default.get_offset() == 0


def test_a_checkpoint_in_a_graph_draws_again_what_it_drew(host: torch.device) -> None:
    x = torch.ones(64, device=host, requires_grad=True)

    def step() -> tuple[torch.Tensor, torch.Tensor]:
        y = checkpoint(functional.dropout, x, 0.5, use_reentrant=False)
        return y.detach(), torch.autograd.grad(y.sum(), x)[0]

    graph, (y, gradient) = captured(step)
    seen = set()
    for _ in range(2):
        graph.replay()
        same(gradient, y.cpu())
        seen.add(tuple(y.tolist()))
    assert len(seen) == 2


def test_other_streams_join_a_capture_and_pinned_copies_are_replayed(current: torch.device) -> None:
    given, side = torch.zeros(4).pin_memory(), torch.tenon.Stream()

    def work() -> torch.Tensor:
        x = given.to(current, non_blocking=True)
        side.wait_stream(torch.tenon.current_stream())
        with torch.tenon.stream(side):
            y = x * 2 + torch.rand(4, device=current).floor()
        torch.tenon.current_stream().wait_stream(side)
        return (y + x).to("cpu", non_blocking=True)

    graph, result = captured(work)
    for value in (1, 2):
        given.fill_(value)
        graph.replay()
        torch.tenon.synchronize()
        assert result.tolist() == [3 * value] * 4


REFUSED: dict[str, tuple[Callable[[torch.Tensor], Any], str]] = {
    "item": (lambda x: x[0].item(), "Waiting for values"),
    "print": (str, "Waiting for values"),
    "nonzero": (torch.nonzero, "Waiting for values"),
    "upload": (lambda x: x.copy_(torch.ones(4)), "pin_memory"),
    "another device": (lambda x: x.to("tenon:0"), "between devices"),
    "from another": (lambda x: x.copy_(torch.ones(4, device="tenon:0")), "between devices"),
    "device": (lambda x: torch.tenon.synchronize(), "Waiting for the device"),
    "stream": (lambda x: torch.tenon.current_stream().synchronize(), "synchronize"),
    "event": (lambda x: torch.tenon.current_stream().record_event().query(), "query"),
    "fallback": (lambda x: torch.linalg.det(x.view(2, 2)), "linalg.* on the CPU"),
    "seed": (lambda x: (torch.manual_seed(1), torch.rand_like(x)), "seeded"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_a_replay_could_not_repeat_is_refused(on_sim: torch.device, name: str) -> None:
    call, cause = REFUSED[name]
    x, graph = torch.zeros(4, device=on_sim), torch.tenon.CUDAGraph()
    with pytest.raises(RuntimeError, match=cause) as caught, torch.tenon.graph(graph):
        call(x + 1)
    assert "capture" in str(caught.value)
    assert torch.tenon.current_stream() == torch.tenon.default_stream()
    with pytest.raises(RuntimeError, match="no capture has ended"):
        graph.replay()
    # It leaves nothing behind in a capture that goes on.
    with torch.tenon.graph(graph):
        with pytest.raises(RuntimeError, match=cause):
            call(x)
        x.add_(1)
    graph.replay()
    same(x, torch.ones(4))


def test_an_optimizer_that_counts_on_the_cpu_is_refused(host: torch.device) -> None:
    weight = torch.ones(2, device=host, requires_grad=True)
    weight.grad = torch.ones(2, device=host)
    with pytest.raises(RuntimeError, match="capturable"):
        captured(torch.optim.Adam([weight]).step)


def test_a_check_of_values_in_a_graph_is_reported_by_the_next_wait(on_sim: torch.device) -> None:
    x = torch.full([3], 0.5, device=on_sim)
    graph, loss = captured(lambda: functional.binary_cross_entropy(x, x))
    graph.replay()
    assert loss.item() == pytest.approx(0.693147)
    x.fill_(2)
    with pytest.raises(RuntimeError, match="index"):
        graph.replay()
        torch.tenon.synchronize()


def test_a_graph_is_used_in_order(host: torch.device) -> None:
    graph, _ = captured(lambda: torch.ones(1, device=host))
    with pytest.raises(RuntimeError, match="already"):
        graph.capture_begin()
    with pytest.raises(RuntimeError, match="not being"):
        graph.capture_end()
    graph.reset()
    with pytest.raises(TypeError, match="pool"):
        graph.capture_begin(pool=1)
    graph.capture_begin()
    del graph
    assert not torch.tenon.is_current_stream_capturing()


def test_graphed_callables_need_no_redirection(host: torch.device) -> None:
    layer, x = torch.nn.Linear(4, 2).to(host), torch.randn(3, 4, device=host)
    (expected,) = torch.autograd.grad(layer(x).square().sum(), layer.weight)
    torch.tenon.make_graphed_callables(layer, (torch.zeros_like(x),))(x).square().sum().backward()
    same(layer.weight.grad, expected.cpu())


if hasattr(torch.accelerator, "Graph"):  # From PyTorch 2.12.

    def test_the_accelerators_graph_is_tenons(on_sim: torch.device) -> None:
        x, graph = torch.zeros(2, device=on_sim), torch.accelerator.Graph()
        with torch.Stream(on_sim) as stream, graph:
            assert stream.is_capturing()
            y = x + torch.rand_like(x)
        x.fill_(5)
        graph.replay()
        assert y.floor().tolist() == [5, 5]
