"""Inductor's back end for the device: which nodes fuse, and how their kernel is launched."""

import re
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch._inductor.codegen.common import BackendFeature
from torch._inductor.scheduler import BaseScheduling
from torch._inductor.virtualized import V
from torch.utils._ordered_set import OrderedSet

from .axes import axes_for
from .kernel import Kernel
from .target import target_of

_MOST_BUFFERS = 80  # A kernel's parameters have 1024 bytes, which sizes need too.
_NAMED_OPERATORS = 5


def _name_of(nodes: Sequence[Any]) -> str:
    """What a profiler shows. It has only ATen's own names."""
    targets = (
        it.meta.get("original_aten") or it.target for node in nodes for it in node.node.origins
    )
    names = {match[1] for it in targets if (match := re.match(r"aten\._*(\w+)", str(it), re.ASCII))}
    return "_".join(("tenon_compiled", *sorted(names)[:_NAMED_OPERATORS]))


class Scheduling(BaseScheduling):  # type: ignore[misc]
    def get_backend_features(self, device: torch.device) -> OrderedSet[BackendFeature]:
        return OrderedSet([BackendFeature.MASKED_SCATTER_WITH_INDEX])

    def group_fn(self, sizes: Sequence[Sequence[sympy.Expr]]) -> tuple[sympy.Expr, ...]:
        return tuple(V.graph.sizevars.simplify(sympy.Mul(*each)) for each in sizes)

    def can_fuse_vertical(self, first: Any, second: Any) -> bool:
        nodes = [*first.get_nodes(), *second.get_nodes()]
        buffers = first.read_writes.buffer_names() | second.read_writes.buffer_names()
        return len(buffers) <= _MOST_BUFFERS and axes_for(nodes) is not None

    can_fuse_horizontal = can_fuse_vertical

    def codegen_node(self, node: Any) -> None:
        nodes, device, wrapper = node.get_nodes(), node.get_device(), V.graph.wrapper_code
        axes = axes_for(nodes)
        assert axes is not None
        kernel = Kernel(target_of(device), axes)
        V.graph.removed_buffers |= kernel.local
        for each in nodes:
            each.mark_run()
        definition = f"tenon_runtime.kernel({device.index}, {_python_of(kernel, nodes)})"
        if definition not in wrapper.src_to_kernel:
            name = wrapper.src_to_kernel[definition] = (
                f"tenon_kernel_{wrapper.next_kernel_suffix()}"
            )
            wrapper.define_kernel(name, definition, gpu=False)
        wrapper.writeline(f"{wrapper.src_to_kernel[definition]}({kernel.arguments()})")
        self.free_buffers_in_scheduler()

    def codegen_sync(self) -> None:
        V.graph.wrapper_code.writeline(V.graph.device_ops.synchronize())

    def flush(self) -> None:
        """Nothing is held back."""


def _python_of(kernel: Kernel, nodes: Sequence[Any]) -> str:
    """Its text is on lines of its own, for whoever reads TORCH_LOGS=output_code."""
    description = kernel.description(_name_of(nodes))
    fields = (f"{name}={it!r}" for name, it in description._asdict().items() if name != "text")
    return f"tenon_runtime.Description({', '.join(fields)}, text='''\n{description.text}''')"
