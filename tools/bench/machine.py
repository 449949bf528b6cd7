"""What this machine has."""

import functools
import importlib.util
import json
import os
import shlex
import sys
from pathlib import Path

from timing import output_of

GPU = "cuda:0"
HOST = "host:0"


def sdk(path: str) -> Path | None:
    """That path under the folder that `make sdks` installs into, if it is there."""
    script = Path(__file__).parent.parent / "scripts/sdk-folder.sh"
    if not script.exists():  # The GPU bundle has none.
        return None
    found = Path(output_of(script).rstrip("\n"), path)
    return found if found.exists() else None


@functools.cache
def peer_python() -> str:
    """This interpreter if it has PyTorch, or else the one that `make sdks` installs."""
    if importlib.util.find_spec("torch"):
        return sys.executable
    if python := sdk("torch/bin/python"):
        return str(python)
    raise RuntimeError("the peers need PyTorch and transformers. `make sdks` installs them")


def compile_cpp(source: str, output: Path, *flags: str) -> None:
    """For a source of this folder that needs a peer's headers, which the build does not know."""
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    file = Path(__file__).with_name(source)
    output_of(*compiler, "-std=c++20", "-O2", "-DNDEBUG", file, "-o", output, *flags)


class Machine:
    def __init__(self, build: Path) -> None:
        listed = json.loads(output_of(build / "bin/tenon", "devices", "--json"))["devices"]
        self.devices = {device["id"]: device for device in listed}

    def name(self, device: str) -> str:
        return str(self.devices[device]["name"]) if device in self.devices else ""

    def describe(self) -> str:
        """As the manual names it."""
        ask = "import importlib.metadata as it; print(it.version('torch').partition('+')[0])"
        version = output_of(peer_python(), "-c", ask).strip()
        cpus = f"{len(os.sched_getaffinity(0))} cores of {self.name(HOST)}"
        if GPU not in self.devices:
            return f"{cpus} and no GPU, with PyTorch {version}"
        driver = self.devices[GPU]["driver"]
        return f"one {self.name(GPU)} and {cpus}, with {driver} and PyTorch {version}"
