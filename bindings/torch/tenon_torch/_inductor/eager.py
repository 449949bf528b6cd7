"""What a compiled graph leaves to the eager operators."""

import functools
from typing import Any

import torch
from torch._inductor import graph, lowering
from torch._inductor.ops_handler import OpsHandler
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_leaves

from .._devices import DEVICE_TYPE
from .arithmetic import Arithmetic
from .operations import Operations
from .target import target_of
from .tensors import is_ours

aten = torch.ops.aten


@functools.cache
def _lacks_function(name: str) -> bool:
    """Inductor names a pointwise operation as ATen does."""
    name = name.removeprefix("special_").removesuffix("_")
    is_known = hasattr(Operations, name) or hasattr(Arithmetic(), name)
    return name in vars(OpsHandler) and not is_known and name not in ("sort", "bucketize", "dot")


def _is_left(node: torch.fx.Node) -> bool:
    values = tree_leaves([it.meta.get("val") for it in (node, *node.all_input_nodes)])
    ours = [it for it in values if is_ours(it)]
    if not ours or not isinstance(node.target, torch._ops.OpOverload):
        return False
    packet = node.target.overloadpacket
    # Inductor may reorder the axes that it reduces, which would number the elements otherwise.
    if packet in (aten.argmax, aten.argmin) and (*node.args, node.kwargs.get("dim"))[1] is None:
        return bool(ours[-1].dim() > 1)
    # With ceil_mode, Inductor's gradient counts the part of a window that lies past the padding.
    if packet in (aten.avg_pool2d_backward, aten.avg_pool3d_backward) and node.args[5]:
        return True
    if packet is aten.var_mean and statically_known_true(ours[-1].numel() == 0):
        return True  # Inductor's mean of nothing is 0.
    dtypes = target_of(ours[0].device).dtypes
    has_other_dtype = any(isinstance(it, torch.Tensor) and it.dtype not in dtypes for it in values)
    return has_other_dtype or _lacks_function(packet.__name__)


def _put(
    usual: Any, table: Any, indices: Any, values: Any, accumulate: bool, *args: Any, **kwargs: Any
) -> Any:
    has_mask = any(it is not None and it.get_dtype().itemsize == 1 for it in indices)
    if not accumulate or has_mask or table.get_device().type != DEVICE_TYPE:
        return usual(table, indices, values, accumulate, *args, **kwargs)
    sizes = table.get_size()
    put = lowering.index_put_fallback(
        table if sizes else lowering.view(table, [1]), indices, values, True
    )
    return put if sizes else lowering.view(put, [])


def install() -> None:
    is_unsupported = graph.fallback_node_due_to_unsupported_type
    scatters_eagerly = lowering.use_scatter_fallback

    def is_left(node: torch.fx.Node, *args: Any, **kwargs: Any) -> bool:
        return is_unsupported(node, *args, **kwargs) or _is_left(node)

    # The eager kernels add up a scatter in a fixed order, where atomics would not.
    def scatter_is_left(op: Any, reduction: str | None, *args: Any) -> bool:
        return (reduction is not None and DEVICE_TYPE in args) or scatters_eagerly(
            op, reduction, *args
        )

    graph.fallback_node_due_to_unsupported_type = is_left
    lowering.use_scatter_fallback = scatter_is_left
    lowering.index_put_impl_ = functools.partial(_put, lowering.index_put_impl_)
