"""Measures the rows of workloads.py.

Each side has a process of its own, as a setting holds for a whole process, and torch.cuda has no
backward pass once Tenon is registered. Building a model and compiling its kernels take far longer
than timing it. So a round warms several workloads up side by side, each in a lane of processes, and
then times one after another while the rest sleep.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rows import ROWS, Case
from timing import race
from worker import Worker
from workloads import SETTINGS, WORKLOADS, family, row_id

PEER = "torch"
CONTEXT_GIB = 1  # What a process takes of the GPU's memory before it has any tensor.
SHORT_SECONDS = 2e-3  # A shorter operator is called ten times between two waits for the device.
RACE_SECONDS = 3  # Slow workloads get fewer turns, to stay near this.
# Dense products take a GPU to its power limit, and its lowered clock would slow the next side.
REST_SECONDS = 0.1

Lane = dict[str, Worker]  # By setting, and PEER.
Measured = Iterator[tuple[str, list[Case]]]


@dataclass(frozen=True, eq=False)
class Side:
    """A workload that is warm in a worker."""

    worker: Worker
    make: str
    results: str  # The file that has those of its first step.
    peak_bytes: int
    first_seconds: float

    def turn(self, calls: int, rest: float = 0) -> float:
        time.sleep(rest)
        return float(self.worker.call("side.turn", self.make, calls))


@dataclass
class Rounds:
    ids: list[str]
    new_worker: Callable[[dict[str, str]], Worker]  # It takes variables of the environment.
    gpu_gib: float
    rehearsal: bool
    folder: Path

    def settings(self, name: str) -> list[str]:
        return [setting for setting in SETTINGS if row_id(name, setting) in self.ids]

    def measure(self) -> Measured:
        """Gives each row as soon as it has it. One that fails is left out."""
        waiting = [name for name in WORKLOADS if self.settings(name)]
        used = {setting for name in waiting for setting in self.settings(name)}
        if not used:
            return
        # The peer compiles nothing, so it needs no CPU of its own for long.
        by_cpus = len(os.sched_getaffinity(0)) // len(used)
        count = max(1, min(by_cpus, int(self.gpu_gib / 6 / (len(used) + 1)), len(waiting)))
        room = 0.85 * self.gpu_gib / (len(used) + 1) - count * CONTEXT_GIB
        with ExitStack() as stack:
            lanes = [self.new_lane(stack) for _ in range(count)]
            while waiting:
                yield from self.round(dict(zip(take(waiting, count, room), lanes, strict=False)))

    def new_lane(self, stack: ExitStack) -> Lane:
        # torch.compile starts with nothing cached.
        alone = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_CACHE_DIR": str(self.folder / "inductor")}
        lane = {name: self.new_worker(alone | it.environment) for name, it in SETTINGS.items()}
        lane[PEER] = self.new_worker(alone)
        for worker in lane.values():
            stack.callback(worker.stop)
        return lane

    def round(self, lanes: dict[str, Lane]) -> Measured:
        start = time.perf_counter()
        jobs = [(name, side) for name in lanes for side in (PEER, *self.settings(name))]
        with ThreadPoolExecutor(len(jobs)) as pool:
            warming = {job: pool.submit(self.warm_up, lanes[job[0]], *job) for job in jobs}
        log(f"Warmed up {', '.join(lanes)} in {time.perf_counter() - start:.1f} s")
        for name in lanes:
            sides = {side: warming[name, side].result() for of, side in jobs if of == name}
            try:
                yield from self.race(name, sides)
            except RuntimeError as error:
                log(f"error: {name}: {error}")
        with ThreadPoolExecutor(len(jobs)) as pool:
            for name, side in jobs:
                if lanes[name][side].process is not None:
                    pool.submit(lanes[name][side].call, "side.release")

    def device(self, side: str) -> str:
        if side == PEER:
            return "cpu" if self.rehearsal else "cuda"
        device = SETTINGS[side].device
        return device.replace("cuda", "host") if self.rehearsal else device

    def warm_up(self, lane: Lane, name: str, side: str) -> list[Side]:
        """Gives none if it fails, and two for a peer that also runs FlashAttention-2."""
        worker, workload = lane[side], WORKLOADS[name]
        makes = [workload.make]
        if side == PEER and workload.flash:
            makes.append(workload.flash)
        try:
            if worker.process is None:
                worker.call("side.choose", self.device(side), side != PEER, self.rehearsal)
            files = {make: str(self.folder / f"{side}-{make}") for make in makes}
            return [Side(worker, *it, *worker.call("side.prepare", *it)) for it in files.items()]
        except RuntimeError as error:
            log(f"error: {name} on {side}: {error}")
            return []

    def race(self, name: str, sides: dict[str, list[Side]]) -> Measured:
        peers = sides.pop(PEER)
        pairs = {
            setting: (ours[0], peers[0 if setting == "cuda" else -1])
            for setting, ours in sides.items()
            if ours and peers
        }
        if not pairs:
            return
        right = {setting: agree(name, setting, *pair) for setting, pair in pairs.items()}
        times = self.time(name, [*peers, *(ours for ours, _ in pairs.values())])
        for setting, pair in pairs.items():
            id = row_id(name, setting)
            scale = {"ms": 1e3, "us": 1e6}[ROWS[id].unit]
            ours, theirs = (scale * times[side] for side in pair)
            if not right[setting]:
                log(f"error: {id} is wrong, so its ratio of {ours / theirs:.3f} does not count")
                continue
            yield id, [Case("", ours, theirs)]
            if f"{id}.cold" in self.ids:
                yield f"{id}.cold", [Case("", pair[0].first_seconds, pair[1].first_seconds)]
            if f"{id}.memory" in self.ids:
                # The CPU of a rehearsal counts no bytes.
                ours, theirs = (side.peak_bytes / 2**20 or 1 for side in pair)
                yield f"{id}.memory", [Case("", ours, theirs)]

    def time(self, name: str, sides: list[Side]) -> dict[Side, float]:
        first = [side.turn(1) for side in sides]
        calls = [10 if family(name) == "K" and it < SHORT_SECONDS else 1 for it in first]
        turns = 1 if self.rehearsal else max(3, min(7, int(RACE_SECONDS / sum(first))))
        rest = REST_SECONDS if family(name) == "K" else 0
        measures = (partial(side.turn, n, rest) for side, n in zip(sides, calls, strict=True))
        return dict(zip(sides, race(*measures, turns=turns, warm=0), strict=True))


def take(waiting: list[str], count: int, room: float) -> list[str]:
    """Removes the first workload, and as many more as fit in the GPU's memory beside it."""
    taken = [waiting.pop(0)]
    for name in list(waiting):
        if len(taken) < count and sum(WORKLOADS[it].gib for it in (*taken, name)) <= room:
            waiting.remove(name)
            taken.append(name)
    return taken


def agree(name: str, setting: str, ours: Side, peer: Side) -> bool:
    differences = ours.worker.call("side.compare", ours.results, peer.results)
    allowed = WORKLOADS[name].tolerance
    right = all(difference <= allowed for difference in differences)
    found = ", ".join(f"{difference:.1e}" for difference in differences[:6])
    verdict = "" if right else "error: "
    log(f"{verdict}{name} on {setting} differs from the peer by {found}, of {allowed:g} allowed")
    return right


def log(line: str) -> None:
    sys.stderr.write(line + "\n")
