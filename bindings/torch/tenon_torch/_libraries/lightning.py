"""Lightning's Trainer and Fabric, under both of the names that each is installed as.

An accelerator of our own would not do: "auto" and "gpu" never pick one, and for one that is named
the connector still takes the CPU as the root device and CUDA for autocast. So CUDA's accelerator
serves Tenon, and is registered under that name too.
"""

import os
from types import ModuleType
from typing import Any

from .._devices import DEVICE_TYPE
from .._imports import Action
from .changes import Changes, after, like_cuda, warn_of_choice


def _register_in(registry: str) -> Action:
    def change(module: ModuleType) -> None:
        getattr(module, registry).register(DEVICE_TYPE, module.CUDAAccelerator, "Tenon's devices")

    return change


def _connector_made(self: Any, accelerator: object = "auto", **given: Any) -> None:
    # Fabric's launcher and a strategy object can name an accelerator too.
    is_named = "LT_ACCELERATOR" in os.environ or not isinstance(given.get("strategy", ""), str)
    if accelerator in ("auto", "gpu", "cuda", DEVICE_TYPE) and not is_named:
        several = getattr(self.strategy, "parallel_devices", None)
        device = several[0] if several else self.strategy.root_device
        if device.type != DEVICE_TYPE:
            warn_of_choice("Lightning", device)


def _in_both(connector: str) -> list[Action]:
    return [
        *like_cuda(
            f"{connector}._choose_strategy",
            f"{connector}._check_strategy_and_fallback",
            f"{connector}._check_and_init_precision",
        ),
        after(f"{connector}.__init__", _connector_made),
    ]


_ACCELERATOR = ("CUDAAccelerator.setup_device", "CUDAAccelerator.get_parallel_devices")

_FABRIC: Changes = {
    "accelerators": [_register_in("ACCELERATOR_REGISTRY")],
    "accelerators.cuda": like_cuda(
        *_ACCELERATOR,
        "find_usable_cuda_devices",
        "num_cuda_devices",
        "is_cuda_available",
        "_is_ampere_or_later",
        "_check_cuda_matmul_precision",
        "_clear_cuda_memory",
    ),
    "connector": _in_both("_Connector"),
    "strategies.ddp": like_cuda("DDPStrategy.setup_module"),
    "strategies.fsdp": like_cuda("FSDPStrategy.setup_environment"),
    "plugins.precision.fsdp": like_cuda("FSDPPrecision.forward_context"),
    "utilities.seed": like_cuda("_collect_rng_states", "_set_rng_states"),
}

_TRAINER: Changes = {
    "accelerators": [_register_in("AcceleratorRegistry")],
    "accelerators.cuda": like_cuda(*_ACCELERATOR, "CUDAAccelerator.get_device_stats"),
    "callbacks.throughput_monitor": like_cuda("ThroughputMonitor._update"),
    "core.module": like_cuda("LightningModule.on_gpu"),
    "plugins.precision.fsdp": like_cuda("FSDPPrecision.forward_context"),
    "strategies.ddp": like_cuda("DDPStrategy._setup_model", "DDPStrategy._register_ddp_hooks"),
    "strategies.fsdp": like_cuda("FSDPStrategy.setup_environment"),
    "trainer.connectors.accelerator_connector": _in_both("_AcceleratorConnector"),
    "trainer.setup": like_cuda("_log_device_info"),
    "utilities.memory": like_cuda("is_cuda_out_of_memory", "garbage_collection_cuda"),
}

CHANGES: Changes = {
    f"{package}.{name}": changes
    for package, table in (
        ("lightning.fabric", _FABRIC),
        ("lightning_fabric", _FABRIC),
        ("lightning.pytorch", _TRAINER),
        ("pytorch_lightning", _TRAINER),
    )
    for name, changes in table.items()
}
