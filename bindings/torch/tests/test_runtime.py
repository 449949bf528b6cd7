"""Devices, streams, events, memory, random numbers and the profiler."""

import threading
from collections.abc import Callable

import pytest
import torch

import support
import tenon.torch
from support import same


def test_tenon_is_the_accelerator() -> None:
    assert torch.accelerator.current_accelerator(check_available=True).type == "tenon"
    assert tenon.torch.device_type() == "tenon" and tenon.torch.platform() is torch.tenon
    assert torch.accelerator.device_count() == torch.tenon.device_count() >= 4
    assert tenon.torch.device("sim:1") == torch.device("tenon:2")
    assert tenon.torch.device_id("tenon:2") == "sim:1"
    assert torch.tenon.get_device_name(3) == "Minimal example"
    with pytest.raises(tenon.NotFoundError, match="nothing"):
        tenon.torch.device("nothing:0")


def test_the_current_device_is_per_thread() -> None:
    seen = []
    with torch.tenon.device(2):
        thread = threading.Thread(target=lambda: seen.append(torch.ones(1, device="tenon").device))
        thread.start()
        thread.join()
        seen.append(torch.ones(1, device="tenon").device)
    assert [each.index for each in seen] == [0, 2] and torch.tenon.current_device() == 0


def test_a_stream_waits_for_an_event_of_another(device: torch.device) -> None:
    first, second = torch.tenon.Stream(device), torch.Stream(device, priority=-1)
    with torch.tenon.stream(first):
        assert torch.accelerator.current_stream(device) == first
        x = torch.ones(1000).to(device)
        y = x + x
        done = first.record_event()
    assert torch.tenon.current_stream(device) == torch.tenon.default_stream(device)
    with second:
        second.wait_event(done)
        same(y * y, torch.full((1000,), 4.0))
    assert done.query() and second.query()


def test_events_time_work_even_where_the_device_has_no_clock(device: torch.device) -> None:
    start, end = (torch.tenon.Event(enable_timing=True, blocking=each) for each in (False, True))
    with torch.tenon.device(device):
        start.record()
        torch.ones(1000, device=device)
        end.record()
    end.synchronize()
    assert start.elapsed_time(end) > 0
    with pytest.raises(ValueError, match="enable_timing"):
        start.elapsed_time(torch.tenon.current_stream(device).record_event())
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_time(torch.tenon.Event(enable_timing=True))


def test_a_recorded_tensor_is_not_reused_while_its_stream_needs_it(sim: torch.device) -> None:
    side = torch.Stream(sim)
    x = torch.ones(1000).to(sim)
    side.wait_stream(torch.accelerator.current_stream(sim))
    with side:
        y = x + x
    x.record_stream(side)
    del x
    same(torch.zeros(1000, device=sim), torch.zeros(1000))
    side.synchronize()
    same(y, torch.full((1000,), 2.0))


def test_copies_with_pinned_memory_wait_only_when_asked_to(sim: torch.device) -> None:
    with torch.tenon.device(sim):
        pinned = torch.ones(1000).pin_memory()
        assert pinned.is_pinned() and pinned[5:].is_pinned() and not torch.ones(1).is_pinned()
        x = pinned.to(sim)
        pinned.zero_()
        pinned.copy_(x + x, non_blocking=True)
        assert pinned.sum() == 0  # The simulator runs nothing until it is waited for.
        torch.tenon.synchronize()
        assert pinned.sum() == 2000


def test_a_tensor_that_is_made_pinned_says_so_and_can_be_copied(sim: torch.device) -> None:
    pinned = torch.full((1000,), 3.0, pin_memory=True)
    assert pinned.is_pinned()
    pinned.copy_(pinned.to(sim, non_blocking=True) * 2, non_blocking=True)
    torch.tenon.synchronize(sim)
    assert pinned.sum() == 6000


