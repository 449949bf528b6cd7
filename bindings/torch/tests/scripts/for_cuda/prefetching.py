"""Uploads each batch on one stream while another computes. It knows of nothing but CUDA."""

import json

import torch

torch.manual_seed(0)
batches, weight = torch.randn(6, 64, 64), torch.randn(64, 64) / 8
device = torch.device("cuda", torch.cuda.current_device())
uploads, main = torch.cuda.Stream(device, priority=-1), torch.cuda.current_stream()
start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
on_device, sums = weight.to(device), torch.empty(6, pin_memory=True)

start.record()
for number, batch in enumerate(batches):
    with torch.cuda.stream(uploads):
        x = batch.pin_memory().to(device, non_blocking=True)
        arrived = uploads.record_event()
    main.wait_event(arrived)
    x.record_stream(main)
    sums[number].copy_((x @ on_device).tanh().square().mean(), non_blocking=True)
end.record()
end.synchronize()

assert end.query() and start.elapsed_time(end) > 0 and sums.is_pinned()
torch.testing.assert_close(sums, (batches @ weight).tanh().square().mean((1, 2)))
print(json.dumps(sums.tolist()))
