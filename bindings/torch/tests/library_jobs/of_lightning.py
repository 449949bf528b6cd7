"""Lightning's Trainer and Fabric."""

import importlib
import os

import torch
from torch.nn.functional import mse_loss

from shared import accelerator, job, perceptron, points, weights

RANKS = int(os.environ.get("WORLD_SIZE", 1))


def learner(package):
    class Learner(package.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = perceptron()

        def training_step(self, batch):
            loss = mse_loss(self.model(batch[0]), batch[1])
            self.log("loss", loss, on_epoch=True, sync_dist=True)
            return loss

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), 1e-2, eps=1e-3)

    return Learner()


def fitted(name="lightning.pytorch", **options):
    """An epoch is one batch, so that the order of the points does not count."""
    package = importlib.import_module(name)
    usual = dict(devices=RANKS, max_epochs=3, logger=False, enable_progress_bar=False)
    runner = package.Trainer(enable_model_summary=False, gradient_clip_val=1.0, **usual | options)
    model = learner(package)
    runner.fit(model, points(16 // RANKS))
    return [runner.callback_metrics["loss_epoch"], weights(model)]


@job
def lightning_ranks():
    return fitted(enable_checkpointing=False)


@job
def lightning_fp16():
    return fitted(precision="16-mixed", accelerator="gpu" if accelerator() else "cpu")


@job
def lightning_takes_the_accelerators_name():
    return fitted(accelerator=(accelerator() or torch.device("cpu")).type)


@job
def pytorch_lightning_bf16():
    return fitted("pytorch_lightning", precision="bf16-mixed")


def woven(**options):
    from lightning.fabric import Fabric

    fabric = Fabric(devices=RANKS, **options)
    fabric.launch()
    model = perceptron()
    model, optimizer = fabric.setup(model, torch.optim.SGD(model.parameters(), 0.1))
    losses = []
    for x, y in fabric.setup_dataloaders(points(4 // RANKS)):
        loss = mse_loss(model(x), y)
        fabric.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(fabric.all_reduce(loss.detach()).item())
    return [losses, weights(model)]


@job
def fabric_ranks():
    return woven()


@job
def fabric_bf16():
    return woven(precision="bf16-mixed")
