"""The operators behind torch.nn's layers, in the forms that training needs."""

import math
from typing import Any

import torch
from torch import Tensor

from .table import composes, rounded_once, same_floats, widened


@composes("native_layer_norm")
def layer_norm(
    x: Tensor, shape: list[int], weight: Tensor | None, bias: Tensor | None, epsilon: float
) -> Any:
    axes = list(range(-len(shape), 0))
    shapes = [x.shape[-len(shape) :], *(each.shape for each in (weight, bias) if each is not None)]
    if not shape or not same_floats(x) or x.numel() == 0 or any(list(s) != shape for s in shapes):
        return NotImplemented
    wide = widened(x.contiguous())
    # Measured from its first element, a row of equal values has a mean with no error.
    first = wide[(..., *[slice(1)] * len(shape))]
    centred = wide - first
    offset = centred.mean(axes, keepdim=True)
    centred -= offset
    # Each square is divided before the sum, which then overflows only if the variance does.
    variance = (centred / math.prod(shape)).mul_(centred).sum(axes, keepdim=True)
    rstd = (variance + epsilon).rsqrt()
    out = centred * rstd
    out = out if weight is None else out * weight
    out = out if bias is None else out + bias
    return out.to(x.dtype), first + offset, rstd


def _chosen(like: Tensor, probability: float, generator: Any = None) -> Tensor:
    return torch.empty_like(like, dtype=torch.float32).uniform_(generator=generator) < probability


@composes("bernoulli_.float")
def bernoulli(self: Tensor, p: float, *, generator: Any = None) -> Any:
    return self.copy_(_chosen(self, p, generator)) if 0 <= p <= 1 else NotImplemented


@composes("native_dropout")
def dropout(x: Tensor, p: float, train: bool | None) -> Any:
    if train is False or not 0 <= p < 1 or not same_floats(x):
        return NotImplemented
    kept = _chosen(x, 1 - p)
    return x * kept * (1 / (1 - p)), kept


@composes("native_dropout_backward")
def dropout_backward(d_out: Tensor, kept: Tensor, scale: float) -> Any:
    return d_out * kept * scale if same_floats(d_out) else NotImplemented


# PyTorch runs LSTM and GRU on any accelerator through these cells, which the CPU does not have.
# Each hands its backward pass a workspace, whose layout is its own affair.


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


@composes("_thnn_fused_lstm_cell")
@rounded_once
def lstm_cell(from_input: Tensor, from_hidden: Tensor, cell: Tensor, *biases: Tensor | None) -> Any:
    gates = _biased(from_input, biases[0]) + _biased(from_hidden, biases[1])
    write, forget, candidate, read = gates.chunk(4, 1)
    write, forget, candidate, read = (
        write.sigmoid(),
        forget.sigmoid(),
        candidate.tanh(),
        read.sigmoid(),
    )
    cell = forget * cell + write * candidate
    return read * cell.tanh(), cell, torch.cat([write, forget, candidate, read], 1)


@composes("_thnn_fused_lstm_cell_backward_impl")
@rounded_once
def lstm_cell_backward(
    d_hidden: Tensor | None,
    d_cell: Tensor | None,
    cell_before: Tensor,
    cell: Tensor,
    workspace: Tensor,
    has_bias: bool,
) -> Any:
    write, forget, candidate, read = workspace.chunk(4, 1)
    squashed = cell.tanh()
    d_hidden = torch.zeros_like(cell) if d_hidden is None else d_hidden
    d_cell = _biased(d_hidden * read * (1 - squashed * squashed), d_cell)
    d_write = d_cell * candidate * write * (1 - write)
    d_forget = d_cell * cell_before * forget * (1 - forget)
    d_candidate = d_cell * write * (1 - candidate * candidate)
    d_read = d_hidden * squashed * read * (1 - read)
    d_gates = torch.cat([d_write, d_forget, d_candidate, d_read], 1)
    return d_gates, d_cell * forget, d_gates.sum(0) if has_bias else None


@composes("_thnn_fused_gru_cell")
@rounded_once
def gru_cell(
    from_input: Tensor, from_hidden: Tensor, hidden: Tensor, *biases: Tensor | None
) -> Any:
    inputs = _biased(from_input, biases[0]).chunk(3, 1)
    hiddens = _biased(from_hidden, biases[1]).chunk(3, 1)
    reset, update = (inputs[0] + hiddens[0]).sigmoid(), (inputs[1] + hiddens[1]).sigmoid()
    new = (inputs[2] + reset * hiddens[2]).tanh()
    return new + update * (hidden - new), torch.cat([reset, update, new, hidden, hiddens[2]], 1)


@composes("_thnn_fused_gru_cell_backward")
@rounded_once
def gru_cell_backward(d_hidden: Tensor, workspace: Tensor, has_bias: bool) -> Any:
    reset, update, new, hidden, recalled = workspace.chunk(5, 1)
    d_new = d_hidden * (1 - update) * (1 - new * new)
    d_update = d_hidden * (hidden - new) * update * (1 - update)
    d_reset = d_new * recalled * reset * (1 - reset)
    d_inputs = torch.cat([d_reset, d_update, d_new], 1)
    d_hiddens = torch.cat([d_reset, d_update, d_new * reset], 1)
    d_biases = (d_inputs.sum(0), d_hiddens.sum(0)) if has_bias else (None, None)
    return d_inputs, d_hiddens, d_hidden * update, *d_biases
