"""Drops an attention mask that a graph builds from constants, if it hides nothing or is causal.

Libraries build one while they are traced, where in eager code they would pass none. The kernels
then need not read it, and skip the keys that `is_causal` hides.
"""

from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, Node, map_arg

from .tensors import distinct

aten = torch.ops.aten

# Where each has its mask, and `is_causal`.
_ARGUMENTS = {
    aten._scaled_dot_product_fused_attention_overrideable.default: (3, 5),
    aten._scaled_dot_product_fused_attention_overrideable_backward.default: (4, 13),
}


def _constant_nodes(graph: Graph) -> dict[Node, None]:
    found: dict[Node, None] = {}
    for node in graph.nodes:
        op = node.target
        is_pure = (
            isinstance(op, torch._ops.OpOverload)
            and op.namespace in ("aten", "prims")
            and torch.Tag.nondeterministic_seeded not in op.tags
            and not op._schema.is_mutable
            and "empty" not in op.name()
        )
        if is_pure and all(each in found for each in node.all_input_nodes):
            found[node] = None
    return found


def _evaluate(last: Node, constants: dict[Node, None]) -> Any:
    needed = {last}
    for node in reversed(constants):
        if node in needed:
            needed.update(node.all_input_nodes)
    values: dict[Node, Any] = {}
    for node in filter(needed.__contains__, constants):
        args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
        values[node] = node.target(*args, **kwargs)
    return values[last]


def _is_causal(mask: torch.Tensor, queries: Any, keys: Any) -> bool | None:
    """False if it hides nothing, and None if it is neither that nor causal."""
    mask = distinct(mask)
    if not mask.is_floating_point():
        return None
    if not mask.any():
        return False
    if not (isinstance(queries, int) and isinstance(keys, int)) or mask.shape[-2:] != (
        queries,
        keys,
    ):
        return None
    causal = mask.new_full((queries, keys), -torch.inf).triu(1)
    return True if (mask == causal).all() else None


def drop_plain_masks(graph: Graph) -> None:
    calls = [node for node in graph.nodes if node.target in _ARGUMENTS]
    constants = _constant_nodes(graph) if calls else {}
    verdicts: dict[Node, bool | None] = {}
    for call in calls:
        mask_at, causal_at = _ARGUMENTS[call.target]
        defaults = [it.default_value for it in call.target._schema.arguments if not it.kwarg_only]
        args = [*call.args, *defaults[len(call.args) :]]
        mask, query, key = args[mask_at], args[mask_at - 3], args[mask_at - 2]
        if mask not in constants or args[causal_at]:
            continue
        if mask not in verdicts:
            lengths = [it.meta["val"].size(-2) for it in (query, key)]
            with unset_fake_temporarily():
                verdicts[mask] = _is_causal(_evaluate(mask, constants), *lengths)
        if verdicts[mask] is not None:
            args[mask_at], args[causal_at] = None, verdicts[mask]
            call.args = tuple(args)
    graph.eliminate_dead_code()
