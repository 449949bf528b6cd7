"""Rotary embeddings. `angles` are [positions, 1, 1, channels], and further channels do not turn."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

import tenon
from tenon import ops

from .._refusals import refuse
from .activations import in_float32
from .calls import native
from .enums import Format
from .quantization import plain
from .sequences import places

_waves = tenon.fuse(lambda angles: (ops.cos(angles), ops.sin(angles)))
_turn = in_float32(
    lambda a, b, cos_a, cos_b, sin_a, sin_b: (a * cos_a - b * sin_a, b * cos_b + a * sin_b)
)


def _angles_for(
    x: Tensor, angles: Tensor, offsets: Tensor | None, form: int, starts: Tensor | None
) -> Tensor:
    """They broadcast to `x`."""
    if form == Format.NVTE_THD:
        if starts is None:
            raise ValueError("cu_seqlens: expected a tensor for thd, given None")
        sequence, position = places(len(x), starts)
        if offsets is not None:
            position = position + offsets[sequence]
        # Padding at the end may reach past the table.
        return angles[:, 0][
            torch.where(torch.arange(len(x), device=x.device) < starts[-1], position, 0)
        ]
    length = x.size(0 if form == Format.NVTE_SBHD else 1)
    if length > len(angles):
        raise ValueError(
            f"the rotary embedding has {len(angles)} positions, and {length} are needed"
        )
    if offsets is None:
        picked = angles[:length]
    else:
        batch = x.size(1 if form == Format.NVTE_SBHD else 0)
        picked = angles[:, 0][torch.arange(length, device=x.device)[:, None] + offsets[:batch]]
    return picked if form == Format.NVTE_SBHD else picked.transpose(0, 1)


def _rotate(
    backward: bool,
    input: Tensor,
    angles: Tensor,
    offsets: Tensor | None,
    form: int,
    interleaved: bool,
    starts: Tensor | None,
    cp_size: int,
    cp_rank: int,
) -> Tensor:
    if cp_size > 1:
        refuse("context parallelism")
    x, width = plain(input), angles.size(-1)
    if width % 2 or width > x.size(-1):
        raise ValueError(
            f"expected an even number of angles, and at most {x.size(-1)}, given {width}"
        )
    cos, sin = _waves(_angles_for(x, angles, offsets, form, starts))
    out = x.new_empty(x.shape)
    if width < x.size(-1):
        out[..., width:] = x[..., width:]
    if interleaved:
        first, second = (..., slice(0, width, 2)), (..., slice(1, width, 2))
    else:
        first, second = (..., slice(0, width // 2)), (..., slice(width // 2, width))
    # The gradient is the transposed map: the same, with the two partners' roles exchanged.
    a, b = (second, first) if backward else (first, second)
    _turn(x[a], x[b], cos[a], cos[b], sin[first], sin[second], out=(out[a], out[b]))
    return out


native(functools.partial(_rotate, False), "fused_rope_forward")
native(functools.partial(_rotate, True), "fused_rope_backward")


@native
def fused_qkv_rope_forward(
    qkv: Tensor,
    query_angles: Tensor,
    key_angles: Tensor,
    offsets: Tensor | None,
    sizes: Sequence[int],
    form: int,
    interleaved: bool,
    *context: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Along the last axis are a group's queries, its key and its value."""
    query, key, value = qkv.split(list(sizes), -1)
    query = query.reshape(*qkv.shape[:2], -1, key.size(-1))
    return (
        _rotate(False, query, query_angles, offsets, form, interleaved, None, *context),
        _rotate(False, key, key_angles, offsets, form, interleaved, None, *context),
        value.clone(memory_format=torch.contiguous_format),
    )


@native
def fused_qkv_rope_backward(
    of_query: Tensor,
    of_key: Tensor,
    of_value: Tensor,
    query_angles: Tensor,
    key_angles: Tensor,
    sizes: Sequence[int],
    form: int,
    interleaved: bool,
    *context: int,
) -> Tensor:
    of_query = _rotate(True, of_query, query_angles, None, form, interleaved, None, *context)
    of_key = _rotate(True, of_key, key_angles, None, form, interleaved, None, *context)
    return torch.cat([of_query.view(*of_key.shape[:3], -1), of_key, of_value], -1)
