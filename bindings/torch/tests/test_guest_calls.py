"""tenon.ops and fusions on the tensors of tenon.torch."""

import pytest
import torch

import support
import tenon
from tenon import ops

double_and_total = tenon.fuse(lambda x: (x + x, x.sum()))


def test_a_fusion_reads_views_and_gives_tensors_of_the_same_device(device: torch.device) -> None:
    x = torch.arange(12.0).view(3, 4)
    doubled, total = double_and_total(x.to(device)[:, 1:])
    assert doubled.device == total.device == device
    support.same(doubled, 2 * x[:, 1:])
    support.same(total, x[:, 1:].sum())


def test_a_call_runs_on_the_current_stream(sim: torch.device) -> None:
    x = torch.ones(4, device=sim)
    torch.accelerator.synchronize(sim)
    with torch.Stream(sim) as side:
        assert side.query()
        ops.add(x, x, out=x)
        assert not side.query()
        support.same(x, torch.full((4,), 2.0))


def test_the_cpu_and_the_host_device_stay_apart(host: torch.device) -> None:
    assert ops.neg(torch.ones(2)).device.type == "cpu"
    assert ops.neg(torch.ones(2, device=host)).device == host
    with pytest.raises(TypeError, match="the same library"):
        ops.add(torch.ones(2), torch.ones(2, device=host))
