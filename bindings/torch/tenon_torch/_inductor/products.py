"""Makes a matmul of a broadcast product that is summed."""

import math
from typing import Any

import torch
from torch import Tensor
from torch._inductor.pattern_matcher import CallFunctionVarArgs
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .tensors import is_ours

aten = torch.ops.aten

_LEAST_SIDE = 8  # Below it, the fused reduction is as quick.


def _moves(factor: Tensor, axis: int) -> bool:
    """`axis` counts from the end."""
    if -axis > factor.dim():
        return False
    return not statically_known_true((factor.size(axis) == 1) | (factor.stride(axis) == 0))


def _roles(a: Tensor, b: Tensor, shape: Any, summed: list[int]) -> list[list[int]] | None:
    """The axes of the batch, the rows, the columns and the sum."""
    roles: list[list[int]] = [[], [], [], []]
    for axis in range(-len(shape), 0):
        if statically_known_true(shape[axis] == 1):
            continue
        in_a, in_b = _moves(a, axis), _moves(b, axis)
        is_summed = not summed or axis in summed or axis + len(shape) in summed
        if not (in_a and in_b if is_summed else in_a or in_b):
            return None
        roles[3 if is_summed else 0 if in_a and in_b else 1 if in_a else 2].append(axis)
    sides = (math.prod(shape[axis] for axis in role) for role in roles[1:])
    return None if any(statically_known_true(side < _LEAST_SIDE) for side in sides) else roles


def _matrices(factor: Tensor, *roles: list[int]) -> Tensor:
    order = [axis % factor.dim() for role in roles for axis in role]
    rest = [axis for axis in range(factor.dim()) if axis not in order]
    sizes = [math.prod(factor.size(axis) for axis in role) for role in roles]
    return factor.permute(*rest, *order)[(0,) * len(rest)].reshape(sizes)


def _replace(total: Node) -> None:
    product, result = total.args[0], total.meta["val"]
    factors: list[Any] = [
        it.meta.get("val") if isinstance(it, Node) else None for it in product.args
    ]
    if not all(is_ours(it) and it.dtype == result.dtype for it in factors):
        return
    shape, summed = product.meta["val"].shape, total.args[1] or []
    roles = _roles(factors[0], factors[1], shape, summed) if result.is_floating_point() else None
    if roles is None:
        return
    batch, rows, columns, depth = roles
    kept = batch + rows + columns
    keeps_axes = result.dim() == len(shape)

    def matmul(a: Tensor, b: Tensor) -> Tensor:
        matrices = torch.bmm(_matrices(a, batch, rows, depth), _matrices(b, batch, depth, columns))
        sizes = {axis: (b if axis in columns else a).size(axis) for axis in kept}
        whole = matrices.view(*sizes.values()).permute(*map(kept.index, sorted(kept)))
        axes = range(-len(shape), 0)
        left = [it for it in axes if keeps_axes or not (it in summed or it + len(shape) in summed)]
        return whole.reshape([sizes.get(axis, 1) for axis in left])

    CallFunctionVarArgs(total.target).match(total).replace_by_example(matmul, product.args)


def replace_products(graph: Graph) -> None:
    for total in graph.find_nodes(op="call_function", target=aten.sum.dim_IntList):
        if total.args[0].target is aten.mul.Tensor:
            _replace(total)
    graph.eliminate_dead_code()