@pytest.mark.parametrize("form", [torch.preserve_format, torch.contiguous_format])
def test_a_download_that_does_not_block_gets_tenons_pinned_memory(sim, form):
    x = torch.arange(24.0).view(2, 3, 4)
    torch.tenon.set_device(sim)
    for view in (lambda it: it, lambda it: it.mT, lambda it: it[:, ::2], lambda it: it[:0]):
        ours = view(x.to(sim)).to("cpu", torch.int32, non_blocking=True, memory_format=form)
        torch.tenon.synchronize()
        torch.testing.assert_close(ours, view(x).int(memory_format=form), check_stride=True)
        assert ours.is_pinned() or ours.numel() == 0


def test_a_data_loader_pins_its_batches() -> None:
    loader = torch.utils.data.DataLoader(
        torch.arange(8.0), batch_size=4, pin_memory=True, num_workers=1
    )
    assert [batch.is_pinned() for batch in loader] == [True, True]


def test_statistics_follow_allocations() -> None:
    torch.tenon.set_device(support.device("sim:1"))
    torch.tenon.synchronize()
    torch.tenon.empty_cache()
    torch.tenon.reset_peak_memory_stats()
    before, size = torch.tenon.memory_allocated(), 8 << 20
    x = torch.empty(size, dtype=torch.uint8, device="tenon")
    assert torch.accelerator.memory_allocated() == before + size
    del x
    assert torch.tenon.memory_allocated() == before
    assert torch.tenon.max_memory_allocated() == before + size
    reserved = torch.tenon.memory_reserved()
    assert torch.tenon.mem_get_info() == ((1 << 30) - reserved, 1 << 30)
    torch.accelerator.empty_cache()
    assert torch.tenon.memory_reserved() <= reserved - size


def test_running_out_of_memory_is_pytorchs_error_and_does_no_harm(sim: torch.device) -> None:
    with pytest.raises(torch.OutOfMemoryError, match="sim:0"):
        torch.empty(1 << 40, device=sim)
    same(torch.ones(2, device=sim), torch.ones(2))


def draw(device: torch.device, generator: torch.Generator | None = None) -> torch.Tensor:
    """Samples that the device makes, and some that the CPU makes."""
    x = torch.empty(5, 50, device=device)
    x[0].uniform_(generator=generator)
    x[1].normal_(generator=generator)
    x[2].bernoulli_(0.5, generator=generator)
    x[3].exponential_(generator=generator)
    x[4] = torch.randn(50, dtype=torch.complex64, device=device, generator=generator).real
    return x.cpu()


def test_a_seed_gives_the_same_numbers_on_every_device(
    device: torch.device, host: torch.device
) -> None:
    torch.manual_seed(2**64 - 1)
    expected = draw(host)
    torch.manual_seed(2**64 - 1)
    assert torch.equal(draw(device), expected)
    assert torch.equal(draw(device, torch.Generator(device).manual_seed(2**64 - 1)), expected)


def test_rng_state_rules_every_random_operator_and_leaves_the_cpus_alone(sim: torch.device) -> None:
    draw(sim)
    state, cpu_state = torch.tenon.get_rng_state(sim), torch.get_rng_state()
    first, second = draw(sim), draw(sim)
    assert (first != second).any(1).all()
    torch.tenon.set_rng_state(state, sim)
    assert torch.equal(draw(sim), first)
    assert torch.equal(torch.get_rng_state(), cpu_state)
    with pytest.raises(RuntimeError, match="16 bytes"):
        torch.tenon.set_rng_state(cpu_state)
    with pytest.raises(RuntimeError, match="generator"):
        draw(sim, torch.Generator())


def test_dropout_keeps_its_share_and_scales_it(host: torch.device) -> None:
    kept = torch.nn.functional.dropout(torch.ones(100_000, device=host), 0.2).cpu()
    assert kept.unique().tolist() == [0, 1.25] and kept.mean() == pytest.approx(1, abs=0.01)


def test_the_profiler_times_operators_on_the_device(sim: torch.device) -> None:
    x = torch.ones(1000, device=sim)
    with torch.tenon.device(sim), torch.autograd.profiler.profile(use_device="tenon") as profile:
        x.mul(x)
    (event,) = (each for each in profile.function_events if each.name == "aten::mul")
    assert event.device_time_total > 0


