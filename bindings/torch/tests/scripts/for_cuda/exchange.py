"""Shares tensors by DLPack, with CuPy too where that is. It knows of nothing but CUDA."""

import importlib.util
import json

import numpy as np
import torch

x = torch.arange(6.0, device="cuda").view(2, 3) * 2
for shared in (torch.from_dlpack(x.t()), torch.from_dlpack(torch.utils.dlpack.to_dlpack(x))):
    assert shared.is_cuda and shared.data_ptr() == x.data_ptr()
    shared.add_(1)
assert x.flatten().tolist() == [2, 4, 6, 8, 10, 12]
print(json.dumps(np.from_dlpack(x, device="cpu").ravel().tolist()))

if importlib.util.find_spec("cupy") and x.__dlpack_device__()[0] == 2:
    import cupy

    with torch.cuda.stream(torch.cuda.Stream()):
        slow = torch.full((2048, 2048), 0.5, device="cuda")
        array = cupy.from_dlpack((slow @ slow)[:2, :3] / 512)
    back = torch.from_dlpack(array + cupy.from_dlpack(x))
    assert back.device == x.device and back.equal(x + 1)
    print(json.dumps((back * x).flatten().tolist()))
