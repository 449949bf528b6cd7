"""Making one function of a library take for Tenon the path that it has for CUDA.

Only names and constants change, so this holds across the library's releases. The function stays the
same object, so whoever has imported it already gets the change too.
"""

import dis
import functools
import re
from itertools import pairwise
from types import CodeType
from typing import Any

import torch

from .._devices import DEVICE_TYPE


def retarget(function: Any) -> None:
    """`function` may be a property, or have decorators."""
    if isinstance(function, property):
        function = function.fget
    elif isinstance(function, functools.cached_property):
        function = function.func
    while hasattr(function, "__wrapped__"):
        if hasattr(function, "cache_clear"):
            function.cache_clear()
        function = function.__wrapped__
    function.__code__ = _code(function.__code__)
    function.__defaults__ = _constant(function.__defaults__)


def _code(code: CodeType) -> CodeType:
    steps = list(pairwise(s for s in dis.get_instructions(code) if s.opcode != dis.EXTENDED_ARG))
    # What a device is looked up in keeps CUDA. Other tuples may be keys, whose number is fixed.
    lists = {first.arg for first, then in steps if _is_looked_up_in(first, then)}
    constants = tuple(
        (*each, DEVICE_TYPE) if at in lists else _constant(each)
        for at, each in enumerate(code.co_consts)
    )
    # One entry of the names would serve torch.cuda and torch.version.cuda alike.
    owners = [
        first.argval
        for first, then in steps
        if then.opcode in dis.hasname and then.argval == "cuda"
    ]
    renamed = {"cuda": DEVICE_TYPE} if all(owner == "torch" for owner in owners) else {}
    names = tuple(renamed.get(name, name) for name in code.co_names)
    return code.replace(co_consts=constants, co_names=names)


def _is_looked_up_in(load: dis.Instruction, use: dis.Instruction) -> bool:
    return (
        (load.opname, use.opname) == ("LOAD_CONST", "CONTAINS_OP")
        and isinstance(load.argval, tuple)
        and "cuda" in load.argval
    )


def _constant(value: Any) -> Any:
    if isinstance(value, CodeType):
        return _code(value)
    if isinstance(value, tuple):
        return tuple(map(_constant, value))
    if isinstance(value, frozenset):
        return value | {*map(_constant, value)}
    if isinstance(value, torch.device):
        return torch.device(_constant(str(value)))
    if not isinstance(value, str):
        return value
    if value == "nccl" and torch.distributed.is_available():
        return torch.distributed.Backend.default_device_backend_map[DEVICE_TYPE]
    if re.fullmatch(r"cuda(:\d*)?| \(cuda\)", value):
        return value.replace("cuda", DEVICE_TYPE)
    return "Tenon" if value == "CUDA" else value
