"""The types of what Tenon's functions accept."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias

from tenon._core import Device, DType, Tensor


class SupportsDLPack(Protocol):
    """An array of any library."""

    def __dlpack__(self) -> Any: ...


DeviceLike: TypeAlias = Device | str
"""A device, or its name: "cuda:0"."""

DTypeLike: TypeAlias = DType | str | type[Any]
"""A dtype or its name. Those of NumPy and PyTorch are understood too."""

Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
"""Sizes or axes. One needs no tuple."""

Operand: TypeAlias = Tensor | SupportsDLPack | SupportsFloat

_KeyPart: TypeAlias = SupportsIndex | slice | EllipsisType | None
Key: TypeAlias = Tensor | _KeyPart | tuple[_KeyPart, ...]

KernelParameter: TypeAlias = DTypeLike | int
"""tenon.Tensor for an address, a dtype for a number, or the size of a struct in bytes."""
