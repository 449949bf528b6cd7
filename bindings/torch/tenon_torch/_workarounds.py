"""What in PyTorch serves a new device badly, and has no hook for one."""

import atexit
import time
from contextlib import suppress
from pathlib import Path

import torch

from ._devices import DEVICE_TYPE


def install() -> None:
    _print_from_the_cpu()
    # For inference nn.Transformer's layers would call fused operators, each of which runs a whole
    # layer on the CPU, and would make nested tensors of padded batches. The switch is global.
    torch.backends.mha.set_fastpath_enabled(False)
    atexit.register(_let_autograd_settle)


def _print_from_the_cpu() -> None:
    """As PyTorch does for XLA. On the device it would compile kernels, and count a fallback."""
    elements_as_text = torch._tensor_str._tensor_str

    def from_the_cpu(tensor: torch.Tensor, indent: int) -> object:
        is_ours = tensor.device.type == DEVICE_TYPE
        return elements_as_text(tensor.cpu() if is_ours else tensor, indent)

    torch._tensor_str._tensor_str = from_the_cpu


def _let_autograd_settle() -> None:
    """Waits, for a second at most, until autograd's threads for the devices are idle.

    Such a thread frees Python objects after backward() has returned. If it is still waiting for the
    GIL when the interpreter ends, the process aborts.
    """
    deadline = time.monotonic() + 1
    while time.monotonic() < deadline:
        time.sleep(0.001)
        if not any(map(_is_busy_with_autograd, Path("/proc/self/task").glob("*/stat"))):
            return


def _is_busy_with_autograd(stat: Path) -> bool:
    with suppress(OSError):  # The thread may have ended.
        name, _, rest = stat.read_bytes().rpartition(b") ")
        return b"(pt_autograd" in name and not rest.startswith(b"S")
    return False
