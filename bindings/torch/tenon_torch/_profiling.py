"""Device time in torch.profiler, from the events that csrc/profiler.cpp puts around operators."""

import functools
from typing import Any

import torch
from torch.profiler import ProfilerActivity

from ._devices import DEVICE_TYPE, DEVICES, Cuda, index_of
from ._patching import Patches


def install() -> None:
    profile = torch.autograd.profiler.profile
    start = profile.__init__

    @functools.wraps(start)
    def with_events(self: Any, *args: Any, **options: Any) -> None:
        names_cuda = options.get("use_cuda") or options.get("use_device") == "cuda"
        if names_cuda and Cuda.is_redirected and not (options.get("use_kineto") and _is_traced()):
            options.pop("use_cuda", None)
            options["use_device"] = DEVICE_TYPE
        if options.get("use_device") == DEVICE_TYPE:
            # Kineto has no tracer for our devices, and the times belong to the CPU's records.
            options.update(use_kineto=False, use_cpu=True)
        start(self, *args, **options)

    profile.__init__ = with_events
    Patches().forward(torch.profiler.supported_activities, _supported_activities)


def _is_traced() -> bool:
    """Whether NVIDIA's tracer sees the current device's kernels, which it times better."""
    has_tracer = ProfilerActivity.CUDA in torch.autograd._supported_activities()
    return has_tracer and bool(DEVICES) and DEVICES[index_of(None)].plugin == "cuda"


def _supported_activities() -> set[ProfilerActivity]:
    """Those that a profile has by default."""
    is_cuda = Cuda.is_redirected or _is_traced()
    return {
        ProfilerActivity.CPU,
        ProfilerActivity.CUDA if is_cuda else ProfilerActivity.PrivateUse1,
    }
