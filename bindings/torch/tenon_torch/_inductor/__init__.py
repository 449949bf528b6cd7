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
from .tensors import is_ours

VERSIONS = "2.11 to 2.16"  # Of PyTorch, whose private interface the back end uses.

_MOVED = ImportError, AttributeError, KeyError, TypeError, ValueError
_moved: list[Exception] = []
_compiling = threading.local()


def install() -> None:
    when_imported("torch._dynamo", _teach_dynamo)
    when_imported("torch._inductor.compile_fx", _stand_before)


def _teach_dynamo(dynamo: ModuleType) -> None:
    """Eager code imports it too, so what has moved is told only to one who compiles."""
    try:
        from . import recomputing, streams
        from .interface import Interface

        dynamo.device_interface.register_interface_for_device(DEVICE_TYPE, Interface)
        streams.install()
        recomputing.install()
    except _MOVED as error:
        _moved.append(error)


def _devices_of(module: torch.fx.GraphModule, inputs: Any) -> set[torch.device]:
    graphs = (it.graph for it in module.modules() if isinstance(it, torch.fx.GraphModule))
    metas = [node.meta for graph in graphs for node in graph.nodes]
    values = tree_leaves([inputs, [meta.get("example_value", meta.get("val")) for meta in metas]])
    return {it.device for it in values if is_ours(it)}


@functools.cache
def _backend() -> ModuleType:
    if not _moved:
        try:
            from . import backend

            backend.install()
            return backend
        except _MOVED as error:
            _moved.append(error)
    raise RuntimeError(
        f"torch.compile on Tenon works with PyTorch {VERSIONS}. In {torch.__version__} a private "
        f"interface has moved: {_moved[0]!r}"
    ) from _moved[0]


def _stand_before(inductor: Any) -> None:
    usual = inductor.compile_fx

    @functools.wraps(usual)
    def compile_fx(model_: Any, example_inputs_: Any, *args: Any, **kwargs: Any) -> Any:
        is_nested = getattr(_compiling, "is_so", False)  # It calls itself by this name.
        devices = set() if is_nested else _devices_of(model_, example_inputs_)
        if not devices:
            return usual(model_, example_inputs_, *args, **kwargs)
        _compiling.is_so = True
        try:
            return _backend().compile_fx(usual, devices, model_, example_inputs_, *args, **kwargs)
        except Exception as error:
            error.add_note(f"Tenon's back end for torch.compile works with PyTorch {VERSIONS}.")
            raise
        finally:
            _compiling.is_so = False

    inductor.compile_fx = compile_fx
