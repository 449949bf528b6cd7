"""nn.LSTM, nn.GRU and nn.RNN, against the CPU in float64."""

import copy
import functools

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence
from torch.utils._pytree import tree_leaves

import tenon.torch
from support import aten_fallbacks, same

KINDS = {
    "lstm": nn.LSTM,
    "gru": nn.GRU,
    "tanh": nn.RNN,
    "relu": functools.partial(nn.RNN, nonlinearity="relu"),
}
kinds = pytest.mark.parametrize("kind", KINDS)


def results_of(model, x, states, lengths=None, order=1):
    """The outputs, and then the gradients of that order."""
    like = next(model.parameters())
    x, *states = (each.to(like).requires_grad_() for each in (x, *states))
    given = x
    if lengths:
        given = pack_padded_sequence(x, lengths, model.batch_first, enforce_sorted=False)
    out, last = model(given, tuple(states) if len(states) == 2 else states[0])
    outputs = tree_leaves([out.data if isinstance(out, PackedSequence) else out, last])
    gradients = outputs
    for left in reversed(range(order)):
        loss = sum(each.sin().sum() for each in gradients)
        leaves = [x, *states, *model.parameters()]
        gradients = torch.autograd.grad(loss, leaves, create_graph=left > 0)
    return [*outputs, *gradients]


def check(model, device, dtype=torch.float32, tolerance=1e-4, **options):
    stacked = model.num_layers * (1 + model.bidirectional)
    widths = [model.proj_size or 6, 6] if isinstance(model, nn.LSTM) else [6]
    states = [torch.randn(stacked, 3, width).to(dtype) for width in widths]
    x = torch.randn((3, 5, 4) if model.batch_first else (5, 3, 4)).to(dtype)
    ours = results_of(copy.deepcopy(model).to(device, dtype), x, states, **options)
    expected = results_of(model.to(dtype).double(), x, states, **options)
    for mine, wanted in zip(ours, expected, strict=True):
        assert mine.dtype == dtype
        same(mine.double(), wanted, rtol=0, atol=tolerance * max(wanted.abs().max().item(), 1))
    assert aten_fallbacks() == {}


@kinds
def test_a_stack_in_both_directions_on_packed_sequences(kind, device):
    check(KINDS[kind](4, 6, 2, bidirectional=True), device, lengths=[2, 5, 4])


@kinds
@pytest.mark.parametrize(
    "options", [{}, {"bias": False, "bidirectional": True}, {"batch_first": True, "num_layers": 3}]
)
def test_padded_sequences(kind, options, sim):
    check(KINDS[kind](4, 6, **options), sim)


@pytest.mark.parametrize("kind", ["lstm", "gru"])
@pytest.mark.parametrize(
    "dtype, tolerance", [(torch.float64, 1e-12), (torch.float16, 5e-3), (torch.bfloat16, 4e-2)]
)
def test_other_dtypes(kind, dtype, tolerance, host):
    check(KINDS[kind](4, 6, 2), host, dtype, tolerance)


@kinds
def test_second_derivatives(kind, host):
    model = KINDS[kind](4, 6, 2, bidirectional=True)
    check(model, host, torch.float64, 1e-10, lengths=[5, 1, 3], order=2)


def test_projections(host):
    check(nn.LSTM(4, 6, 2, proj_size=2), host)


def test_dropout_is_between_layers_and_only_in_training(host):
    model, x = nn.GRU(4, 6, 2, dropout=1.0).to(host), torch.randn(5, 3, 4, device=host)
    (out, last), (other_out, other_last) = model(x), model(-x)
    assert torch.equal(out, other_out) and not torch.equal(last[0], other_last[0])
    assert not torch.equal(model.eval()(x)[0], model(-x)[0])


def test_autocast_lowers_it_and_the_output_may_be_changed(host):
    model, x = nn.LSTM(4, 6).to(host), torch.randn(5, 3, 4, device=host)
    with torch.autocast("tenon", torch.bfloat16):
        out, (hidden, cell) = model(x)
    assert {out.dtype, hidden.dtype, cell.dtype} == {torch.bfloat16}
    same(out.float(), model(x)[0].cpu(), rtol=0, atol=2e-2)
    out.relu_().sum().backward()
    assert all(each.grad.dtype == torch.float32 and each.grad.any() for each in model.parameters())


def test_a_step_takes_one_product_and_one_fusion():
    device = tenon.torch.device("minimal:0")
    model, x = nn.LSTM(4, 6).to(device), torch.randn(7, 3, 4, device=device)
    model(x)
    counts = tenon.torch.fallbacks()
    assert (counts["tenon::matmul"], counts["tenon::fusion"]) == (8, 7)


def test_a_wrong_call_gets_the_error_of_pytorch(host):
    model, x = nn.GRU(4, 6).to(host), torch.randn(5, 3, 4, device=host)
    with pytest.raises(RuntimeError, match="same device"):
        model(x, torch.zeros(1, 3, 6))
