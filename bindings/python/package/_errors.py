"""An exception for each status of the C API."""


class Error(RuntimeError):
    """A call into Tenon failed. The text is the C API's message, and `status` its code."""

    status = 11


class InvalidArgumentError(Error, ValueError):
    """The call had no effect."""

    status = 3


class InvalidStateError(Error):
    """Not allowed now: during a capture, say, or in a forked child."""

    status = 4


class NotFoundError(Error, LookupError):
    """There is no such driver, device, operator or function."""

    status = 5


class AlreadyExistsError(Error):
    """The name is taken."""

    status = 6


class OutOfMemoryError(Error, MemoryError):
    """The device stays usable."""

    status = 7


class UnsupportedError(Error, NotImplementedError):
    """The device cannot do it."""

    status = 8


class KernelFaultError(Error):
    """A kernel met bad data, such as an index. The device stays usable."""

    status = 9


class DeviceLostError(Error):
    """Every later call on the device repeats the first cause."""

    status = 10


class WaitInterruptedError(Error):
    """Other code has had a wait given up. Ctrl-C raises KeyboardInterrupt instead."""

    status = 12


class NotAnArrayError(TypeError, AttributeError):
    """It has no __dlpack__, for which the array API has from_dlpack() raise AttributeError."""


class PluginWarning(RuntimeWarning):
    """An installed plugin is broken, and is left out."""


_BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}

for _kind in (Error, PluginWarning, *_BY_STATUS.values()):
    _kind.__module__ = "tenon"  # As tracebacks show it.


def error_for(status: int, message: str) -> Error:
    error = _BY_STATUS.get(status, Error)(message)
    error.status = status
    return error
