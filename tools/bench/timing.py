"""Takes the measures of two sides in turns."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path

Measure = Callable[[], float]
Work = Callable[[], object]


def race(*sides: Measure, turns: int, warm: int = 1) -> list[float]:
    """The median of each side. They take turns at going first."""
    figures: list[list[float]] = [[] for _ in sides]
    for turn in range(warm + turns):
        for place in range(len(sides)):
            side = (turn + place) % len(sides)
            figures[side].append(sides[side]())
    return [statistics.median(each[warm:]) for each in figures]


def seconds_each(work: Work, calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def output_of(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=env)
    if done.returncode != 0:
        raise RuntimeError(
            f"{command[0]} exited with {done.returncode}\n{done.stdout}{done.stderr}"
        )
    return done.stdout
