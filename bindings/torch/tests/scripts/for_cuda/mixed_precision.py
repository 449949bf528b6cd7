"""Trains under autocast, from a loss scale that overflows. It knows of nothing but CUDA."""

import copy
import json

import torch
from torch import nn

torch.manual_seed(0)
on_cpu = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1))
x = torch.randn(32, 8)


def train(model: nn.Module, device: str) -> tuple[list[float], float]:
    optimizer = torch.optim.SGD(model.parameters(), 0.05)
    scaler = torch.amp.GradScaler(device, init_scale=2.0**26, backoff_factor=2.0**-8)
    losses = []
    for _ in range(8):
        optimizer.zero_grad()
        with torch.autocast(device, torch.float16 if device == "cpu" else None):
            predicted = model(x.to(device))
            loss = nn.functional.mse_loss(predicted, x[:, :1].to(device))
        assert (predicted.dtype, loss.dtype) == (torch.float16, torch.float32)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    return losses, scaler.get_scale()


losses, scale = train(copy.deepcopy(on_cpu).cuda(), "cuda")
assert losses[0] == losses[1] > losses[-1] and scale < 2**26
torch.testing.assert_close((losses, scale), train(on_cpu, "cpu"), rtol=2e-3, atol=0)
print(json.dumps([*losses, scale]))
