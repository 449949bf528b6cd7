"""Compares the training step of one architecture on a device with the same on the CPU."""

import re
import traceback
import warnings
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

import compiling
import tenon.torch
from sweeps import Verdict
from zoo import Example, Maker

LOSS_TOLERANCE = 1e-4
# Of each parameter's gradient, by its norm. One that should be zero is all rounding error, so none
# counts as smaller than SMALLEST_SHARE of the whole model's.
GRADIENT_TOLERANCE = 1e-3
SMALLEST_SHARE = 1e-2
# Rounding may put a value on the other side of a ReLU's corner, or make another value a maximum.
# That depends on the weights and inputs, and a fault does not, so a model gets this many draws.
DRAWS = 3


def drawn(make: Maker, seed: int) -> Example:
    """Parameters that start constant are varied, as a scale of zero would hide a whole branch."""
    torch.manual_seed(seed)
    model, inputs = make()
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad and parameter.min() == parameter.max():
                parameter += 0.1 * torch.randn_like(parameter)
    return model.train(), inputs


def turn_dropout_off(model: nn.Module) -> None:
    """And what else draws random numbers, which a device does not share with the CPU."""
    for module in model.modules():
        for settings in vars(module), getattr(getattr(module, "config", None), "__dict__", {}):
            for name, value in settings.items():
                if isinstance(value, float) and re.search("^p$|drop|jitter|mask_.*_prob", name):
                    settings[name] = 0.0


def loss_of(example: Example, device: torch.device) -> Tensor:
    """The model's own, or else how far its outputs are from seeded noise."""
    model, inputs = example
    outputs = model.to(device)(**tree_map_only(Tensor, lambda x: x.to(device), inputs))
    if isinstance(outputs, dict):
        if "loss" in outputs:
            return outputs["loss"].mean()
        outputs = dict(outputs)
    noise = torch.Generator().manual_seed(0)
    return sum(
        nn.functional.mse_loss(each.float(), torch.randn(each.shape, generator=noise).to(device))
        for each in tree_leaves(outputs)
        if isinstance(each, Tensor) and each.requires_grad
    )


def loss_and_gradients(example: Example, device: torch.device) -> tuple[float, dict[str, Tensor]]:
    model = example[0]
    turn_dropout_off(model)
    loss = loss_of(example, device)
    loss.backward()
    parameters = model.named_parameters()
    return loss.item(), {
        name: p.grad.cpu().double() for name, p in parameters if p.grad is not None
    }


def difference(make: Maker, seed: int, device: torch.device) -> str | None:
    """Says what is not as on the CPU."""
    cpu_loss, expected = loss_and_gradients(drawn(make, seed), torch.device("cpu"))
    loss, gradients = loss_and_gradients(drawn(make, seed), device)
    if not abs(loss - cpu_loss) <= LOSS_TOLERANCE * abs(cpu_loss):
        return f"the loss is {loss}, and not {cpu_loss}"
    if names := gradients.keys() ^ expected.keys():
        return f"only one side has a gradient for {min(names)}"
    smallest = SMALLEST_SHARE * nn.utils.get_total_norm(expected.values())
    for name, wanted in reversed(expected.items()):
        error = (gradients[name] - wanted).norm() / wanted.norm().maximum(smallest)
        if not error <= GRADIENT_TOLERANCE:
            return f"the gradient of {name} is off by {error:.1e} of its norm"
    return None


def train(example: Example, device: torch.device, autocast: bool) -> None:
    """A whole step, with the model's dropout."""
    model = example[0]
    with torch.autocast(device.type, torch.bfloat16, enabled=autocast):
        loss = loss_of(example, device)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
    torch.optim.AdamW(model.parameters()).step()
    assert all(p.cpu().isfinite().all() for p in model.parameters()), "a weight is not finite"


def compiled(make: Maker) -> Maker:
    """Its models are compiled where they run on a Tenon device."""

    def forward(eager: Any, compiled: Any, model: nn.Module, **inputs: Any) -> Any:
        return (eager if next(model.parameters()).is_cpu else compiled)(**inputs)

    def make_compiled() -> Example:
        model, inputs = make()
        model.forward = partial(forward, model.forward, compiling.compiled(model.forward), model)
        return model, inputs

    return make_compiled


def check(make: Maker, device: torch.device, autocast: bool = False) -> Verdict:
    tenon.torch.reset_fallbacks()
    try:
        with warnings.catch_warnings(action="ignore"):
            for seed in range(DRAWS):
                if not (wrong := difference(make, seed, device)):
                    break
            else:
                return "failed", wrong
            train(drawn(make, seed), device, autocast)
    except Exception:
        return "failed", traceback.format_exc(-2)[-1000:]
    if fallbacks := tenon.torch.fallbacks():
        return "fallback", " ".join(sorted(fallbacks))
    return "native", f"at draw {seed + 1}"
