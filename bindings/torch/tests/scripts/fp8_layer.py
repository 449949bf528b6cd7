"""The example of docs/transformer-engine.md."""

import torch

import tenon.transformer_engine  # noqa: F401

# isort: split
import transformer_engine.pytorch as te

layer = te.TransformerLayer(64, 256, 4, params_dtype=torch.bfloat16)
optimizer = te.optimizers.FusedAdam(layer.parameters(), master_weights=True)
x = torch.randn(16, 2, 64, dtype=torch.bfloat16, device="cuda")
with te.autocast():  # Products in fp8, with delayed scales.
    y = layer(x)
y.float().square().mean().backward()
optimizer.step()
