"""Runs a GPT-2 of transformers on llama.cpp, in f32."""

import os
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from machine import compile_cpp, sdk
from timing import output_of

NAMES = {
    "wte": "token_embd",
    "wpe": "position_embd",
    "ln_f": "output_norm",
    "ln_1": "attn_norm",
    "attn.c_attn": "attn_qkv",
    "attn.c_proj": "attn_output",
    "ln_2": "ffn_norm",
    "mlp.c_fc": "ffn_up",
    "mlp.c_proj": "ffn_down",
}
ALIGNMENT = 32


def text(words: str) -> bytes:
    return struct.pack("<Q", len(words)) + words.encode()


def typed(value: str | int | float) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", 8) + text(value)
    return struct.pack("<II", 4, value) if isinstance(value, int) else struct.pack("<If", 6, value)


def write_gguf(model: Any, file: Path) -> None:
    """It has no tokenizer, and needs none."""
    config = model.config
    settings = {
        "general.architecture": "gpt2",
        "tokenizer.ggml.model": "none",
        "gpt2.vocab_size": config.vocab_size,
        "gpt2.context_length": config.n_positions,
        "gpt2.embedding_length": config.n_embd,
        "gpt2.feed_forward_length": config.n_inner or 4 * config.n_embd,
        "gpt2.block_count": config.n_layer,
        "gpt2.attention.head_count": config.n_head,
        "gpt2.attention.layer_norm_epsilon": config.layer_norm_epsilon,
    }
    weights = dict(model.transformer.named_parameters())
    head = b"GGUF" + struct.pack("<IQQ", 3, len(weights), len(settings))
    head += b"".join(text(key) + typed(value) for key, value in settings.items())
    data = bytearray()
    for name, weight in weights.items():
        ((layer, part, kind),) = re.findall(r"^(?:h\.(\d+)\.)?(.+)\.(weight|bias)$", name)
        # transformers keeps a layer's matrices with the outputs last, and GGUF with the inputs.
        array = (weight.t() if layer else weight).detach().numpy()
        head += text(f"blk.{layer}." * bool(layer) + f"{NAMES[part]}.{kind}")
        head += struct.pack(f"<I{array.ndim}QIQ", array.ndim, *array.shape[::-1], 0, len(data))
        data += array.tobytes() + bytes(-array.nbytes % ALIGNMENT)
    with file.open("wb") as out:
        out.writelines([head, bytes(-len(head) % ALIGNMENT), data])


class Peer:
    def __init__(self, model: Any, folder: Path) -> None:
        self.program, self.weights = folder / "llama-generate", folder / "model.gguf"
        write_gguf(model, self.weights)
        prefix = sdk("llama")
        flags = f"-isystem{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"
        compile_cpp("llama_generate.cpp", self.program, *flags, "-lllama")

    def generate(self, prompt: Sequence[int], tokens: int) -> tuple[list[int], float]:
        """The tokens, and how many it makes in a second, on a thread for each CPU."""
        numbers = len(os.sched_getaffinity(0)), tokens, *prompt
        rate, *ids = output_of(self.program, self.weights, *map(str, numbers)).split()
        return list(map(int, ids)), float(rate)
