"""Measures rows for run.py, and ends at the first that fails, which may have ruined the device.

Its argument is JSON. For each row it appends a line of JSON to the file that `results` names.
"""

import dataclasses
import importlib
import json
import sys
import time
from pathlib import Path

from rows import ROWS, Setup


def main() -> None:
    job = json.loads(sys.argv[1])
    build = Path(job["build"])
    sys.path.append(str(build / "examples/gpt2"))
    for id in job["rows"]:
        start = time.perf_counter()
        module, function = ROWS[id].measure.split(".")
        setup = Setup(id, job["device"], build, Path(job["model"]), job["rehearsal"])
        cases = list(getattr(importlib.import_module(module), function)(setup))
        with open(job["results"], "a") as results:
            print(json.dumps([id, [dataclasses.asdict(case) for case in cases]]), file=results)
        print(f"Measured {id} in {time.perf_counter() - start:.1f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
