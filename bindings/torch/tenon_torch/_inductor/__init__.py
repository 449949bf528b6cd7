"""torch.compile on the tenon device. docs/compile.md is the manual.

Importing Inductor takes seconds, so the back end is installed by the first graph that needs it.
"""

import functools
import threading
from types import ModuleType
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .._devices import DEVICE_TYPE
from .._imports import when_imported

VERSIONS = "2.11 to 2.16"  # Of PyTorch, whose private interface the back end uses.

_inside = threading.local()


def install() -> None:
    when_imported("torch._dynamo", _teach_dynamo)
    when_imported("torch._inductor.compile_fx", _stand_before)


def _teach_dynamo(dynamo: ModuleType) -> None:
    from . import recomputing, streams
    from .interface import Interface

    recomputing.install()
    streams.install()
    dynamo.device_interface.register_interface_for_device(DEVICE_TYPE, Interface)


def _devices_of(module: torch.fx.GraphModule, inputs: Any) -> set[torch.device]:
    graphs = (it.graph for it in module.modules() if isinstance(it, torch.fx.GraphModule))
    metas = [node.meta for graph in graphs for node in graph.nodes]
    values = tree_leaves([inputs, [meta.get("example_value", meta.get("val")) for meta in metas]])
    return {
        it.device for it in values if isinstance(it, torch.Tensor) and it.device.type == DEVICE_TYPE
    }


@functools.cache
def _backend() -> ModuleType:
    try:
        from . import backend

        backend.install()
    except (ImportError, AttributeError, KeyError, TypeError) as error:
        raise RuntimeError(
            f"torch.compile on Tenon works with PyTorch {VERSIONS}. In {torch.__version__} the "
            f'interface of Inductor has moved ({error}). backend="aot_eager" does not need it.'
        ) from error
    return backend


def _stand_before(inductor: Any) -> None:
    usual = inductor.compile_fx

    @functools.wraps(usual)
    def compile_fx(
        model_: torch.fx.GraphModule, example_inputs_: Any, *args: Any, **kwargs: Any
    ) -> Any:
        # It calls itself by this name.
        if getattr(_inside, "is_so", False) or not (
            devices := _devices_of(model_, example_inputs_)
        ):
            return usual(model_, example_inputs_, *args, **kwargs)
        _inside.is_so = True
        try:
            return _backend().compile_fx(usual, devices, model_, example_inputs_, *args, **kwargs)
        finally:
            _inside.is_so = False

    inductor.compile_fx = compile_fx
