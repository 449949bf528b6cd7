"""Tokens a second of transformers' GPT-2 on a Tenon device, beside the same on PyTorch's own.

Both sides run generate() unmodified, in one process and in turns. The last line is JSON.
"""

import argparse
import json
import statistics
import time
from typing import Any

import torch
from transformers import GPT2LMHeadModel

import tenon.torch

PROMPT = [464, 1266, 835, 284, 4654, 734, 5207, 286, 4898, 318]


def generate(model: Any, tokens: int) -> tuple[list[int], float]:
    """The new tokens, and how many came a second."""
    ids = torch.tensor([PROMPT], device=model.device)
    options = {"max_new_tokens": tokens, "min_new_tokens": tokens, "pad_token_id": 0}
    start = time.perf_counter()
    output = model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=False, **options)
    new = output[0, len(PROMPT) :].tolist()
    return new, tokens / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="the model's folder")
    parser.add_argument("--device", default="cuda:0", help="Tenon's name for the device")
    parser.add_argument("--torch-device", default="cuda:0", help="PyTorch's name for it")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--turns", type=int, default=7)
    args = parser.parse_args()

    tenon.torch.register([args.device])
    sides = [
        GPT2LMHeadModel.from_pretrained(args.folder).to(device)
        for device in ("tenon", args.torch_device)
    ]
    # Tokens are compared in float32, as rounding to halves can turn a close choice.
    ours, theirs = (generate(model, args.tokens)[0] for model in sides)
    if ours != theirs:
        raise SystemExit(f"the two sides disagree:\n{ours}\n{theirs}")
    for model in sides:
        generate(model.to(getattr(torch, args.dtype)), args.tokens)

    rates: tuple[list[float], list[float]] = ([], [])
    for turn in range(args.turns):
        for side in (turn % 2, 1 - turn % 2):
            rates[side].append(generate(sides[side], args.tokens)[1])
    our_rate, their_rate = map(statistics.median, rates)
    row = {"id": "G19", "ours": our_rate, "peer": their_rate, "unit": "tokens/s"}
    print(json.dumps(row | {"ratio": our_rate / their_rate, "fallbacks": tenon.torch.fallbacks()}))


if __name__ == "__main__":
    main()
