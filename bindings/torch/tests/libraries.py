"""Runs the jobs of library_jobs/ on a device, and holds each against the same on the CPU."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy

JOBS = Path(__file__).parent / "library_jobs/main.py"
COMMAND = (sys.executable, "-m", "tenon")
HALVES = {"bf16": "torch.bfloat16", "fp16": "torch.float16"}


def launcher(ranks):
    if ranks == 1:
        return [sys.executable]
    with socket.create_server(("127.0.0.1", 0)) as unused:
        place = ("--master-addr=127.0.0.1", f"--master-port={unused.getsockname()[1]}")
    return [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *place]


def results(command, patterns, **environment):
    """`command` is given a file for them, and the patterns. Its messages come back too."""
    usual = {"HF_HUB_OFFLINE": "1", "GLOO_SOCKET_IFNAME": "lo", "TENON_FALLBACK": "error"}
    with tempfile.NamedTemporaryFile("r") as file:
        done = subprocess.run(
            [*command, file.name, *patterns],
            env=os.environ | usual | environment,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, f"exit code {done.returncode}\n{done.stderr}"
        return json.load(file), done.stderr


def on_cpu(patterns):
    return results([sys.executable, JOBS], patterns, TENON_TORCH="off", CUDA_VISIBLE_DEVICES="")[0]


def on_device(device, patterns, mode, ranks=1, **environment):
    command = [*COMMAND, "run", "--device", device, "--", *launcher(ranks), JOBS]
    return results(command, patterns, TENON_TORCH=mode, **environment)


def check(name, ours, expected):
    assert "error" not in expected, f"on the CPU: {expected['error']}"
    assert "error" not in ours, ours["error"]
    assert (ours["devices"], expected["devices"]) == (["tenon"], ["cpu"]), ours["devices"]
    assert not ours["warnings"], ours["warnings"]
    half = HALVES.get(name.rpartition("_")[2])
    assert ours["dtypes"] == [half or "torch.float32"], ours["dtypes"]
    for part, wanted in zip(ours["values"], expected["values"], strict=True):
        scale = numpy.abs(wanted).max(initial=0)
        numpy.testing.assert_allclose(part, wanted, rtol=0, atol=(2e-2 if half else 1e-4) * scale)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", help="such as opencl:0")
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns, such as 'trainer*'")
    parser.add_argument("--modes", nargs="+", default=["on", "cuda"], help="values of TENON_TORCH")
    parser.add_argument("--ranks", type=int, default=1, help="with 2, only the jobs for torchrun")
    parser.add_argument("--fallback", default="error", help="`allow` for a device with no compiler")
    asked = parser.parse_args()
    expected, failures = on_cpu(asked.only), 0
    for mode in asked.modes:
        ours, messages = on_device(
            asked.device, asked.only, mode, asked.ranks, TENON_FALLBACK=asked.fallback
        )
        for name in ours:
            try:
                check(name, ours[name], expected[name])
                print(f"TENON_TORCH={mode} {name}: passed")
            except AssertionError as error:
                print(f"TENON_TORCH={mode} {name}: FAILED\n{error}")
                failures += 1
        account = [line for line in messages.splitlines() if "tenon: " in line or "adapt" in line]
        print(*account, sep="\n", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
