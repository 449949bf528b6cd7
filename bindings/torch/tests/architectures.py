"""Takes training steps with tiny models from transformers, timm, torchvision and diffusers.

An architecture passes if its loss and gradients on a Tenon device are those on the CPU, and if the
device left nothing to the CPU. zoo/ defines them. A name is LIBRARY/MODEL, as in transformers/t5.
"""

import argparse
import sys

import sweeps


def work(options: argparse.Namespace) -> None:
    import torch

    import architecture_checks
    import tenon.torch
    import zoo

    tenon.torch.register([options.device])
    torch.backends.cudnn.allow_tf32 = False
    device = tenon.torch.device(options.device)

    def check(name: str) -> sweeps.Verdict:
        make = zoo.ARCHITECTURES[name]
        make = architecture_checks.compiled(make) if options.compiled else make
        return architecture_checks.check(make, device, options.autocast)

    sweeps.work(options, zoo.ARCHITECTURES, check)


def main(arguments: list[str]) -> int:
    parser = sweeps.parser(__doc__)
    parser.add_argument("--autocast", action="store_true", help="take the last step in bfloat16")
    options = parser.parse_args(arguments)
    if options.shard is not None:
        work(options)
        return 0
    verdicts = sweeps.run(__file__, arguments, options)
    failed = sorted(name for name, (kind, _) in verdicts.items() if kind != "native")
    for name in failed:
        print(f"FAILED {name}:", *verdicts[name])
    print(f"{options.device}: {len(verdicts) - len(failed)} of {len(verdicts)} architectures pass")
    return int(bool(failed) or not verdicts)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
