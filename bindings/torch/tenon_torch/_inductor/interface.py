"""The device as Dynamo and Inductor ask about it."""

from typing import Any

from torch._dynamo.device_interface import DeviceInterface

from .. import _platform
from .._platform._current import exchange_device


class Interface(DeviceInterface):  # type: ignore[misc]
    device, Event, Stream = _platform.device, _platform.Event, _platform.Stream

    class Worker:
        set_device = staticmethod(_platform.set_device)
        current_device = staticmethod(_platform.current_device)
        get_device_properties = staticmethod(_platform.get_device_properties)

    current_device = staticmethod(_platform.current_device)
    set_device = staticmethod(_platform.set_device)
    exchange_device = maybe_exchange_device = staticmethod(exchange_device)
    device_count = staticmethod(_platform.device_count)
    is_available = staticmethod(_platform.is_available)
    stream = staticmethod(_platform.stream)
    current_stream = staticmethod(_platform.current_stream)
    set_stream = staticmethod(_platform.set_stream)
    synchronize = staticmethod(_platform.synchronize)
    is_bf16_supported = staticmethod(_platform.is_bf16_supported)
    memory_allocated = staticmethod(_platform.memory_allocated)

    @staticmethod
    def _set_stream_by_id(**identity: int) -> None:
        _platform.set_stream(_platform.Stream(None, 0, **identity))

    @staticmethod
    def get_compute_capability(device: Any = None) -> int:
        major, minor = _platform.get_device_capability(device)
        return 10 * major + minor
