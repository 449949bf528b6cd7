"""What code written for CUDA does beyond scripts/cuda_only.py."""

import copy
import inspect
import io
import pickle
import sys
from collections.abc import Iterator
from typing import Any

import pytest
import torch
from torch import zeros
from torch.cuda import device_count

import tenon.torch
from support import run_python, same
from tenon.torch import _devices, _redirect

FIRST = "tenon:0"


@pytest.fixture
def redirected() -> Iterator[None]:
    with tenon.torch.redirect_cuda():
        yield


def test_redirection_can_be_undone() -> None:
    with tenon.torch.redirect_cuda():
        changed = [(owner, name) for owner, name, _ in _redirect._patches.originals]
    assert {torch, torch.cuda, torch.Tensor, torch.cuda.synchronize} < dict(changed).keys()

    def state() -> list[Any]:
        kernels = torch._C._dispatch_dump("aten::empty.memory_format")
        return [kernels, *(getattr(owner, name, None) for owner, name in changed)]

    before = state()
    with tenon.torch.redirect_cuda():
        with tenon.torch.redirect_cuda():
            assert torch.ones(1).cuda(2).device == torch.device("tenon:2")
        assert torch.ones(1, device="cuda:1").device == torch.device("tenon:1")
        assert state() != before
    tenon.torch.restore_cuda()
    assert state() == before and not torch.ones(1, device=FIRST).is_cuda


NAMES = ["cuda:1", torch.device("cuda:1"), 1, "tenon:1"]


@pytest.mark.parametrize("name", NAMES)
def test_whatever_makes_a_tensor_takes_any_name_of_a_device(redirected: None, name: Any) -> None:
    cpu, ours = torch.ones(2), torch.ones(2, device="tenon:1")
    with torch.device(name):
        by_default = torch.ones(2)
    made = [
        by_default, zeros(2, device=name), torch.tensor([1], device=name), cpu.cuda(name),
        torch.as_tensor(cpu, device=name), torch.asarray([1], device=name), cpu.to(name),
        cpu.to(name, torch.half), torch.arange(2, device=name), torch.randperm(2, device=name),
        torch.rand_like(cpu, device=name), cpu.new_full([1], 2, device=name),
        ours.new_zeros(1, device=name), torch.zeros_like(ours, device=name),
        torch.tril_indices(2, 2, device=name), torch.fft.fftfreq(2, device=name),
        torch.signal.windows.hann(4, device=name), torch.nn.Linear(1, 1, device=name).weight,
        torch.nn.Linear(1, 1, device="meta").to_empty(device=name).bias,
        torch.ops.aten.empty([1], device=torch.device(name)), torch.UntypedStorage(1, device=name),
        torch.Generator(name), torch.Stream(name),
        torch.Stream(name).record_event(torch.Event(name)),
    ]  # fmt: skip
    assert [str(each.device) for each in made] == ["tenon:1"] * len(made)
    assert ours.to(name) is ours.cuda(name) is torch.as_tensor(ours, device=name) is ours


def test_whatever_takes_a_device_takes_any_name_of_it(redirected: None) -> None:
    taking = [
        function
        for function in map(torch.cuda.__dict__.get, torch.tenon.__all__)
        if inspect.isfunction(function)
        and [*inspect.signature(function).parameters][:1] == ["device"]
    ]
    assert len(taking) > 20
    for name in (*NAMES, torch.cuda.device(1), torch.cuda.device_of(torch.ones(1).cuda(1))):
        for function in taking:
            function(name, *([0] if function is torch.cuda.can_device_access_peer else []))
        assert torch.cuda.current_device() == 1
        torch.cuda.set_device(0)
        assert torch.cuda.get_device_properties(name).id == "sim:0"
        assert torch.cuda.Stream(name).device.index == torch.cuda._get_device_index(name) == 1
    assert torch.accelerator.current_stream("cuda:1") == torch.cuda.current_stream(1)


def test_a_name_that_was_imported_earlier_is_redirected(redirected: None) -> None:
    assert device_count() == torch.tenon.device_count()


def test_eager_calls_meet_no_python_on_their_way(redirected: None) -> None:
    x, called = torch.ones(2).cuda(), []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code))
    try:
        (torch.ones(2, device="cuda") + x).to("cuda").to(torch.half).new_empty(1)
    finally:
        sys.setprofile(None)
    assert called == []


def autocast_dtypes(x: torch.Tensor) -> list[torch.dtype]:
    with torch.autocast("cpu"):
        seen = [(x.cpu() @ x.cpu()).dtype]
    with torch.autocast("cuda"):
        seen.append((x @ x).dtype)
    with torch.autocast("cuda", torch.bfloat16), torch.autocast("cuda", enabled=False):
        seen.append((x @ x).dtype)
        with torch.autocast("cuda"):
            seen += [(x @ x).dtype, torch.get_autocast_dtype("cuda")]
    return seen


