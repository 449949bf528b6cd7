"""Ends a graph wherever a program orders its streams.

AOTAutograd drops a wait or Inductor moves it, and either may run a stream's work on another.
Between graphs each has the effect that it has in eager code.
"""

import functools
from typing import Any

from torch._dynamo import exc
from torch._dynamo.variables import streams

from .. import _platform
from .._patching import untraced

_ORDERING = {"wait_stream", "wait_event", "record_event", "record", "wait", "synchronize", "query"}


def _end_graph(what: str) -> None:
    exc.unimplemented(
        gb_type="Order between tenon streams",
        context=what,
        explanation="Waits, events and changes of stream run between compiled graphs.",
        hints=[],
    )


def _breaking_methods(kind: Any) -> None:
    usual = kind.call_method

    @functools.wraps(usual)
    def call_method(self: Any, tx: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        if name in _ORDERING:
            _end_graph(name)
        return usual(self, tx, name, *args, **kwargs)

    kind.call_method = call_method


def install() -> None:
    _breaking_methods(streams.StreamVariable)
    _breaking_methods(streams.EventVariable)
    streams.StreamContextVariable.enter = lambda self, tx: _end_graph("with stream")
    # Dynamo cannot follow a stream that is made from numbers, and would undo a change of stream.
    context = _platform.StreamContext
    choosers = _platform.set_stream, context.__enter__, context.__exit__
    for function in (_platform.current_stream, _platform.default_stream, *choosers):
        vars(untraced(function))["_torchdynamo_disable"] = True
