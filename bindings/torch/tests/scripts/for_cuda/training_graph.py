"""Captures a whole training step, and replays it on new batches. It knows of nothing but CUDA."""

import copy
import json

import torch
from torch import nn

torch.manual_seed(0)
on_cpu = nn.Sequential(nn.Embedding(20, 16), nn.Linear(16, 16), nn.LayerNorm(16), nn.Linear(16, 20))
batches = torch.randint(20, (8, 32))


def step(model: nn.Module, optimizer: torch.optim.Optimizer, tokens: torch.Tensor) -> torch.Tensor:
    loss = nn.functional.cross_entropy(model(tokens), tokens)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return loss.detach()


def eagerly(model: nn.Module, optimizer: torch.optim.Optimizer, some: torch.Tensor) -> list[float]:
    losses = []
    for tokens in some:
        losses.append(step(model, optimizer, tokens).item())
        optimizer.zero_grad()
    return losses


reference = copy.deepcopy(on_cpu)
expected = eagerly(reference, torch.optim.AdamW(reference.parameters(), 0.01), batches)
for fused in (False, True):
    model = copy.deepcopy(on_cpu).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, capturable=True, fused=fused or None)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        losses = eagerly(model, optimizer, batches[:3].cuda())
    torch.cuda.current_stream().wait_stream(side)

    tokens, graph = batches[0].cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step(model, optimizer, tokens)
    for batch in batches[3:]:
        tokens.copy_(batch)
        graph.replay()
        losses.append(loss.item())
    torch.testing.assert_close(losses, expected, rtol=1e-4, atol=1e-4)
    print(json.dumps(losses))

# Each replay draws new numbers, which are those that eager calls draw from the same seed.
ones, noise = torch.ones(1000, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(noise, pool=graph.pool()):
    kept = nn.functional.dropout(ones, 0.5)
torch.cuda.manual_seed(1)
masks = [noise.replay() or kept.clone() for _ in range(3)]
torch.cuda.manual_seed(1)
assert all(mask.equal(nn.functional.dropout(ones, 0.5)) for mask in masks)
assert not masks[0].equal(masks[1]) and all(abs(mask.mean() - 1) < 0.2 for mask in masks)
