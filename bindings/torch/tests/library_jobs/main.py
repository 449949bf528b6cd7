"""Ordinary jobs with tiny random models. They leave the choice of device to their library.

main.py RESULTS [PATTERN...] writes what each job gave, and where its layers ran, as JSON.
"""

import contextlib
import fnmatch
import json
import os
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import torch

import of_accelerate
import of_diffusers
import of_lightning
import of_peft
import of_transformers
from shared import JOBS

__all__ = ["of_accelerate", "of_diffusers", "of_lightning", "of_peft", "of_transformers"]
IS_RANK = "LOCAL_RANK" in os.environ


def run(name):
    layers = set()

    def note(module, inputs, output):
        if isinstance(module, torch.nn.Linear) and not torch.compiler.is_compiling():
            layers.add((output.device.type, str(output.dtype)))

    torch.manual_seed(0)
    with (
        torch.nn.modules.module.register_module_forward_hook(note),
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        warnings.catch_warnings(record=True) as caught,
    ):
        try:
            parts = [torch.as_tensor(part).detach().cpu().flatten() for part in JOBS[name]()]
        except Exception:
            if IS_RANK:
                raise  # The others would wait for this one.
            return {"error": traceback.format_exc()}
        finally:
            of_accelerate.forget_state()
    return {
        "values": [part.tolist() for part in parts],
        "devices": sorted({device for device, _ in layers}),
        "dtypes": sorted({dtype for _, dtype in layers}),
        "warnings": [str(each.message) for each in caught if each.category is RuntimeWarning],
    }


def main(path, *patterns):
    results = {}
    for name in JOBS:
        is_asked = any(fnmatch.fnmatch(name, pattern) for pattern in patterns or ["*"])
        if is_asked and (name.endswith("_ranks") or not IS_RANK):
            results[name] = run(name)
    if os.environ.get("RANK", "0") == "0":
        Path(path).write_text(json.dumps(results))
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
