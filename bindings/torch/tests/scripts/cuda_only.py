"""A training script that knows of nothing but CUDA."""

import io

import torch

assert torch.cuda.is_available() and torch.cuda.device_count() >= 1
assert torch.cuda.get_device_capability() >= (0, 0)
torch.cuda.set_device(0)
torch.manual_seed(0)
torch.cuda.manual_seed_all(0)

device = torch.device("cuda:0")
model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
scaler = torch.amp.GradScaler("cuda", init_scale=64)

side = torch.cuda.Stream(device)
with torch.cuda.stream(side):
    x = torch.randn(32, 8).pin_memory().cuda(non_blocking=True)
torch.cuda.current_stream().wait_stream(side)
x.record_stream(torch.cuda.current_stream())
y = x @ torch.ones(8, 1, device="cuda")
assert x.is_cuda and isinstance(torch.cuda.current_stream(), torch.cuda.Stream)

start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
start.record()
losses = []
for _ in range(20):
    with torch.cuda.nvtx.range("step"), torch.autocast("cuda"):
        predicted = model(x)
        assert predicted.dtype == torch.float16 and torch.is_autocast_enabled()
        loss = torch.nn.functional.mse_loss(predicted, y)
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    losses.append(loss.item())
end.record()
torch.cuda.synchronize(device)
assert losses[-1] < losses[0] / 5 and start.elapsed_time(end) > 0
assert 0 < torch.cuda.memory_allocated() <= torch.cuda.max_memory_allocated()

state = torch.cuda.get_rng_state()
first = torch.rand(4, device=device).tolist()
torch.cuda.set_rng_state(state)
with torch.device("cuda"):
    assert torch.rand(4).tolist() == first
torch.rand(4, device=device, generator=torch.Generator(device="cuda"))

file = io.BytesIO()
torch.save(y.cpu(), file)
file.seek(0)
assert torch.load(file, map_location="cuda").device == y.cpu().to("cuda").device == y.device
print("trained on", torch.cuda.get_device_name())
