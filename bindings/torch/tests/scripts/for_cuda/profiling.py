"""Profiles a few steps on a schedule. It knows of nothing but CUDA."""

import json
import tempfile
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile, record_function, schedule

x = torch.ones(128, 128, device="cuda")
with profile(
    activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA],
    schedule=schedule(wait=1, warmup=1, active=3, repeat=1),
    record_shapes=True,
) as profiled:
    for _ in range(5):
        with record_function("layer"):
            torch.mm(x, x).softmax(-1)
        torch.cuda.synchronize()
        profiled.step()

averages = {each.key: each for each in profiled.key_averages() if each.cpu_time_total > 0}
operators = [averages["aten::mm"], averages["aten::_softmax"]]
assert all(each.self_device_time_total > 0 for each in operators)
assert averages["layer"].device_time_total >= operators[0].device_time_total
assert "aten::mm" in profiled.key_averages().table(sort_by="cuda_time_total")
with tempfile.TemporaryDirectory() as folder:
    profiled.export_chrome_trace(f"{folder}/trace.json")
    assert "aten::mm" in Path(folder, "trace.json").read_text()
print(json.dumps([each.count for each in operators]))
