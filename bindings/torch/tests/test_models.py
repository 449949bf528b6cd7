"""Unmodified Hugging Face models, against the same on the CPU."""

import copy
import functools
import os
from pathlib import Path
from typing import Any

import pytest
import torch
import transformers

import support
import tenon.torch

PROMPT = [464, 1266, 835, 284, 4654, 734, 5207, 286, 4898, 318]


def gpt2() -> Any:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("TENON_GPT2_DIR") or cache / "tenon-gpt2")
    assert (folder / "model.safetensors").exists(), "scripts/fetch-gpt2.sh downloads the model"
    return transformers.GPT2LMHeadModel.from_pretrained(folder)


def llama() -> Any:
    """Its weights are large enough that the next token depends on all of the context."""
    config = transformers.LlamaConfig(
        vocab_size=8000,
        hidden_size=64,
        intermediate_size=176,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    return transformers.LlamaForCausalLM(config)


def greedy(model: Any, padded: bool) -> list[list[int]]:
    ids = torch.tensor([PROMPT, PROMPT[::-1]] if padded else [PROMPT])
    mask = torch.ones_like(ids)
    mask[1:, :3] = 0
    tokens: list[list[int]] = model.generate(
        ids.to(model.device),
        attention_mask=mask.to(model.device),
        do_sample=False,
        max_new_tokens=6,
        pad_token_id=0,
    ).tolist()
    return tokens


@functools.cache
def on_cpu(make: Any, padded: bool) -> tuple[Any, list[list[int]]]:
    model = make().eval()
    return model, greedy(model, padded)


@pytest.mark.parametrize(("make", "padded"), [(gpt2, False), (llama, False), (llama, True)])
def test_greedy_tokens_are_the_cpus(make: Any, padded: bool, device: torch.device) -> None:
    model, expected = on_cpu(make, padded)
    assert len(set(expected[0][len(PROMPT) :])) > 3
    assert greedy(copy.deepcopy(model).to(device), padded) == expected
    assert support.aten_fallbacks() == {}
    if not tenon.torch.device_id(device).startswith(("minimal", "sim")):
        assert tenon.torch.fallbacks() == {}
    torch.tenon.empty_cache()
