"""Rows that decode with GPT-2, and check their tokens against those of transformers."""

import importlib
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

import llama_cpp
from kernel_rows import torch_device
from rows import Case, Setup
from timing import race, seconds_each

# The example's scripts, which worker.py puts on the path.
program = importlib.import_module("program")
reference = importlib.import_module("reference")
PROMPT = next(iter(reference.PROMPTS.values()))


def seconds(model: Any, tokens: int) -> float:
    with torch.inference_mode():
        return seconds_each(lambda: reference.greedy(model, PROMPT, tokens))


def expect_same(ours: list[int], theirs: list[int]) -> None:
    if ours != theirs:
        raise RuntimeError(f"the two sides disagree:\n{ours}\n{theirs}")


def example(setup: Setup) -> Iterator[Case]:
    """Both sides count the steps after the first token, in the second of two texts."""
    tokens = setup.size(24, 3)
    model = reference.load(setup.model)
    expected = reference.greedy(model, PROMPT, tokens)

    def ours() -> float:
        result = program.generate(
            setup.build / "bin/tenon-gpt2",
            setup.model,
            [PROMPT, PROMPT],
            device=setup.device,
            dtype="f32",
            tokens=tokens,
        )
        expect_same(result.ids[1], expected)
        return float(result.tokens_per_second[1])

    def peer() -> float:
        ids, rate = llama.generate(PROMPT, tokens)
        expect_same(ids, expected)
        return rate

    with tempfile.TemporaryDirectory() as folder:
        llama = llama_cpp.Peer(model, Path(folder))
        our_rate, their_rate = race(ours, peer, turns=setup.size(5, 1), warm=0)
    yield Case("", our_rate, their_rate)


def bridge(setup: Setup) -> Iterator[Case]:
    import tenon.torch

    tokens = setup.size(32, 2)
    tenon.torch.register([setup.device])
    sides = [reference.load(setup.model).to(device) for device in ("tenon", torch_device(setup))]
    # Tokens are compared in float32, as rounding to halves can turn a close choice.
    expect_same(*(reference.greedy(model, PROMPT, tokens) for model in sides))
    halves = (partial(seconds, model.to(torch.bfloat16), tokens) for model in sides)
    ours, theirs = race(*halves, turns=setup.size(5, 1))
    yield Case("", tokens / ours, tokens / theirs)
