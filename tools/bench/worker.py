"""A process that calls functions of this folder for run.py.

It reads a line of JSON for each call, and answers with one. It ends at the first failure, which may
have ruined the device.
"""

import contextlib
import importlib
import json
import os
import select
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rows import ROWS, Setup


@dataclass
class Worker:
    """The first call starts the process, and so does the first after a failure."""

    python: str
    timeout: float  # The seconds that one call may take.
    environment: dict[str, str] = field(default_factory=dict)
    cpus: int | None = None
    process: subprocess.Popen[str] | None = None

    def call(self, function: str, *arguments: object) -> Any:
        if self.process is None:
            self.process = subprocess.Popen(
                [self.python, __file__, json.dumps(self.cpus)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | self.environment,
                text=True,
            )
        calls, answers = self.process.stdin, self.process.stdout
        assert calls and answers
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps([function, arguments]), file=calls, flush=True)
        in_time = select.select([answers], [], [], self.timeout)[0]
        if in_time and (answer := answers.readline()):
            return json.loads(answer)
        self.stop()
        cause = "failed, as shown above" if in_time else f"took more than {self.timeout:g} s"
        raise RuntimeError(f"{function} {cause}")

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            self.process = None


def measure(id: str, device: str, build: str, model: str, rehearsal: bool) -> list[dict[str, Any]]:
    sys.path.append(f"{build}/examples/gpt2")
    setup = Setup(id, device, Path(build), Path(model), rehearsal)
    return [vars(case) for case in find(ROWS[id].measure)(setup)]


def find(name: str) -> Any:
    module, function = name.split(".")
    return getattr(importlib.import_module(module), function)


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: json.loads(sys.argv[1])])
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints is no answer.
    for line in sys.stdin:
        function, arguments = json.loads(line)
        print(json.dumps(find(function)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main()
