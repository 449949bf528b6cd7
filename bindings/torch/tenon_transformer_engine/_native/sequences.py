"""Sequences that are packed end to end, and the cache of keys and values.

`counts` are running totals of the sequences' lengths, from 0. `starts` are the same with any
padding between sequences counted.
"""

import torch
from torch import Tensor

from .calls import native
from .enums import Format


def places(tokens: int, starts: Tensor) -> tuple[Tensor, Tensor]:
    """Each packed token's sequence, and its position there. Any surplus is the last one's."""
    numbers = torch.arange(tokens, device=starts.device, dtype=starts.dtype)
    sequence = torch.searchsorted(starts[1:-1], numbers, right=True)
    return sequence, numbers - starts[sequence]


def _rows(table: Tensor, rows: Tensor, is_used: Tensor) -> Tensor:
    """Zeros where a row is not used. Such a row may be out of range."""
    picked = table.index_select(0, rows.flatten() % len(table))
    return torch.where(is_used.view(-1, 1, 1), picked, 0).unflatten(0, rows.shape)


def pad(packed: Tensor, counts: Tensor, longest: int, starts: Tensor | None = None) -> Tensor:
    """From [tokens, heads, channels] to [batch, longest, heads, channels]."""
    position = torch.arange(longest, device=packed.device)
    first = (counts if starts is None else starts)[:-1, None]
    return _rows(packed, first + position, position < counts.diff()[:, None])


def pack(padded: Tensor, counts: Tensor, tokens: int, starts: Tensor | None = None) -> Tensor:
    sequence, position = places(tokens, counts if starts is None else starts)
    is_used = position < counts.diff()[sequence]
    return _rows(padded.flatten(0, 1), sequence * padded.size(1) + position, is_used)


@native
def convert_thd_to_bshd(tensor: Tensor, counts: Tensor, batch: int, longest: int) -> Tensor:
    return pad(tensor, counts[: batch + 1], longest)


@native
def convert_bshd_to_thd(tensor: Tensor, counts: Tensor, tokens: int) -> Tensor:
    return pack(tensor, counts[: len(tensor) + 1], tokens)


@native
def copy_to_kv_cache(
    new_keys: Tensor,
    new_values: Tensor,
    keys: Tensor,
    values: Tensor,
    pages: Tensor,
    new_counts: Tensor,
    counts: Tensor,
    form: int,
    batch: int,
    longest_new: int,
    longest: int,
    pages_each: int,
    reorders: bool,
) -> None:
    """`counts` include the new tokens. With `reorders`, `pages` says which row moves to each."""
    device = keys.device
    if form == Format.NVTE_THD:
        sequence, position = places(len(new_keys), new_counts)
    else:
        outer, inner = (torch.arange(size, device=device) for size in new_keys.shape[:2])
        grid = [each.flatten() for each in torch.broadcast_tensors(outer[:, None], inner)]
        sequence, position = grid if form == Format.NVTE_BSHD else grid[::-1]
    # Leaving the padding out would take a wait, so it repeats the store of the first real token.
    new_lengths = new_counts.diff()
    is_real = position < new_lengths[sequence]
    first_real = is_real.to(torch.uint8).argmax()
    source = torch.where(is_real, torch.arange(len(is_real), device=device), first_real)
    sequence = sequence[source]
    slot = (counts.diff() - new_lengths)[sequence] + position[source]
    page_size = longest // pages_each
    page = sequence if reorders else pages.view(-1, pages_each)[sequence, slot // page_size]
    for cache, new in ((keys, new_keys), (values, new_values)):
        if reorders:
            cache.copy_(cache.index_select(0, pages))
        cache[page, slot % page_size] = new.flatten(0, -3).index_select(0, source)
