"""Trains two graphed modules around eager code. It knows of nothing but CUDA."""

import copy
import json

import torch
from torch import nn

torch.manual_seed(0)
on_cpu = (nn.Sequential(nn.Linear(8, 16), nn.GELU()), nn.Linear(16, 1))
batches = torch.randn(5, 32, 8)


def train(first: nn.Module, second: nn.Module, some: torch.Tensor) -> list[float]:
    optimizer = torch.optim.SGD([*first.parameters(), *second.parameters()], 0.05, momentum=0.9)
    losses = []
    for x in some:
        optimizer.zero_grad()
        hidden = first(x)
        loss = (second(hidden * 2 if x.sum() > 0 else hidden) - x[:, :1]).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


modules = tuple(copy.deepcopy(module).to("cuda") for module in on_cpu)
samples = (
    (torch.zeros(32, 8, device="cuda"),),
    (torch.zeros(32, 16, device="cuda", requires_grad=True),),
)
losses = train(*torch.cuda.make_graphed_callables(modules, samples), batches.cuda())
torch.testing.assert_close(losses, train(*on_cpu, batches), rtol=1e-4, atol=1e-4)
print(json.dumps(losses))