def test_autocast_keeps_its_dtype_through_a_disabled_region(redirected: None) -> None:
    expected = [torch.bfloat16, torch.float16, torch.float32, torch.bfloat16, torch.bfloat16]
    assert autocast_dtypes(torch.ones(2, 2).cuda()) == expected


def with_a_device(x: torch.Tensor) -> Any:
    with torch.cuda.device(1):
        return x + torch.ones(1, device="cuda").to(x.device) + torch.cuda.current_device()


def with_a_stream(x: torch.Tensor) -> Any:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y = x + 1
    torch.cuda.current_stream().wait_stream(side)
    return y


TRACED = {
    "is_cuda": lambda x: x + 1 if x.is_cuda and not x.cpu().is_cuda else x - 1,
    "type": lambda x: (x + 1, x.type(), x.type("torch.cuda.HalfTensor")),
    "is_available": lambda x: x + 1 if torch.cuda.is_available() else x,
    "factories": lambda x: x + torch.ones(2, device="cuda") + torch.tensor([1.0], device="cuda:0"),
    "moves": lambda x: x.cpu().cuda() + x.to("cuda") + x.cpu().cuda(0),
    "autocast": lambda x: (x + 1, autocast_dtypes(x), torch.is_autocast_enabled()),
    "device": with_a_device,
    "stream": with_a_stream,
}


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize("name", TRACED)
def test_a_compiled_function_gives_what_it_does_eagerly(
    redirected: None, name: str, backend: str
) -> None:
    x = torch.ones(2, 2).cuda()
    whole = name not in ("device", "stream")
    compiled = torch.compile(TRACED[name], backend=backend, fullgraph=whole)
    assert repr(compiled(x)) == repr(TRACED[name](x))
    assert torch.cuda.current_stream() == torch.cuda.default_stream()


def test_compiled_code_follows_the_redirection_on_and_off() -> None:
    compiled, x = torch.compile(TRACED["is_cuda"], backend="eager"), torch.ones(1, device=FIRST)
    assert compiled(x).item() == 0
    with tenon.torch.redirect_cuda():
        assert compiled(x).item() == 2
    assert compiled(x).item() == 0


@pytest.mark.filterwarnings("ignore:The argument 'device'")
def test_pinned_memory_is_tenons(redirected: None) -> None:
    before = torch.cuda.host_memory_stats()["allocated_bytes.current"]
    pinned = [torch.ones(1 << 22).pin_memory("cuda"), torch.empty(1 << 22, pin_memory=True)]
    assert all(each.is_pinned("cuda") and each.is_pinned() for each in pinned)
    assert torch.cuda.host_memory_stats()["allocated_bytes.current"] >= max(before, 1 << 25)


@pytest.mark.filterwarnings("ignore:torch.set_default_tensor_type")
@pytest.mark.parametrize("by_name", [False, True])
def test_the_default_tensor_type_may_be_cudas(redirected: None, by_name: bool) -> None:
    torch.set_default_tensor_type("torch.cuda.DoubleTensor" if by_name else torch.cuda.DoubleTensor)
    try:
        made = [torch.ones(1), torch.Tensor([1]), torch.Tensor(2, 3), torch.nn.Linear(1, 1).bias]
    finally:
        torch.set_default_tensor_type(torch.FloatTensor)
    assert {each.type() for each in made} == {"torch.cuda.DoubleTensor"}
    assert torch.ones(1).type() == torch.Tensor([1]).type() == "torch.FloatTensor"


def test_an_event_can_be_subclassed(redirected: None) -> None:
    class Named(torch.cuda.Event):  # type: ignore[misc]
        def __init__(self, enable_timing: bool) -> None:
            self.name = "start"

        def since(self, start: torch.cuda.Event) -> float:
            self.synchronize()
            return start.elapsed_time(self)

    start, end, stream = torch.cuda.Event(True), Named(True), torch.cuda.current_stream()
    start.record()
    assert stream.record_event(end) is end and end.name == "start" and end.since(start) >= 0
    assert isinstance(end, torch.cuda.Event) and not isinstance(start, Named)


@pytest.mark.parametrize(
    ("visible", "expected"),
    [("1", ["sim:1"]), ("", []), ("1, 0", ["sim:1", "sim:0"]), ("0,7,1", ["sim:0"]), ("-1", [])],
)
def test_visible_devices_are_read_as_cuda_reads_them(
    monkeypatch: pytest.MonkeyPatch, visible: str, expected: list[str]
) -> None:
    monkeypatch.setattr(_devices, "_added", {tenon.device(f"sim:{i}"): False for i in (0, 1)})
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [each.id for each in _devices._visible_devices()] == expected


