"""What code written for CUDA does beyond scripts/cuda_only.py."""

import copy
import io
import pickle
from collections.abc import Iterator
from typing import Any

import pytest
import torch

import tenon.torch
from tenon.torch import _redirect

FIRST = "tenon:0"


@pytest.fixture
def redirected() -> Iterator[None]:
    with tenon.torch.redirect_cuda():
        yield


def test_redirection_can_be_undone() -> None:
    owners = {owner for owner, _, _ in _redirect._patches()}
    assert {torch, torch.cuda, torch.Tensor, torch.autocast} < owners
    before = [dict(vars(owner)) for owner in owners]
    with tenon.torch.redirect_cuda():
        with tenon.torch.redirect_cuda():
            assert torch.ones(1).cuda(2).device == torch.device("tenon:2")
        assert torch.ones(1, device="cuda:1").device == torch.device("tenon:1")
    tenon.torch.restore_cuda()
    for owner, names in zip(owners, before, strict=True):
        assert [name for name, value in vars(owner).items() if value is not names.get(name)] == []


def doubled(x: torch.Tensor) -> torch.Tensor:
    return x * torch.full([1], 2.0)


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_library_can_still_use_torchscript_under_redirection() -> None:
    with tenon.torch.redirect_cuda():
        assert torch.jit.script(doubled)(torch.ones(1)).item() == 2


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
    for function in (torch.ones, torch.fft.fftfreq, torch.Tensor.to):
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


def test_the_profiler_asks_nothing_of_cuda(redirected: None) -> None:
    kinds = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA]) as profile:
        torch.ones(2).cuda().neg()
    assert profile.profiler.use_device == "tenon"
    assert "aten::neg" in {event.key for event in profile.key_averages()}
