"""accelerate, transformers, peft, diffusers and sentence-transformers."""

import functools
import os
import sys
from types import ModuleType
from typing import Any

import torch

from .. import _platform
from .._devices import DEVICE_TYPE, DEVICES
from .changes import Changes, after, like_cuda, rebind, warn_of_choice
from .retargeting import retarget


def _add_backend(constants: ModuleType) -> None:
    """accelerate has had this table since 1.16."""
    if hasattr(constants, "TORCH_DISTRIBUTED_BACKENDS") and torch.distributed.is_available():
        backend = torch.distributed.Backend.default_device_backend_map[DEVICE_TYPE]
        constants.TORCH_DISTRIBUTED_BACKENDS[DEVICE_TYPE] = backend


def _state_made(self: Any, **_: Any) -> None:
    if _shares_a_device(self):
        os.environ.setdefault("ACCELERATE_BYPASS_DEVICE_MAP", "true")
    is_named = self._cpu or "ACCELERATE_TORCH_DEVICE" in os.environ
    if self.device.type != DEVICE_TYPE and not is_named:
        warn_of_choice("accelerate", self.device)


def _shares_a_device(state: Any) -> bool:
    """With more ranks than devices, barriers and DistributedDataParallel are told of no device."""
    return bool(state.device.type == DEVICE_TYPE and state.local_process_index >= len(DEVICES))


def _wait_on_a_shared_device(module: ModuleType) -> None:
    wait = module.PartialState.wait_for_everyone

    @functools.wraps(wait)
    def wait_for_everyone(self: Any) -> Any:
        return torch.distributed.barrier() if _shares_a_device(self) else wait(self)

    module.PartialState.wait_for_everyone = wait_for_everyone


def _arguments_made(self: Any) -> None:
    if self.device.type == DEVICE_TYPE:
        self._n_gpu = 1  # No nn.DataParallel: the devices of one plugin can be a GPU and a CPU.
    elif not self.use_cpu:
        warn_of_choice("transformers.TrainingArguments", self.device)


def _pipeline_made(self: Any, device: object = None, **_: Any) -> None:
    was_left_to_it = device is None and getattr(self.model, "hf_device_map", None) is None
    if was_left_to_it and self.device.type != DEVICE_TYPE:
        warn_of_choice("transformers.pipeline", self.device)


def _check_choice(module: ModuleType) -> None:
    """peft and sentence-transformers each have one function that chooses."""
    chosen = (getattr(module, "infer_device", None) or module.get_device_name)()
    if not chosen.startswith(DEVICE_TYPE) and _platform.is_available():
        warn_of_choice(module.__name__, chosen)


def _accept_in_kernels(kernels: ModuleType) -> None:
    """transformers asks it for each layer's kernel, and keeps the layer if the device has none."""
    if hasattr(kernels, "kernelize"):  # Many a program has a module of this name.
        retarget(sys.modules[kernels.kernelize.__module__]._validate_device_type)


# Elsewhere the answer stays as it is, as it also lets CUDA's compiled extensions in.
_as_if_cuda = rebind("is_torch_cuda_available", _platform.is_available)

CHANGES: Changes = {
    "accelerate.accelerator": like_cuda("Accelerator.__init__"),
    "accelerate.checkpointing": like_cuda("save_accelerator_state", "load_accelerator_state"),
    "accelerate.commands.launch": like_cuda("_validate_launch_command"),
    "accelerate.state": [
        *like_cuda(
            "PartialState.default_device",
            "PartialState._prepare_backend",
            "PartialState.set_device",
        ),
        after("PartialState.__init__", _state_made),
        _wait_on_a_shared_device,
    ],
    "accelerate.utils.constants": [_add_backend],
    "accelerate.utils.dataclasses": like_cuda("InitProcessGroupKwargs.__post_init__"),
    "accelerate.utils.environment": like_cuda("get_current_device_type"),
    "accelerate.utils.imports": like_cuda("is_cuda_available", "is_bf16_available"),
    "accelerate.utils.memory": like_cuda("clear_device_cache"),
    "accelerate.utils.modeling": like_cuda(
        "get_max_memory", "get_balanced_memory", "get_grad_scaler"
    ),
    "accelerate.utils.random": like_cuda("set_seed"),
    "diffusers.pipelines.pipeline_utils": like_cuda("DiffusionPipeline.to"),
    "kernels": [_accept_in_kernels],
    "peft.utils.other": [*like_cuda("infer_device"), _check_choice],
    "sentence_transformers.base.model": like_cuda("BaseModel.start_multi_process_pool"),
    "sentence_transformers.util.environment": [*like_cuda("get_device_name"), _check_choice],
    "transformers.cache_utils": like_cuda("Cache.update"),
    "transformers.generation.utils": like_cuda("GenerationMixin._valid_auto_compile_criteria"),
    "transformers.integrations.accelerate": like_cuda("get_max_memory"),
    "transformers.modeling_attn_mask_utils": like_cuda(
        "_prepare_4d_causal_attention_mask_for_sdpa"
    ),
    "transformers.pipelines.base": [
        _as_if_cuda,
        *like_cuda("Pipeline.__init__", "Pipeline.device_placement"),
        after("Pipeline.__init__", _pipeline_made),
    ],
    "transformers.trainer": like_cuda("Trainer._save_rng_state", "Trainer._load_rng_state"),
    "transformers.trainer_pt_utils": like_cuda("distributed_broadcast_scalars"),
    "transformers.trainer_utils": [
        _as_if_cuda,
        *like_cuda("TrainerMemoryTracker.start", "TrainerMemoryTracker.stop"),
    ],
    "transformers.training_args": [
        *like_cuda("TrainingArguments._setup_devices"),
        rebind("is_torch_tf32_available", lambda: True),  # A device without it computes in f32.
        after("TrainingArguments.__post_init__", _arguments_made),
    ],
    "transformers.utils.import_utils": like_cuda("is_torch_bf16_gpu_available"),
    "transformers.utils.type_validators": like_cuda("device_validator"),
}
