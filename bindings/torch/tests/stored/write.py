"""Writes what users store from PyTorch into a folder: python write.py stored/1.0

Each release's folder was written by that release, on a machine where register() gave two devices,
and never changes. test_stored.py opens them all.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import torch
from torch import nn

import tenon.torch


def new_model() -> nn.Module:
    model = nn.Sequential(nn.Embedding(4, 3), nn.LayerNorm(3), nn.Linear(3, 4))
    model[2].weight = model[0].weight
    return model


def step(model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    tokens = torch.arange(4, device=model[0].weight.device)
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(tokens), tokens.flip(0)).backward()
    optimizer.step()


def on_cpu(values: Any) -> Any:
    return torch.utils._pytree.tree_map_only(torch.Tensor, lambda x: x.cpu().clone(), values)


def training(device: str) -> dict[str, Any]:
    model = new_model().to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.1)
    step(model, optimizer)
    saved = pickle.loads(pickle.dumps((model.state_dict(), optimizer.state_dict())))
    twin = new_model().to(device)
    twin.load_state_dict(saved[0])
    twin_optimizer = torch.optim.AdamW(twin.parameters())
    twin_optimizer.load_state_dict(saved[1])
    step(twin, twin_optimizer)
    return {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "after_a_step": on_cpu(twin.state_dict()),
    }


def tensors(device: str) -> dict[str, Any]:
    whole = torch.arange(12.0, device=device).view(3, 4)
    dtypes = (torch.bool, torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.float64)
    stored = {"whole": whole, "column": whole[1:, 2]} | {str(t): whole.to(t) for t in dtypes}
    return {"stored": stored, "expected": on_cpu(stored)}


def random_states() -> dict[str, Any]:
    torch.manual_seed(2**63 + 5)
    torch.rand(9, device="tenon:1")
    generator = torch.Generator("tenon:1").manual_seed(7)
    torch.rand(3, device="tenon:1", generator=generator)
    saved = {"all": torch.tenon.get_rng_state_all(), "generator": pickle.dumps(generator)}
    return saved | {
        "next": [torch.rand(4, device=f"tenon:{index}").cpu() for index in range(2)],
        "next_of_generator": torch.randn(4, device="tenon:1", generator=generator).cpu(),
    }


def main(folder: Path) -> None:
    tenon.torch.register()
    torch.manual_seed(0)
    for index in range(2):
        device = f"tenon:{index}"
        torch.save(training(device) | tensors(device), folder / f"checkpoint_{index}.pt")
    torch.save(random_states(), folder / "random.pt")
    (folder / "tensor.pickle").write_bytes(pickle.dumps(torch.arange(3.0, device="tenon:1")))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
