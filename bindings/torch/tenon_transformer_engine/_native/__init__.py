"""What stands in for transformer_engine_torch, the compiled half of TransformerEngine.

Its functions have the names and the parameters that the Python half calls them with. They run on
PyTorch's operators and on Tenon's fusions, and none waits for the device.
"""

from .._refusals import stand_in
from . import activations, enums, norms, optimizers, products, quantization, rotary, sequences
from .calls import NAME, SERVED

_ = activations, norms, optimizers, products, quantization, rotary, sequences  # They fill SERVED.

# TransformerEngine takes an old library for one that lacks a feature.
_ABSENT = ("get_cudnn_version", "get_cublasLt_version", "get_cublasLt_build_version")

_names = enums.ENUMS | SERVED | dict.fromkeys(_ABSENT, lambda: 0)
_names["get_num_cublas_streams"] = lambda: 1
globals().update(_names)
__all__ = list(_names)


def __getattr__(name: str) -> type:
    if name in ("flash_attention", "get_attention_backend"):  # It asks any plugin for these.
        raise AttributeError(f"module {NAME!r} has no attribute {name!r}")
    return stand_in(NAME, name)
