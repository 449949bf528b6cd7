"""Runs PyTorch's own OpInfo samples on a Tenon device, and compares each with the CPU.

An operator passes natively if the device left none of its samples to the CPU, whether to the host
plugin or to PyTorch's kernels. The work is done in child processes, so a crash is reported as that
operator's failure, and the rest still run.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LISTS = tomllib.loads(Path(__file__).with_name("opinfo_exceptions.toml").read_text())
SET_ASIDE = {name: why for why, names in LISTS["set_aside"].items() for name in names}
EXCEPTIONS: dict[str, str] = LISTS["exceptions"]

KINDS = ("native", "host plugin", "fallback", "set aside", "failed")

# By operator: one of KINDS, and what there is to say about it.
Verdicts = dict[str, tuple[str, str]]


def work(options: argparse.Namespace) -> None:
    """Prints a verdict of "failed" before each operator, which the true one then replaces."""
    import opinfo_checks

    checker = opinfo_checks.Checker(options.device, options.dtype, options.also, options.samples)
    names = sorted(checker.operators)
    if unknown := set(options.only or ()) - set(names):
        sys.exit(f"OpInfo has no such operators in {options.dtype}: {', '.join(sorted(unknown))}")
    random.Random(options.seed).shuffle(names)
    names = [name for name in names if not options.only or name in options.only][: options.slice]
    for name in names[options.shard :: options.jobs][options.skip :]:
        print(json.dumps([name, "failed", "the process died"]), flush=True)
        verdict = ("set aside", SET_ASIDE[name]) if name in SET_ASIDE else checker.check(name)
        print(json.dumps([name, *verdict]), flush=True)


def run_shard(arguments: list[str], shard: int) -> Verdicts:
    verdicts: Verdicts = {}
    environment = os.environ | {"OMP_NUM_THREADS": "1", "TENON_FALLBACK": "allow"}
    while True:
        before = len(verdicts)
        command = [sys.executable, __file__, *arguments, f"--shard={shard}", f"--skip={before}"]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        for line in done.stdout.splitlines():
            if line.startswith('["'):
                name, kind, detail = json.loads(line)
                verdicts[name] = (kind, detail)
        if done.returncode == 0:
            return verdicts
        if len(verdicts) == before:
            sys.exit(f"a worker ended with {done.returncode} outside any operator:\n{done.stderr}")
        verdicts[name] = (
            "failed",
            f"the process died with {done.returncode}: {done.stderr[-500:]}",
        )


def report(device: str, verdicts: Verdicts) -> bool:
    """Whether every failure is a listed exception, and every listed exception still fails."""
    good = bool(verdicts)
    for name, (kind, detail) in sorted(verdicts.items()):
        if kind == "failed" and name in EXCEPTIONS and "the process died" not in detail:
            print(f"exception {name}: {EXCEPTIONS[name]}")
        elif kind == "failed" or name in EXCEPTIONS:
            good = False
            print(f"FAILED {name}: {detail if kind == 'failed' else 'it is listed, but passes'}")
    counts = Counter(kind for kind, _ in verdicts.values())
    print(f"{device}: {len(verdicts)} operators:", ", ".join(f"{counts[k]} {k}" for k in KINDS))
    return good


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", help="such as host:0")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--also", nargs="+", default=[], choices=["out", "in_place", "gradients"])
    parser.add_argument("--only", nargs="+", metavar="OPERATOR")
    parser.add_argument("--slice", type=int, metavar="N", help="only N operators, picked by --seed")
    parser.add_argument("--samples", type=int, metavar="N", help="only N samples of each, likewise")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--json", type=Path, help="write each operator's verdict there")
    parser.add_argument("--shard", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--skip", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.shard is not None:
        work(options)
        return 0
    with ThreadPoolExecutor(options.jobs) as pool:
        shards = pool.map(lambda shard: run_shard(arguments, shard), range(options.jobs))
        verdicts = {name: verdict for shard in shards for name, verdict in shard.items()}
    if options.json:
        options.json.write_text(json.dumps(verdicts, indent=1, sort_keys=True))
    return int(not report(options.device, verdicts))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
