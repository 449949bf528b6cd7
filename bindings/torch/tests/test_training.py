"""Autograd, autocast, and whole training runs."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

import support
import tenon.torch
from support import same
from tenon.torch import _autocast

VOCABULARY, WIDTH, LENGTH = 16, 32, 12


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(
            WIDTH, 4, 2 * WIDTH, dropout, "gelu", batch_first=True, norm_first=True
        )

    def forward(self, x: Tensor) -> Tensor:
        mask = nn.Transformer.generate_square_subsequent_mask(LENGTH, x.device)
        return self.layer(x, mask, is_causal=True)


class Transformer(nn.Module):  # type: ignore[misc]
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.blocks = nn.ModuleList(Block(dropout) for _ in range(2))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))

    def forward(self, tokens: Tensor, reentrant: bool | None = False) -> Tensor:
        """The loss. With `reentrant` None it keeps its activations."""
        x = self.embed(tokens[:, :-1])
        for block in self.blocks:
            x = block(x) if reentrant is None else checkpoint(block, x, use_reentrant=reentrant)
        return F.cross_entropy(self.head(x).flatten(0, 1), tokens[:, 1:].flatten())


def batch(step: int) -> Tensor:
    """Sequences that count upwards."""
    starts = torch.randint(VOCABULARY, (8, 1), generator=torch.Generator().manual_seed(step))
    return (starts + torch.arange(LENGTH + 1)) % VOCABULARY


def train(model: Transformer, device: torch.device) -> Tensor:
    model = copy.deepcopy(model).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    losses = []
    for step in range(50):
        with torch.autocast(device.type, torch.bfloat16):
            loss = model(batch(step).to(device))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


@pytest.mark.parametrize("name", ["host:0", "opencl:0", "cuda:0"])
def test_a_transformer_learns_as_it_does_on_the_cpu(name: str) -> None:
    model = Transformer(dropout=0.1)
    ours, theirs = train(model, support.device(name)), train(model, torch.device("cpu"))
    assert ours[-1] < ours[0] / 10
    # The two drop different elements, so it is the means of ten steps that agree.
    torch.testing.assert_close(
        ours.view(5, 10).mean(1), theirs.view(5, 10).mean(1), rtol=0.05, atol=0
    )
    assert tenon.torch.fallbacks() == {}


@pytest.mark.parametrize("reentrant", [False, True])
def test_recomputation_sees_the_same_autocast_and_random_numbers(reentrant: bool) -> None:
    device = support.device("sim:1")  # Not the current one.
    model = Transformer(dropout=0.5).to(device)
    gradients = []
    for mode in (None, reentrant):
        torch.manual_seed(1)
        model.zero_grad()
        with torch.autocast("tenon", torch.float16):
            loss = model(batch(0).to(device), mode)
        loss.backward()
        gradients.append([parameter.grad.cpu() for parameter in model.parameters()])
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.RMSNorm(4),
        lambda: nn.Sequential(nn.Conv1d(3, 4, 2), nn.GroupNorm(2, 4), nn.MaxPool1d(2)),
    ],
)
def test_layers_have_the_cpus_gradients(make: Callable[[], nn.Module], sim: torch.device) -> None:
    theirs, x = make(), torch.rand(2, 3, 4)
    ours = copy.deepcopy(theirs).to(sim)
    for model, given in ((theirs, x), (ours, x.to(sim))):
        results = torch.utils._pytree.tree_leaves(model(given))
        torch.autograd.backward([result.sin().sum() for result in results])
    for mine, expected in zip(ours.parameters(), theirs.parameters(), strict=True):
        same(mine.grad, expected.grad, rtol=1e-4, atol=1e-4)


def test_gradients_flow_across_devices_and_streams(sim: torch.device) -> None:
    x = torch.ones(3, requires_grad=True)
    with torch.Stream(sim):
        y = (x.to(sim) * x.to(sim)).to("tenon:2")
    (y * y).to("tenon:3").sum().backward()
    assert x.grad.tolist() == [4, 4, 4]


def test_autocast_follows_cudas_policies(host: torch.device) -> None:
    x = torch.ones(2, 2, device=host)
    with torch.autocast("tenon"):
        low = x @ x
        assert low.dtype == torch.bfloat16  # The device's default.
        assert (x.double() @ x.double()).dtype == torch.float64
        assert (x.cpu() @ x.cpu()).dtype == torch.float32
        for result in (
            low.exp(),
            low.sum(),
            low.softmax(0),
            F.layer_norm(low, [2]),
            low.addcmul(x, low),
        ):
            assert result.dtype == torch.float32
        for result in (low.relu(), low.sum(dtype=low.dtype), low.addcmul(low, low), low.var(0)):
            assert result.dtype == torch.bfloat16
        with torch.autocast("tenon", enabled=False):
            assert (x @ x).dtype == torch.float32
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            F.binary_cross_entropy(x, x)


def test_every_operator_that_cuda_autocasts_has_a_policy() -> None:
    on_cuda = set(torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCUDA"))
    without = on_cuda - set(_autocast.policies())
    assert [name for name in without if name.startswith("aten::") and "cudnn" not in name] == []


def test_tenons_own_autocast_does_not_reach_pytorch(host: torch.device) -> None:
    x = torch.ones(2, 2, device=host)
    with tenon.autocast(device="host:0"):
        assert (x @ x).dtype == torch.float32


def test_every_thread_has_the_same_default_for_autocast(host: torch.device) -> None:
    x = torch.full((2, 2), 300.0, device=host)

    def by_scope() -> torch.dtype:
        with torch.autocast("tenon"):
            return (x @ x).dtype

    def by_switch() -> torch.dtype:
        torch.set_autocast_enabled("tenon", True)
        return (x @ x).dtype

    def in_backward() -> torch.dtype:
        seen, leaf = [], x.detach().requires_grad_()
        leaf.register_hook(lambda _: seen.append(by_scope()))
        leaf.sum().backward()
        assert seen == [by_scope()]
        return seen[0]

    for work in (by_scope, by_switch, in_backward, lambda: torch.get_autocast_dtype("tenon")):
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(work).result() == torch.bfloat16
