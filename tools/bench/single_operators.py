"""Single operators at the sizes that models use, in the form of programs.py."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from programs import Form, Step


def normal(form: Form, *shape: int, dtype: Any = torch.bfloat16) -> Tensor:
    return torch.randn(shape).to(dtype).to(form.device)


def both_ways(function: Callable[..., Tensor], *inputs: Tensor) -> Step:
    leaves = [each.requires_grad_() for each in inputs]

    def step() -> tuple[Tensor, ...]:
        out = function(*leaves)
        return out, *torch.autograd.grad(out, leaves, torch.ones_like(out))

    return step


def matmul(form: Form) -> Step:
    size = form.pick(4096, 64)
    a, b = normal(form, size, size), normal(form, size, size)
    return lambda: (a @ b.T,)


def queries_keys_values(form: Form) -> list[Tensor]:
    return [normal(form, *form.pick((4, 16, 2048, 128), (1, 2, 64, 32))) for _ in range(3)]


def causal(*inputs: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(*inputs, is_causal=True)


def attention(form: Form) -> Step:
    inputs = queries_keys_values(form)
    return lambda: (causal(*inputs),)


def attention_both_ways(form: Form) -> Step:
    return both_ways(causal, *queries_keys_values(form))


def flash_attention(form: Form) -> Step:
    step: Step = sdpa_kernel(SDPBackend.FLASH_ATTENTION)(attention(form))
    return step


def flash_attention_both_ways(form: Form) -> Step:
    step: Step = sdpa_kernel(SDPBackend.FLASH_ATTENTION)(attention_both_ways(form))
    return step


def convolution(form: Form) -> Step:
    batch, channels, side = form.pick((32, 128, 56), (2, 8, 8))
    x, weight = normal(form, batch, channels, side, side), normal(form, channels, channels, 3, 3)
    return lambda: (F.conv2d(x, weight, padding=1),)


def layer_norm(form: Form) -> Step:
    rows, width = form.pick((8192, 4096), (8, 64))
    return both_ways(
        lambda x, weight, bias: F.layer_norm(x, (width,), weight, bias),
        normal(form, rows, width),
        normal(form, width),
        normal(form, width),
    )


def cross_entropy(form: Form) -> Step:
    rows, classes = form.pick((4096, 50257), (8, 101))
    labels = form.integers(rows, below=classes)
    scores = normal(form, rows, classes, dtype=torch.float32)
    return both_ways(lambda x: F.cross_entropy(x, labels), scores)


def embedding(form: Form) -> Step:
    count, words, width = form.pick((8192, 32000, 1024), (16, 100, 32))
    tokens = form.integers(count, below=words)
    table = normal(form, words, width, dtype=torch.float32)
    return both_ways(lambda weight: F.embedding(tokens, weight), table)


def sort(form: Form) -> Step:
    x = normal(form, 8, form.pick(128256, 300), dtype=torch.float32)
    return lambda: tuple(x.sort())


def adamw(form: Form) -> Step:
    shapes = [(768, 3072), (3072,), (768, 768), (768,)] * form.pick(37, 1)
    weights = [normal(form, *shape, dtype=torch.float32).requires_grad_() for shape in shapes]
    for weight in weights:
        weight.grad = normal(form, *weight.shape, dtype=torch.float32)
    optimizer = torch.optim.AdamW(weights)

    def step() -> tuple[Tensor, ...]:
        optimizer.step()
        return tuple(weights[::7])

    return step


def scaled_mm(form: Form) -> Step:
    size = form.pick(8192, 64)
    a, b = (normal(form, size, size, dtype=torch.float8_e4m3fn) for _ in range(2))
    scales = [torch.tensor(scale).to(form.device) for scale in (0.5, 0.125)]
    return lambda: (torch._scaled_mm(a, b.T, *scales, out_dtype=torch.bfloat16),)
