"""Backward passes run on the thread that asks for them, as they do on the CPU.

PyTorch would hand them to a thread for each device, which its first backward pass starts. Ctrl-C
cannot reach those threads, and a device that came later would have none. Once they exist, a forked
child can run no backward pass, even on the CPU.
"""

import re
import sys
from typing import Any

import torch

from ._devices import bridge


def _is_compiled() -> bool:
    """Compiled autograd starts no threads, and cannot compile a pass over no tensors."""
    module = sys.modules.get("torch._dynamo.compiled_autograd")
    return module is not None and bool(module.compiled_autograd_enabled)


def _explain_missing_stream(error: RuntimeError) -> None:
    """The engine keeps streams for one type of accelerator, and asserts that others have them."""
    if re.match(r"[^\n]*stream[^\n]* INTERNAL ASSERT FAILED", str(error)):
        raise RuntimeError(
            "A backward pass cannot go through torch.cuda's own tensors once Tenon is registered, "
            'as PyTorch has one accelerator in a process. Move the model to "tenon", or have '
            '"cuda" mean that with TENON_TORCH=cuda or tenon.torch.redirect_cuda().'
        ) from None


class _Engine(torch._C._ImperativeEngine):  # type: ignore[misc]
    def __init__(self) -> None:
        self._has_started = False
        self._unused_leaf = torch.zeros((), device="cpu", requires_grad=True)

    def run_backward(self, *args: Any, **kwargs: Any) -> Any:
        if not self._has_started and not _is_compiled():
            self._start_without_threads()
        try:
            with torch.autograd.set_multithreading_enabled(False):
                return super().run_backward(*args, **kwargs)
        except RuntimeError as error:
            _explain_missing_stream(error)
            raise

    def _start_without_threads(self) -> None:
        """By a pass over no tensors."""
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            try:
                bridge.hide_devices(True)
                super().run_backward((), (), False, False, (self._unused_leaf,), True, False)
            finally:
                bridge.hide_devices(False)
        self._has_started = True


def install() -> None:
    torch.autograd.Variable._execution_engine = _Engine()
