"""ATen operators that run on the device as several of those in the bridge's table.

A composition takes the arguments of one overload, and serves its in-place and `out` forms too. It
returns NotImplemented to leave a call to the CPU, which is also how a wrong call gets its error.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .._patching import untraced
from . import (
    arithmetic,
    bags,
    checked,
    counting,
    distances,
    indexing,
    layers,
    losses,
    ranking,
    reductions,
    scaling,
    triangles,
)
from .table import COMPOSITIONS, Composition, from_pytorch, overload

__all__ = [
    "arithmetic",
    "bags",
    "checked",
    "counting",
    "distances",
    "define_all",
    "indexing",
    "layers",
    "losses",
    "ranking",
    "reductions",
    "scaling",
    "triangles",
]

# Those for which PyTorch's own decomposition serves.
FROM_PYTORCH = [
    "embedding_dense_backward", "count_nonzero.dim_IntList", "isposinf", "isneginf", "sgn",
    "sinc", "logit", "xlogy.Tensor", "special_xlog1py", "special_entr", "nan_to_num",
    "logsumexp", "nansum", "aminmax", "trace", "rsub.Tensor", "narrow_copy",
    "tril_indices", "triu_indices", "channel_shuffle", "unfold_backward",
]  # fmt: skip

# The same, but ATen refuses bool and the decomposition would not.
FROM_PYTORCH_ON_NUMBERS = [
    "hardtanh", "dot", "vdot", "linalg_cross", "_addmm_activation", "mvlgamma",
]  # fmt: skip

# The same, but ATen refuses integers and the decomposition would not.
FROM_PYTORCH_ON_FLOATS = [
    "elu", "elu_backward", "softplus", "softplus_backward", "mish", "hardsigmoid",
    "hardsigmoid_backward", "hardshrink", "softshrink", "log_sigmoid_forward",
    "log_sigmoid_backward", "glu", "glu_backward", "_prelu_kernel_backward", "logit_backward",
    "logaddexp", "logaddexp2", "frac", "addcdiv",
    "mse_loss", "binary_cross_entropy_backward", "norm.ScalarOpt_dim",
    "norm.ScalarOpt_dim_dtype", "renorm",
    "leaky_relu_backward", "hardtanh_backward", "mish_backward", "lerp.Scalar", "lerp.Tensor",
    "multi_margin_loss", "multilabel_margin_loss_forward",
]  # fmt: skip

_libraries: list[torch.library.Library] = []  # A library's operators last as long as it does.


def _taking(takes: Callable[[torch.Tensor], bool], names: list[str]) -> dict[str, Composition]:
    def guarded(composition: Composition, self: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        return composition(self, *args, **kwargs) if takes(self) else NotImplemented

    return {name: partial(guarded, from_pytorch(name)) for name in names}


def _listing_results(composition: Composition) -> Composition:
    def kernel(*args: Any, **kwargs: Any) -> list[Any]:
        results = composition(*args, **kwargs)
        if results is NotImplemented:
            return []
        return list(results) if isinstance(results, tuple) else [results]

    return kernel


def _with_defaults(op: Any, composition: Composition) -> Composition:
    """PyTorch leaves off the last arguments if they have their default values."""
    defaults = [each.default_value for each in op._schema.arguments if not each.kwarg_only]
    return lambda *args, **kwargs: composition(*args, *defaults[len(args) :], **kwargs)


def _interrupt() -> None:
    """For the bridge, once Ctrl-C has ended a wait. Python's handler raises as this is entered."""
    raise KeyboardInterrupt


def define_all() -> list[str]:
    """Defines each as an operator of the namespace tenon_composed, and gives their names."""
    library = torch.library.Library("tenon_composed", "DEF")
    _libraries.append(library)
    library.define("interrupt() -> ()")
    library.impl("interrupt", _interrupt, "CompositeExplicitAutograd")
    borrowed = {name: from_pytorch(name) for name in FROM_PYTORCH}
    borrowed |= _taking(lambda self: self.dtype != torch.bool, FROM_PYTORCH_ON_NUMBERS)
    borrowed |= _taking(torch.is_floating_point, FROM_PYTORCH_ON_FLOATS)
    compositions = COMPOSITIONS | borrowed
    for name, composition in compositions.items():
        op = overload(name)
        head = str(op._schema).removeprefix("aten::").rpartition(" -> ")[0]
        library.define(re.sub(r"\([a-z]!\)", "", head) + " -> Tensor?[]")
        kernel = _listing_results(_with_defaults(op, composition))
        library.impl(name, untraced(kernel), "CompositeExplicitAutograd")
    return list(compositions)
