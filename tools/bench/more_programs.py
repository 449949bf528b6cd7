"""Five more programs in the form of programs.py. They show how far its ten speak for others."""

import torch
import torch.nn.functional as F
import torchvision
import transformers
from torch import Tensor, nn

from programs import Form, Step


def convnext_train(form: Form) -> Step:
    images = form.images(form.pick(32, 2))
    labels = form.integers(len(images), below=1000)
    # The blocks' usual scale starts at 1e-6, which would hide their results from the check.
    model = torchvision.models.convnext_tiny(stochastic_depth_prob=0, layer_scale=0.1)
    return form.training(model, lambda model: F.cross_entropy(model(images), labels), mixed=False)


def residual_branch(width: int) -> nn.Module:
    def half() -> list[nn.Module]:
        return [nn.GroupNorm(32, width), nn.SiLU(), nn.Conv2d(width, width, 3, padding=1)]

    return nn.Sequential(*half(), *half())


class UNet(nn.Module):  # type: ignore[misc]
    """A level of a diffusion model's U-Net, and the levels under it."""

    def __init__(self, width: int, *deeper: int) -> None:
        super().__init__()
        self.before, self.after = residual_branch(width), residual_branch(width)
        self.under = None
        if deeper:
            self.under = nn.Sequential(
                nn.Conv2d(width, deeper[0], 3, stride=2, padding=1),
                UNet(*deeper),
                nn.Upsample(scale_factor=2),
                nn.Conv2d(deeper[0], width, 3, padding=1),
            )
            self.join = nn.Conv2d(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.before(x)
        if self.under is not None:
            x = self.join(torch.cat([x, self.under(x)], 1))
        return x + self.after(x)


def unet_infer(form: Form) -> Step:
    batch, side, widths = form.pick((16, 64, (320, 640, 1280)), (2, 8, (32, 64)))
    dtype = form.pick(torch.float16, torch.float32)
    latents = torch.randn(batch, 4, side, side).to(dtype, memory_format=torch.channels_last)
    latents = latents.to(form.device)
    model = nn.Sequential(
        nn.Conv2d(4, widths[0], 3, padding=1), UNet(*widths), nn.Conv2d(widths[0], 4, 3, padding=1)
    )
    model.to(memory_format=torch.channels_last)
    return form.inference(model, lambda model: model(latents), dtype)


def t5_train(form: Form) -> Step:
    """The first step has no dropout, as each device draws other numbers."""
    batch, length = form.pick((16, 512), (2, 32))
    tokens, labels = form.integers(batch, length), form.integers(batch, length // 4)
    config = transformers.T5Config(num_layers=form.pick(6, 1), decoder_start_token_id=0)

    def loss_of(model: nn.Module) -> Tensor:
        loss = model(tokens, labels=labels).loss
        if not model.training:
            model.train()
        return loss

    model = transformers.T5ForConditionalGeneration(config)
    step = form.training(model, loss_of)
    model.eval()
    return step


def swin_infer(form: Form) -> Step:
    images = form.images(form.pick(64, 1)).to(form.dtype)
    return form.inference(torchvision.models.swin_t(), lambda model: model(images))


def lstm_train(form: Form) -> Step:
    batch, length, width, words = form.pick((64, 128, 1024, 10000), (2, 8, 32, 100))
    tokens = form.integers(length + 1, batch, below=words)
    layers = nn.Embedding(words, width), nn.LSTM(width, width, 2), nn.Linear(width, words)

    def loss_of(model: nn.ModuleList) -> Tensor:
        embed, recur, predict = model
        states, _ = recur(embed(tokens[:-1]))
        return F.cross_entropy(predict(states).flatten(0, 1), tokens[1:].flatten())

    return form.training(nn.ModuleList(layers), loss_of, mixed=False)