def test_a_fresh_process_chooses_its_devices_until_it_uses_one() -> None:
    run_python(
        """
        import os, pytest, torch, tenon.torch
        assert torch.get_device_module() is not None
        tenon.torch.register()
        assert torch.get_device_module() is torch.tenon and torch.tenon.device_count() == 2
        tenon.torch.redirect_cuda()
        assert torch.cuda.device_count() == 0 and not torch.cuda.is_available()
        torch.ones(1, requires_grad=True).sum().backward()
        with pytest.raises(RuntimeError, match="CUDA_VISIBLE_DEVICES"):
            torch.ones(1, device="cuda")
        os.environ["CUDA_VISIBLE_DEVICES"] = "1"
        assert torch.cuda.device_count() == torch.accelerator.device_count() == 1
        x = torch.ones(1, device="cuda")
        assert x.device.index == 0 and tenon.torch.device_id(x.device) == "sim:1"
        os.environ["CUDA_VISIBLE_DEVICES"] = "0,1"
        assert torch.cuda.device_count() == 1 and x.item() == 1
        """,
        TENON_DEVICE="sim:0",
        CUDA_VISIBLE_DEVICES="",
    )


def doubled(x: torch.Tensor) -> torch.Tensor:
    ours = x.cuda() + x.to("cuda") * torch.zeros([1], device="cuda")
    return ours * 2 if ours.is_cuda and not x.is_cuda else ours


if hasattr(torch.jit, "script"):  # Later releases have no TorchScript.

    @pytest.mark.filterwarnings("ignore:.*torch.jit")
    def test_a_library_can_still_use_torchscript_under_redirection() -> None:
        with tenon.torch.redirect_cuda():
            same(torch.jit.script(doubled)(torch.ones(1)), torch.full([1], 2.0))


def test_custom_fwd_casts_its_inputs(redirected: None) -> None:
    class Square(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)  # type: ignore[untyped-decorator]
        def forward(context: Any, x: torch.Tensor) -> torch.Tensor:
            return x @ x

    with torch.autocast("cuda"):
        assert Square.apply(torch.full((1, 1), 300.0).cuda().half()).item() == 90_000


@pytest.mark.parametrize("device_type", [(), ("cuda",)])
def test_autocast_can_be_set_without_a_block(redirected: None, device_type: tuple[str]) -> None:
    x = torch.ones(2, 2).cuda()
    with torch.autocast("cuda", torch.bfloat16, enabled=False):  # It restores the state.
        torch.set_autocast_enabled(*device_type, True)
        torch.set_autocast_dtype("cuda", torch.float16)
        assert (x @ x).dtype == torch.float16


def test_a_lazy_module_can_be_moved(redirected: None) -> None:
    for model in (torch.nn.LazyLinear(2).cuda(), torch.nn.LazyLinear(2).to("cuda")):
        assert model(torch.ones(3).cuda()).shape == (2,)


def test_a_tensor_subclass_recognizes_redirected_functions(redirected: None) -> None:
    handled = {torch.zeros_like: "zeros_like", torch._C.TensorBase.to: "to"}

    class Special(torch.Tensor):  # type: ignore[misc]
        @classmethod
        def __torch_function__(cls, function: Any, *rest: Any, **named: Any) -> str:
            return handled[function]

    x = torch.ones(1).as_subclass(Special)
    assert (torch.zeros_like(x), x.to("cuda")) == ("zeros_like", "to")


def test_what_is_redirected_can_be_pickled(redirected: None) -> None:
    named = filter(callable, map(torch.cuda.__dict__.get, torch.tenon.__all__))
    for function in (torch.ones, torch.Tensor.to, torch.Tensor.cuda, torch.Event, *named):
        assert pickle.loads(pickle.dumps(function)) is copy.deepcopy(function) is function
    assert pickle.loads(pickle.dumps(torch.Generator().manual_seed(5))).initial_seed() == 5


def test_the_old_tensor_types_make_convert_and_match(redirected: None) -> None:
    x = torch.cuda.LongTensor([1, 2])
    assert (str(x.device), x.tolist(), x.type()) == (FIRST, [1, 2], "torch.cuda.LongTensor")
    assert isinstance(x, torch.cuda.LongTensor) and not isinstance(x, torch.cuda.FloatTensor)
    for kind in (torch.cuda.HalfTensor, "torch.cuda.HalfTensor"):
        converted = torch.ones(1).type(kind)
        assert (str(converted.device), converted.dtype) == (FIRST, torch.float16)
    assert x.type(torch.FloatTensor).type() == "torch.FloatTensor"


def test_a_stream_can_be_subclassed(redirected: None) -> None:
    class Named(torch.cuda.streams.Stream):  # type: ignore[misc]
        pass

    assert type(Named("cuda:1")) is Named and Named("cuda:1").device.index == 1
    assert isinstance(Named(), torch.cuda.Stream) and not isinstance(torch.cuda.Stream(), Named)


@pytest.mark.parametrize(
    "map_location", ["cuda:1", {"cuda:0": "cuda:1"}, lambda storage, _: storage.cuda(1)]
)
def test_each_form_of_map_location_is_followed(redirected: None, map_location: Any) -> None:
    file = io.BytesIO()
    torch.save(torch.ones(2).cuda(), file)
    file.seek(0)
    loaded = torch.load(file, map_location=map_location)
    assert (str(loaded.device), loaded.tolist()) == ("tenon:1", [1, 1])
