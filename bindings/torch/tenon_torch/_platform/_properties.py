"""What a device is, and what it can do."""

import re
from dataclasses import dataclass

import torch

from .._devices import DEVICES, DeviceLike, bridge, index_of
from ._current import current_device


@dataclass(frozen=True)
class DeviceProperties:
    id: str
    name: str
    architecture: str
    total_memory: int
    multi_processor_count: int
    warp_size: int
    major: int
    minor: int

    @property
    def gcnArchName(self) -> str:
        return self.architecture


def get_device_properties(device: DeviceLike = None) -> DeviceProperties:
    found = DEVICES[index_of(device)]
    nvidia = re.match(r"sm_(\d+)", found.architecture)
    return DeviceProperties(
        found.id,
        found.name,
        found.architecture,
        found.memory_bytes,
        found.compute_units,
        found.lane_width,
        *divmod(int(nvidia[1]) if nvidia else 0, 10),
    )


def get_device_name(device: DeviceLike = None) -> str:
    return get_device_properties(device).name


def get_device_capability(device: DeviceLike = None) -> tuple[int, int]:
    """NVIDIA's compute capability. It is (0, 0) for a device that has none."""
    properties = get_device_properties(device)
    return properties.major, properties.minor


def get_arch_list() -> list[str]:
    """Those of the devices, as kernels are built for each when they are first run."""
    return sorted({found.architecture for found in DEVICES})


def can_device_access_peer(device: DeviceLike, peer_device: DeviceLike) -> bool:
    """A kernel takes only its own device's memory. Copies between any two work all the same."""
    index_of(device), index_of(peer_device)
    return False


def is_tf32_supported() -> bool:
    return get_device_capability() >= (8, 0)


def get_amp_supported_dtype() -> list[torch.dtype]:
    """Those of the current device, with its default first."""
    return [getattr(torch, name) for name in bridge.autocast_dtypes(current_device())]


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return torch.bfloat16 in get_amp_supported_dtype()
