"""Backward passes run on the thread that asks for them, as they do on the CPU.

PyTorch would hand them to a thread for each device. Ctrl-C cannot reach those, and they are started
only once, so a device that came after the first backward pass would have none.
"""

from typing import Any

import torch


class _Engine(torch._C._ImperativeEngine):  # type: ignore[misc]
    def run_backward(self, *args: Any, **kwargs: Any) -> Any:
        with torch.autograd.set_multithreading_enabled(False):
            return super().run_backward(*args, **kwargs)


def install() -> None:
    torch.autograd.Variable._execution_engine = _Engine()
