"""torch.tenon beside torch.cuda: its public names, DLPack, DataParallel and the profiler."""

import copy
from typing import Any

import numpy as np
import pytest
import torch
from torch.profiler import ProfilerActivity, profile

import tenon.torch
from support import same
from tenon.torch._platform._absent import REASONS

PUBLIC = sorted({*torch.cuda.__all__, *torch.cuda.memory.__all__, *torch.cuda.random.__all__})


def arguments_of(name: str) -> tuple[Any, ...]:
    x = torch.ones(1, device="tenon")
    return {
        "can_device_access_peer": lambda: (0, 1),
        "device": lambda: (0,),
        "device_of": lambda: (x,),
        "graph": lambda: (torch.tenon.CUDAGraph(),),
        "make_graphed_callables": lambda: (torch.neg, (x,)),
        "manual_seed": lambda: (1,),
        "manual_seed_all": lambda: (1,),
        "set_device": lambda: (0,),
        "set_per_process_memory_fraction": lambda: (1.0,),
        "set_rng_state": lambda: (torch.tenon.get_rng_state(),),
        "set_rng_state_all": lambda: (torch.tenon.get_rng_state_all(),),
        "set_stream": lambda: (torch.tenon.default_stream(),),
        "stream": lambda: (torch.tenon.Stream(),),
        "StreamContext": lambda: (torch.tenon.Stream(),),
    }.get(name, tuple)()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", [name for name in PUBLIC if name not in REASONS])
def test_a_public_name_of_cuda_works_under_both_names(name: str) -> None:
    def used(module: Any) -> type:
        value = getattr(module, name)
        result = value(*arguments_of(name)) if callable(value) else value
        if hasattr(result, "__enter__"):
            with result:
                pass
        return type(result)

    with tenon.torch.redirect_cuda():
        redirected = used(torch.cuda)
    assert used(torch.tenon) is redirected


def test_the_other_public_names_are_refused_with_their_reason() -> None:
    with tenon.torch.redirect_cuda():
        for name in REASONS.keys() & PUBLIC:
            with pytest.raises(AttributeError, match=REASONS[name][:20]):
                getattr(torch.tenon, name)
            theirs = getattr(torch.cuda, name)
            if callable(theirs) and not name.endswith(("Error", "Storage")):
                with pytest.raises(NotImplementedError, match=f"{name} does not work on Tenon"):
                    theirs()


def test_a_share_of_memory_is_a_limit(sim: torch.device) -> None:
    total = torch.tenon.get_device_properties(sim).total_memory
    share = (torch.tenon.memory_allocated(sim) + (4 << 20)) / total
    torch.tenon.set_per_process_memory_fraction(share, sim)
    try:
        assert torch.tenon.get_per_process_memory_fraction(sim) == share
        torch.empty(1 << 18, device=sim)
        with pytest.raises(torch.OutOfMemoryError, match="memory_fraction"):
            torch.empty(1 << 21, device=sim)
    finally:
        torch.tenon.set_per_process_memory_fraction(1.0, sim)
    assert torch.empty(1 << 21, device=sim).numel() and "Allocated" in torch.tenon.memory_summary()


def test_dlpack_comes_back_to_the_same_memory(device: torch.device) -> None:
    x = torch.arange(6.0, device=device).view(2, 3).t()[1:]
    for shared in (torch.from_dlpack(x), torch.from_dlpack(torch.to_dlpack(x))):
        assert (shared.device, shared.data_ptr()) == (device, x.data_ptr())
        same(shared, x.cpu())
    assert torch.from_dlpack(x, copy=True).data_ptr() != x.data_ptr()
    assert np.from_dlpack(x, device="cpu").tolist() == x.tolist()
    with pytest.raises(BufferError, match="gradient"):
        x.clone().requires_grad_().__dlpack__()


def test_numpy_shares_the_hosts_memory_and_keeps_it_alive(host: torch.device) -> None:
    x = torch.zeros(3, device=host)
    array = np.from_dlpack(x)
    array[1] = 4
    assert x.tolist() == [0, 4, 0]
    del x
    torch.ones(3, device=host)
    assert array.tolist() == [0, 4, 0]


def test_a_consumer_of_dlpack_waits_for_the_current_stream(sim: torch.device) -> None:
    with torch.tenon.stream(torch.tenon.Stream(sim)), tenon.Stream("sim:0"):
        x = torch.full([1000], 3.0, device=sim) * 2
        theirs = tenon.from_dlpack(x)
        assert theirs.device.id == "sim:0" and theirs.tolist() == [6] * 1000
    with pytest.raises(BufferError):
        np.from_dlpack(x, device="cpu", copy=False)


@pytest.mark.parametrize("batch", [7, 2])
def test_data_parallel_gives_the_gradients_of_one_device(batch: int) -> None:
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))
    parallel = torch.nn.DataParallel(copy.deepcopy(model).to("tenon:1"), device_ids=[1, 2, 0])
    x = torch.randn(batch, 4)
    for each in (model, parallel):
        each(x).square().sum().backward()
    for ours, theirs in zip(parallel.parameters(), model.parameters(), strict=True):
        same(ours.grad, theirs.grad)
    with torch.no_grad(), torch.autocast("tenon"):
        assert parallel(x.to("tenon:1")).element_size() == 2


@pytest.mark.parametrize("activities", [None, [ProfilerActivity.PrivateUse1]])
def test_each_operator_has_its_device_time_and_memory(
    device: torch.device, activities: Any
) -> None:
    x = torch.ones(64, 64, device=device)
    with profile(activities=activities, profile_memory=True) as profiled:
        (x @ x).relu()
    averages = {each.key: each for each in profiled.key_averages()}
    for name in ("aten::mm", "aten::relu"):
        assert averages[name].self_device_time_total > 0
        assert averages[name].device_memory_usage == x.nbytes
    assert "Self TENON" in profiled.key_averages().table(sort_by="self_device_time_total")
