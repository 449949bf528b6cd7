"""accelerate and safetensors."""

import sys

import torch
from torch.nn.functional import mse_loss

from shared import accelerator, job, perceptron, points, weights


def forget_state():
    if state := sys.modules.get("accelerate.state"):
        state.AcceleratorState._reset_state(reset_partial_state=True)


def prepared(dropout=0.0, **options):
    from accelerate import Accelerator, DataLoaderConfiguration

    split = DataLoaderConfiguration(split_batches=True)
    runner = Accelerator(cpu=not accelerator(), dataloader_config=split, **options)
    model = perceptron(dropout)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    return runner, *runner.prepare(model, optimizer, points())


def epoch(runner, model, optimizer, batches):
    losses = []
    for x, y in batches:
        with runner.accumulate(model):
            loss = mse_loss(model(x), y)
            runner.backward(loss)
            if runner.sync_gradients:
                runner.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        losses.append(runner.gather(loss.detach()[None]).mean().item())
    runner.wait_for_everyone()
    return [losses, weights(model)]


@job
def accelerate_ranks():
    return epoch(*prepared(gradient_accumulation_steps=2))


@job
def accelerate_bf16():
    return epoch(*prepared(mixed_precision="bf16"))


@job
def accelerate_fp16():
    runner, *rest = prepared(mixed_precision="fp16")
    assert not accelerator() or runner.scaler.is_enabled()
    return epoch(runner, *rest)


@job
def accelerate_resumes_with_the_same_dropout():
    runner, *rest = prepared(dropout=0.5)
    epoch(runner, *rest)
    runner.save_state("state")
    first = epoch(runner, *rest)
    runner.load_state("state")
    assert epoch(runner, *rest)[0] == first[0]
    return []


@job
def accelerate_finds_a_batch_size():
    from accelerate import Accelerator, find_executable_batch_size

    device = Accelerator().device

    @find_executable_batch_size(starting_batch_size=6)
    def train(size):
        torch.empty(2**50 if size > 4 else 1, device=device)
        return [[size], perceptron().to(device)(torch.ones(size, 16, device=device))]

    return train()


@job
def accelerate_dispatches_a_checkpoint():
    from accelerate import init_empty_weights, load_checkpoint_and_dispatch
    from safetensors.torch import save_file

    save_file(perceptron().state_dict(), "model.safetensors", {"format": "pt"})
    with init_empty_weights():
        model = perceptron()
    model = load_checkpoint_and_dispatch(model, "model.safetensors", device_map="auto")
    return [model(torch.ones(4, 16, device=model[0].weight.device))]


@job
def safetensors_loads_onto_the_device():
    from safetensors import safe_open
    from safetensors.torch import load_file, load_model, save_file, save_model

    device = accelerator() or torch.device("cpu")
    save_model(perceptron().to(device), "model.safetensors")
    model = perceptron().to(device).requires_grad_(False)
    model[0].weight.zero_()
    load_model(model, "model.safetensors", device=str(model[0].weight.device))
    x = torch.arange(64.0).view(4, 16)
    save_file({"x": x, "halves": x.bfloat16(), "empty": x[:0].clone()}, "x.safetensors")
    loaded = [*load_file("x.safetensors", device=device.type).values()]
    with safe_open("x.safetensors", framework="pt", device=device.type) as file:
        loaded += [file.get_slice("x")[1:3, 2:], file.get_tensor("x")]
    assert {each.device.type for each in loaded} == {device.type}
    return [*sorted(loaded, key=torch.numel), model(loaded[-1])]
