"""Runs PyTorch's own OpInfo samples on a Tenon device, and compares each with the CPU.

An operator passes natively if the device left none of its samples to the CPU, whether to the host
plugin or to PyTorch's kernels. The form `errors` is OpInfo's wrong calls, and samples in dtypes
that neither the CPU nor CUDA takes: the device must refuse what the CPU does.
"""

import argparse
import sys
import tomllib
from collections import Counter
from pathlib import Path

import sweeps

LISTS = tomllib.loads(Path(__file__).with_name("opinfo_exceptions.toml").read_text())
SET_ASIDE = {name: why for why, names in LISTS["set_aside"].items() for name in names}
EXCEPTIONS: dict[str, str] = LISTS["exceptions"]

FORMS = ("out", "views", "in_place", "gradients", "errors")
KINDS = ("native", "host plugin", "fallback", "set aside", "failed")


def work(options: argparse.Namespace) -> None:
    import opinfo_checks

    checker = opinfo_checks.Checker(options.device, options.dtype, options.also, options.samples)
    if options.compiled:
        checker.compile_from_now_on()
    sweeps.work(
        options,
        checker.operators,
        lambda name: ("set aside", SET_ASIDE[name]) if name in SET_ASIDE else checker.check(name),
    )


def report(device: str, verdicts: sweeps.Verdicts) -> bool:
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
    parser = sweeps.parser(__doc__)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--also", nargs="+", default=[], choices=FORMS)
    parser.add_argument("--samples", type=int, metavar="N", help="only N samples of each, likewise")
    options = parser.parse_args(arguments)
    if options.shard is not None:
        work(options)
        return 0
    return int(not report(options.device, sweeps.run(__file__, arguments, options)))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
