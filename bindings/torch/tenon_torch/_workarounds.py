"""What in PyTorch serves a new device badly, and has no hook for one."""

import torch
from torch.utils.flop_counter import flop_registry

from ._devices import DEVICE_TYPE
from ._patching import untraced


def install() -> None:
    _print_from_the_cpu()
    _avoid_fused_attention_layers()
    _count_the_flops_of_attention()


def _count_the_flops_of_attention() -> None:
    """FlopCounterMode has formulas only for CUDA's operators, whose first arguments are ours."""
    for suffix in ("", "_backward"):
        ours = getattr(torch.ops.aten, f"_scaled_dot_product_fused_attention_overrideable{suffix}")
        cudas = getattr(torch.ops.aten, f"_scaled_dot_product_flash_attention{suffix}")
        flop_registry.setdefault(ours, flop_registry[cudas])


def _avoid_fused_attention_layers() -> None:
    """For inference these would call fused operators, each of which runs a whole layer on the CPU,
    and would make nested tensors of padded batches.

    PyTorch's switch would change the CPU's results too. So where each lists the types of device
    that have those operators, it is made to read the name of a module in place of ours.
    """
    for function in (
        torch.nn.modules.activation._check_arg_device,
        torch.nn.TransformerEncoder.forward,
        torch.nn.TransformerEncoderLayer.forward,
    ):
        code = function.__code__
        names = ("__name__" if n == "_privateuse1_backend_name" else n for n in code.co_names)
        function.__code__ = code.replace(co_names=tuple(names))
    # The encoder asks this before it looks at the device.
    torch.library.impl(
        "aten::_nested_tensor_from_mask_left_aligned", "PrivateUse1", untraced(_is_left_aligned)
    )


def _is_left_aligned(batch: torch.Tensor, mask: torch.Tensor) -> bool:
    return bool((mask[:, 1:] <= mask[:, :-1]).all())


def _print_from_the_cpu() -> None:
    """As PyTorch does for XLA. On the device it would compile kernels, and count a fallback."""
    elements_as_text = torch._tensor_str._tensor_str

    def from_the_cpu(tensor: torch.Tensor, indent: int) -> object:
        is_ours = tensor.device.type == DEVICE_TYPE
        return elements_as_text(tensor.cpu() if is_ours else tensor, indent)

    torch._tensor_str._tensor_str = from_the_cpu
