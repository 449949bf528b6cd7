"""Tensors and operators on any device that has a Tenon plugin.

>>> import tenon
>>> x = tenon.tensor([[1.0, 2.0], [3.0, 4.0]])
>>> tenon.ops.relu(x @ x.T - 10).tolist()
[[0.0, 1.0], [1.0, 15.0]]

Importing it starts neither the runtime nor any driver.
"""

import importlib as _importlib
from types import ModuleType as _ModuleType
from typing import TYPE_CHECKING as _TYPE_CHECKING

from tenon import _core, fusion, ops, random, typing
from tenon._core import (
    AutocastSnapshot,
    Device,
    DType,
    Event,
    Function,
    Graph,
    Operator,
    Program,
    Stream,
    Tensor,
    current_stream,
    default_stream,
    define_operator,
    device,
    devices,
    empty,
    from_dlpack,
    operator,
    operators,
    set_device,
)
from tenon._creation import arange, full, ones, tensor, zeros
from tenon._dtypes import (
    bfloat16,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
)
from tenon._dtypes import bool_ as bool
from tenon._errors import (
    AlreadyExistsError,
    DeviceLostError,
    Error,
    InvalidArgumentError,
    InvalidStateError,
    KernelFaultError,
    NotFoundError,
    OutOfMemoryError,
    PluginWarning,
    UnsupportedError,
    WaitInterruptedError,
)
from tenon._packages import PluginPackage
from tenon._paths import get_cmake_dir, get_include, get_library_dir
from tenon._runtime import init, load_plugin, plugin_packages, report
from tenon._scopes import (
    AutocastState,
    CallOptions,
    autocast,
    autocast_state,
    call_options,
    capture,
    current_call_options,
    profiler_range,
    upcast_to_fp32,
)
from tenon.fusion import Fusion, fuse

__version__: str = _core.version()

__all__ = [
    "AlreadyExistsError", "AutocastSnapshot", "AutocastState", "CallOptions", "DType", "Device",
    "DeviceLostError", "Error", "Event", "Function", "Fusion", "Graph", "InvalidArgumentError",
    "InvalidStateError", "KernelFaultError", "NotFoundError", "Operator", "OutOfMemoryError",
    "PluginPackage", "PluginWarning", "Program", "Stream", "Tensor", "UnsupportedError",
    "WaitInterruptedError", "arange", "autocast", "autocast_state", "bfloat16", "bool",
    "call_options", "capture", "current_call_options", "current_stream", "default_stream",
    "define_operator", "device", "devices", "empty", "float16", "float32", "float64", "from_dlpack",
    "full", "fuse", "fusion", "get_cmake_dir", "get_include", "get_library_dir", "init", "int16",
    "int32", "int64", "int8", "load_plugin", "ones", "operator", "operators", "ops",
    "plugin_packages", "profiler_range", "random", "report", "set_device", "tensor", "typing",
    "uint8", "upcast_to_fp32", "zeros",
]  # fmt: skip

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> _ModuleType:
        # It imports PyTorch, so only when asked for.
        if name == "torch":
            return _importlib.import_module("tenon.torch")
        raise AttributeError(f"module 'tenon' has no attribute {name!r}")
