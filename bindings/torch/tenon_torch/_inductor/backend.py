"""Registers the back end with Inductor, and picks how each graph on the device is compiled."""

import functools
import hashlib
from pathlib import Path
from typing import Any

import torch
from torch._inductor import choices, scheduler
from torch._inductor.codegen import common
from torch._inductor.custom_graph_pass import CustomGraphModulePass, CustomGraphPass
from torch._inductor.virtualized import V

from .._devices import DEVICE_TYPE
from . import activations, eager, results, runtime
from .masks import drop_plain_masks
from .products import replace_products
from .scheduling import Scheduling
from .target import Target, target_of
from .tiling import parts_of_reduction
from .wrapper import DeviceText, Wrapper

_SETTINGS = {
    "size_asserts": True,  # They are where runtime.conform() is called.
    "alignment_asserts": False,  # A kernel takes any alignment.
    "graph_partition": False,
    "combo_kernels": False,
    "benchmark_fusion": False,
    "cpp_wrapper": False,
}
_targets: dict[int, Target] = {}  # Of the devices that graphs have used so far.


@functools.cache
def _version() -> str:
    sources = [file.read_text() for file in sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(repr((sources, runtime.texts())).encode()).hexdigest()


class _Passes(CustomGraphModulePass):  # type: ignore[misc]
    def __call__(self, module: torch.fx.GraphModule) -> None:
        replace_products(module.graph)

    def uuid(self) -> str:
        """It is in the keys of PyTorch's caches, which know a device only by its index."""
        return repr((_version(), sorted(_targets.items())))


class _JointPasses(CustomGraphPass):  # type: ignore[misc]
    """On the forward and the backward graph at once, before what is saved has been chosen."""

    def __call__(self, graph: torch.fx.Graph) -> None:
        drop_plain_masks(graph)

    def uuid(self) -> str:
        return _version()


def compile_fx(
    usual: Any, devices: set[torch.device], module: Any, inputs: Any, *args: Any, **kwargs: Any
) -> Any:
    if V.aot_compilation is True:
        raise NotImplementedError(
            "AOTInductor cannot compile for a tenon device: use torch.compile"
        )
    targets = {device.index: target_of(device) for device in devices}
    if not all(target.has_compiler for target in targets.values()):
        return torch._dynamo.lookup_backend("aot_eager")(module, inputs)
    _targets.update(targets)
    passes = {
        "joint_custom_post_pass": torch._inductor.config.joint_custom_post_pass or _JointPasses()
    }
    kwargs["config_patches"] = {**passes, **(kwargs.get("config_patches") or {}), **_SETTINGS}
    return usual(module, inputs, *args, **kwargs)


def _split_factor(
    usual: Any, device: torch.device, length: int, outputs: int, inner_reduction: bool
) -> int:
    if device.type != DEVICE_TYPE:
        return int(usual(device, length, outputs, inner_reduction))
    return parts_of_reduction(target_of(device), length, outputs, inner_reduction)


def install() -> None:
    common.register_backend_for_device(
        DEVICE_TYPE, Scheduling, Wrapper, device_custom_pass=_Passes()
    )
    common.register_device_op_overrides(DEVICE_TYPE, DeviceText())
    needs_guard = scheduler.device_need_guard
    scheduler.device_need_guard = lambda kind: kind == DEVICE_TYPE or needs_guard(kind)
    usual = choices.InductorChoices.reduction_split_factor
    choices.InductorChoices.reduction_split_factor = staticmethod(
        functools.partial(_split_factor, usual)
    )
    eager.install()
    results.install()
    activations.install()
