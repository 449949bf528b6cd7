"""Collectives on tenon tensors over Gloo, which sees copies of them in host memory."""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._pytree import tree_leaves, tree_map_only

from ._devices import DEVICE_TYPE
from ._patching import untraced

# Each writes its first argument, but for `send` and the barriers.
OPERATORS = [
    "broadcast_", "allreduce_", "allreduce_coalesced_", "reduce_", "allgather_", "_allgather_base_",
    "allgather_coalesced_", "allgather_into_tensor_coalesced_", "gather_", "scatter_",
    "reduce_scatter_", "_reduce_scatter_base_", "reduce_scatter_tensor_coalesced_", "alltoall_",
    "alltoall_base_", "barrier", "send", "recv_", "recv_any_source_",
]  # fmt: skip

_libraries: list[torch.library.Library] = []  # A library's kernels last as long as it does.


def install() -> None:
    if not dist.is_available():
        return
    dist.Backend.default_device_backend_map.setdefault(DEVICE_TYPE, "gloo")
    _keep_the_cpu_in_default_groups()
    library = torch.library.Library("c10d", "IMPL")
    _libraries.append(library)
    for name in OPERATORS:
        op = getattr(torch.ops.c10d, name).default
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # That a kernel is replaced.
            library.impl(op, untraced(_kernel(op)), "PrivateUse1", with_keyset=True)


def _keep_the_cpu_in_default_groups() -> None:
    """A group that names no backend would get one for the accelerator alone."""
    config = dist.distributed_c10d.BackendConfig
    configure = config.__init__

    def with_the_cpu(self: Any, backend: str) -> None:
        configure(self, backend)
        if backend == dist.Backend.UNDEFINED:
            self.device_backend_map.setdefault("cpu", dist.Backend("gloo"))

    config.__init__ = with_the_cpu


def _kernel(op: Any) -> Callable[..., Any]:
    direct = torch.library.get_kernel(op, "PrivateUse1")
    group_at = [argument.name for argument in op._schema.arguments].index("process_group")

    def kernel(keys: Any, *args: Any) -> Any:
        if _has_backend_of_its_own(dist.ProcessGroup.unbox(args[group_at])):
            return direct.call_boxed(keys, *args)
        return _through_host(op, args)

    return kernel


def _has_backend_of_its_own(group: Any) -> bool:
    """Whether the group has a vendor's backend for tenon. If that is Gloo, the CPU gets it too."""
    types = [device.type for device in group._device_types]
    if DEVICE_TYPE not in types:
        return False
    backend = group._get_backend(torch.device(DEVICE_TYPE))
    if backend.name() != "gloo":
        return True
    if "cpu" not in types:
        group._register_backend(torch.device("cpu"), dist.ProcessGroup.BackendType.GLOO, backend)
    return False


def _through_host(op: Any, args: tuple[Any, ...]) -> Any:
    on_host = tree_map_only(torch.Tensor, torch.Tensor.cpu, args)
    result = op(*on_host)
    name = op._opname
    if name == "send":
        return result
    boxed_work = result[-1] if isinstance(result, tuple) else result
    outputs = tree_leaves(args[0])
    streams = [torch.accelerator.current_stream(tensor.device) for tensor in outputs]

    def finish() -> None:
        dist.Work.unbox(boxed_work).wait()
        for stream, tensor, copy in zip(streams, outputs, tree_leaves(on_host[0]), strict=True):
            with stream, torch.inference_mode():
                tensor.copy_(copy)

    # DistributedDataParallel reads its gradients from the future, so that holds the device's.
    future = torch.futures.Future()
    if name == "recv_":
        # The matching send may come only after this call has returned.
        threading.Thread(
            target=_complete_future, args=(future, finish, outputs), daemon=True
        ).start()
    else:
        finish()
        future.set_result(outputs)
    if name == "recv_any_source_":
        return boxed_work  # Only that knows who sent.
    work = torch._C._distributed_c10d._create_work_from_future(future).boxed()
    return (args[0], work) if isinstance(result, tuple) else work


def _complete_future(future: Any, finish: Callable[[], None], outputs: list[torch.Tensor]) -> None:
    try:
        finish()
    except Exception as error:
        future.set_exception(error)
    else:
        future.set_result(outputs)