@pytest.mark.parametrize("non_blocking", [False, True])
def test_what_reads_pinned_memory_follows_the_copy_that_writes_it(
    non_blocking: bool, device: torch.device
) -> None:
    torch.tenon.set_device(device)
    x, values = torch.full((4, 4), 3.0).to(device), torch.full((4, 4), 3.0)
    work: Callable[[torch.Tensor, torch.device | str], torch.Tensor]
    for work in (
        lambda p, d: p.to(d, torch.float16, non_blocking=non_blocking),
        lambda p, d: p.to(d, torch.complex64, non_blocking=non_blocking),
        lambda p, d: p[:, ::2].to(d, non_blocking=non_blocking),
        lambda p, d: torch.empty(4, 4, device=d).copy_(p.T, non_blocking=non_blocking),
        lambda p, d: torch.empty(4, 4, device=d).copy_(p[0], non_blocking=non_blocking),
        lambda p, d: torch.ones(2, device=d) * p[0, 0],
    ):
        pinned = torch.zeros(4, 4).pin_memory()
        pinned.copy_(x, non_blocking=True)
        same(work(pinned, device), work(values, "cpu"))


def test_a_stream_can_be_recorded_on_memory_that_is_not_tenons(host: torch.device) -> None:
    memory = torch.ones(4)
    storage = torch._C._construct_storage_from_data_pointer(memory.data_ptr(), host, 16)
    x = torch.empty(0, device=host).set_(storage)
    x.record_stream(torch.Stream(host))
    assert x.data_ptr() == memory.data_ptr()


def test_the_cache_of_pinned_memory_can_be_emptied() -> None:
    device = support.device("sim:1")
    torch.tenon.set_device(device)
    torch.ones(8 << 20, dtype=torch.uint8).pin_memory()
    held = tenon.device("sim:1").memory_stats()["pinned_bytes"]
    # PyTorch 2.11 has no call for this cache alone.
    getattr(torch.accelerator, "empty_host_cache", torch.accelerator.empty_cache)()
    assert tenon.device("sim:1").memory_stats()["pinned_bytes"] <= held - (8 << 20)


def test_the_peak_of_reserved_memory_needs_no_query_to_see_it() -> None:
    torch.tenon.set_device(support.device("sim:1"))
    peaks = []
    for asks in (True, False):
        torch.tenon.empty_cache()
        torch.tenon.reset_peak_memory_stats()
        for size in (8 << 20, 24 << 20):
            torch.empty(size, dtype=torch.uint8, device="tenon")
            if asks:
                torch.tenon.memory_reserved()
        torch.tenon.empty_cache()
        peaks.append(torch.tenon.max_memory_reserved())
    assert peaks[0] == peaks[1] >= 24 << 20


def test_free_memory_is_the_drivers_figure() -> None:
    device = support.device("cuda:0")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    before = torch.tenon.mem_get_info(device)[0]
    theirs = torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    assert torch.tenon.mem_get_info(device)[0] <= before - theirs.nbytes // 2


def test_memory_that_is_reserved_for_growing_tensors_follows_what_is_live(
    host: torch.device,
) -> None:
    torch.tenon.empty_cache()
    torch.tenon.reset_peak_memory_stats(host)
    before = torch.tenon.memory_reserved(host)
    row = torch.ones(1, 16384, device=host)
    grown = row
    for _ in range(200):
        grown = torch.cat([grown, row])
    live = 2 * grown.nbytes
    del grown
    torch.tenon.empty_cache()
    assert live * 0.9 < torch.tenon.max_memory_reserved(host) <= before + 2 * live + (64 << 20)


def test_a_repeating_step_stops_calling_the_driver(host: torch.device) -> None:
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, device=host)
    optimizer = torch.optim.AdamW(layer.parameters())
    calls = []
    for _ in range(6):
        optimizer.zero_grad()
        layer(torch.ones(4, 2, 8, device=host)).sum().backward()
        optimizer.step()
        calls.append(torch.accelerator.memory_stats(host)["num_device_alloc"])
    assert calls[-1] == calls[2]
