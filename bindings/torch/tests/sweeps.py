"""Checks many named cases on a device, in child processes.

A crash is reported as that case's failure, and the rest still run. A script parses its arguments
with parser(), and calls run(). That starts the script again with --shard, where it calls work().
"""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Its kind, such as "native" or "failed", and what there is to say about it.
Verdict = tuple[str, str]
Verdicts = dict[str, Verdict]


def parser(description: str) -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(description=description)
    common.add_argument("device", help="such as host:0")
    common.add_argument("--only", nargs="+", metavar="NAME")
    common.add_argument("--slice", type=int, metavar="N", help="only N of them, picked by --seed")
    common.add_argument("--seed", type=int, default=0)
    common.add_argument("--jobs", type=int, default=1)
    common.add_argument("--json", type=Path, help="write each verdict there")
    common.add_argument("--compiled", action="store_true", help="through torch.compile")
    common.add_argument("--as-gpu", action="store_true", help="with the kernels of a GPU, if so")
    common.add_argument("--shard", type=int, help=argparse.SUPPRESS)
    common.add_argument("--skip", type=int, help=argparse.SUPPRESS)
    return common


def work(
    options: argparse.Namespace, known: Iterable[str], check: Callable[[str], Verdict]
) -> None:
    """Prints a verdict of "failed" before each case, which the true one then replaces."""
    names = sorted(known)
    if unknown := set(options.only or ()) - set(names):
        sys.exit(f"there is no such case: {', '.join(sorted(unknown))}")
    random.Random(options.seed).shuffle(names)
    names = [name for name in names if not options.only or name in options.only][: options.slice]
    import compiling

    with compiling.planned_as_for_a_gpu() if options.as_gpu else contextlib.nullcontext():
        for name in names[options.shard :: options.jobs][options.skip :]:
            print(json.dumps([name, "failed", "the process died"]), flush=True)
            print(json.dumps([name, *check(name)]), flush=True)


def run_shard(command: list[str]) -> Verdicts:
    verdicts: Verdicts = {}
    environment = os.environ | {"OMP_NUM_THREADS": "1", "TENON_FALLBACK": "allow"}
    while True:
        before = len(verdicts)
        done = subprocess.run(
            [*command, f"--skip={before}"], capture_output=True, text=True, env=environment
        )
        for line in done.stdout.splitlines():
            if line.startswith('["'):
                name, kind, detail = json.loads(line)
                verdicts[name] = (kind, detail)
        if done.returncode == 0:
            return verdicts
        if len(verdicts) == before:
            sys.exit(f"a worker ended with {done.returncode} outside any case:\n{done.stderr}")
        verdicts[name] = (
            "failed",
            f"the process died with {done.returncode}: {done.stderr[-500:]}",
        )


def run(script: str, arguments: list[str], options: argparse.Namespace) -> Verdicts:
    commands = [[sys.executable, script, *arguments, f"--shard={n}"] for n in range(options.jobs)]
    with ThreadPoolExecutor(options.jobs) as pool:
        shards = pool.map(run_shard, commands)
        verdicts = {name: verdict for shard in shards for name, verdict in shard.items()}
    if options.json:
        options.json.write_text(json.dumps(verdicts, indent=1, sort_keys=True))
    return verdicts
