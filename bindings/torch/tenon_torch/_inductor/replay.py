"""mode="reduce-overhead": a compiled graph's launches, captured once and then replayed.

A recording has the addresses of its tensors built in. It reads an input in place while that stays
where it is, and otherwise from a copy. It hands out its own outputs, so it is not replayed while
anything holds one of them. Another recording serves then, and no result is ever overwritten.
"""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from .. import _platform
from .tensors import distinct

Call = Callable[[list[Any]], Sequence[Any]]

# Of one graph. Past them, what none serves runs launch by launch.
MOST_RECORDINGS = 64
_MOST_ALIKE = 4  # For the same inputs.
_MOST_WASTED = 8  # Recordings in a row whose inputs were gone before a second replay.
_COPIED_BYTES = 1 << 20  # A result of up to this is copied out, so it may be kept for nothing.

# The forward recordings, by the addresses of what they return. A backward pass finds those there.
_returned = weakref.WeakValueDictionary[int, "_Recording"]()


def _users(storage: torch.UntypedStorage) -> int:
    return int(torch._C._storage_Use_Count(storage._cdata))


def _storage_id(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


class _Recording:
    def __init__(self, owner: "_Replayer", inputs: list[Any], copied: list[int]) -> None:
        self._copies = {}
        own = list(inputs)
        for at in copied:
            own[at] = inputs[at].new_empty_strided(inputs[at].shape, inputs[at].stride())
            self._copies[at] = distinct(own[at])
        self._graph = _platform.CUDAGraph()
        with _platform.graph(self._graph):
            results = list(owner.call(list(own)))

        # A view of an input is made again from each call's own, as it must hold that one alive.
        sources = {
            _storage_id(it): at
            for at, it in enumerate(own)
            if isinstance(it, Tensor) and at not in self._copies
        }
        self._sources = [StorageWeakRef(own[at].untyped_storage()) for at in sources.values()]
        self.replays = 0
        self._makers: list[Callable[[list[Any]], Any]] = []
        lent = {}
        for at, result in enumerate(results):
            if not isinstance(result, Tensor):
                self._makers.append(_constant(result))
            elif (source := sources.get(_storage_id(result))) is not None:
                self._makers.append(_view_of(source, own[source], result))
            elif at in owner.visible and _is_cheap_to_copy(result, results):
                self._makers.append(_copy_of(result))
            else:
                self._makers.append(_alias_of(result))
                lent[_storage_id(result)] = result.untyped_storage()
            if isinstance(result, Tensor) and not owner.is_backward:
                _returned[result.data_ptr()] = self
        del own, results
        result = None
        self._lent = [(storage, _users(storage)) for storage in lent.values()]

    def is_outdated(self) -> bool:
        """Whether only its graph still keeps the memory of an input."""
        return any(source.expired() for source in self._sources)

    def is_free(self) -> bool:
        return all(_users(storage) <= count for storage, count in self._lent)

    def __call__(self, inputs: list[Any]) -> list[Any]:
        if self._copies:
            given = [distinct(inputs[at]) for at in self._copies]
            torch._foreach_copy_(list(self._copies.values()), given)
        self._graph.replay()
        self.replays += 1
        return [make(inputs) for make in self._makers]


def _is_cheap_to_copy(result: Tensor, results: list[Any]) -> bool:
    """Results that share memory must go on sharing it."""
    sharing = sum(
        isinstance(it, Tensor) and _storage_id(it) == _storage_id(result) for it in results
    )
    is_dense = torch._prims_common.is_non_overlapping_and_dense_or_false(result)
    return bool(result.nbytes <= _COPIED_BYTES and sharing == 1 and is_dense)


def _constant(value: Any) -> Callable[[list[Any]], Any]:
    return lambda inputs: value


def _copy_of(result: Tensor) -> Callable[[list[Any]], Tensor]:
    return lambda inputs: result.clone()


def _alias_of(result: Tensor) -> Callable[[list[Any]], Tensor]:
    return lambda inputs: result.data


def _view_of(source: int, base: Tensor, result: Tensor) -> Callable[[list[Any]], Tensor]:
    if result is base:
        return lambda inputs: inputs[source]
    dtype, layout = result.dtype, (result.storage_offset(), result.shape, result.stride())
    return lambda inputs: (
        inputs[source].new_empty(0, dtype=dtype).set_(inputs[source].untyped_storage(), *layout)
    )


class _Replayer:
    def __init__(
        self, call: Call, index: int, mutated: list[int], visible: list[int], is_backward: bool
    ) -> None:
        self.call, self.visible, self.is_backward = call, set(visible), is_backward
        self._index, self._mutated = index, set(mutated)
        self._lock = threading.Lock()
        self._addresses: dict[int, int] = {}  # Of the inputs that have not moved yet.
        self._moving: set[int] = set()
        self._seen: set[tuple[Any, ...]] = set()
        self._recordings: dict[tuple[Any, ...], list[_Recording]] = {}
        self._can_record, self._wasted = True, 0

    def _place_of(self, at: int, tensor: Tensor) -> int | None:
        """The address at which a recording would read it, or None if it would read a copy."""
        address: int = tensor.data_ptr()
        if at in self._mutated or isinstance(tensor, torch.nn.Parameter):
            return address
        if self.is_backward and address in _returned:
            return address
        if at not in self._moving and self._addresses.setdefault(at, address) != address:
            self._moving.add(at)
            self._recordings.clear()
        return None if at in self._moving else address

    def _drop_outdated(self) -> None:
        for key, alike in list(self._recordings.items()):
            if alike[0].is_outdated():
                del self._recordings[key]
                self._seen.discard(key)
                self._wasted = self._wasted + 1 if alike[0].replays == 1 else 0
        self._can_record &= self._wasted < _MOST_WASTED

    def _recording_for(self, inputs: list[Any]) -> _Recording | None:
        places = [
            self._place_of(at, it) if isinstance(it, Tensor) else it for at, it in enumerate(inputs)
        ]
        stream = torch.accelerator.current_stream(self._index).stream_id
        key = stream, torch.is_inference_mode_enabled(), *places
        alike = self._recordings.get(key, [])
        for recording in alike:
            if recording.is_free():
                return recording
        self._drop_outdated()
        count = sum(map(len, self._recordings.values()))
        if not self._can_record or count >= MOST_RECORDINGS or len(alike) >= _MOST_ALIKE:
            return None
        if key not in self._seen:  # Its first run builds kernels, and may be its last.
            self._seen = {key} if len(self._seen) >= 16 * MOST_RECORDINGS else self._seen | {key}
            return None
        copied = [
            at for at, it in enumerate(inputs) if isinstance(it, Tensor) and places[at] is None
        ]
        _platform.synchronize(self._index)  # An earlier fault is for the caller to hear of.
        try:
            with _platform.device(self._index):
                recording = _Recording(self, inputs, copied)
        except RuntimeError:
            # It waits for the device, uses the CPU or lacks memory. Nothing has run.
            self._can_record = False
            return None
        self._recordings[key] = [*alike, recording]
        return recording

    def __call__(self, inputs: list[Any]) -> Sequence[Any]:
        if not _platform.is_current_stream_capturing():
            with self._lock:
                if (recording := self._recording_for(inputs)) is not None:
                    results = recording(inputs)
                    inputs.clear()
                    return results
        return self.call(inputs)


def replayed(call: Call, *facts: Any) -> Call:
    """Inductor wants a plain function."""
    replayer = _Replayer(call, *facts)
    return lambda inputs: replayer(inputs)
