"""Under torchrun: each rank trains on its share of the batch, and must end as one process does."""

import copy

import torch
import torch.distributed as dist
from torch import Tensor, nn

import tenon.torch


def train(model: nn.Module, x: Tensor, y: Tensor) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(10):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()


def new_model(seed: int) -> nn.Module:
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(6, 12), nn.LayerNorm(12), nn.GELU(), nn.Linear(12, 2))


dist.init_process_group("gloo")
rank, ranks = dist.get_rank(), dist.get_world_size()
tenon.torch.register(["sim:0", "sim:1"])
device = tenon.torch.device(f"sim:{rank}")

alone = new_model(seed=0)
x, y = torch.randn(8, 6), torch.randn(8, 2)
train(alone, x, y)
unusual = {"gradient_as_bucket_view": True, "find_unused_parameters": True}
for options in ({"device_ids": [rank]}, unusual):
    # Only rank 0 starts with the right weights.
    shared = nn.parallel.DistributedDataParallel(new_model(seed=rank).to(device), **options)
    train(shared, x.chunk(ranks)[rank].to(device), y.chunk(ranks)[rank].to(device))
    torch.testing.assert_close(copy.deepcopy(shared.module).cpu().state_dict(), alone.state_dict())

# Small buckets have Dynamo cut the graph at each. The host has a compiler.
host = tenon.torch.device("host:0")
dist._DEFAULT_FIRST_BUCKET_BYTES = 64
shared = nn.parallel.DistributedDataParallel(new_model(seed=rank).to(host), bucket_cap_mb=1e-4)
train(torch.compile(shared), x.chunk(ranks)[rank].to(host), y.chunk(ranks)[rank].to(host))
torch.testing.assert_close(shared.module.cpu().state_dict(), alone.state_dict())

mine = torch.tensor([rank + 1.0], device=device)
gathered = torch.empty(ranks, device=device)
dist.all_gather_into_tensor(gathered, mine)
assert gathered.tolist() == [1, 2]

# A group that has Gloo for tenon alone, as init_process_group() makes when it is given no backend.
group = dist.new_group(backend="tenon:gloo")
parts = [torch.empty_like(mine) for _ in range(ranks)]
dist.all_gather(parts, mine, group)
dist.all_reduce(gathered, dist.ReduceOp.PRODUCT, group, async_op=True).wait()
assert torch.cat([*parts, gathered]).tolist() == [1, 2, 1, 4]

received = torch.empty_like(mine)
for work in [dist.irecv(received, 1 - rank), dist.isend(mine, 1 - rank)]:
    work.wait()
assert received.item() == 2 - rank

with tenon.torch.redirect_cuda():
    group = dist.new_group(backend="nccl", device_id=torch.device("cuda", rank))
    dist.all_reduce(mine, group=group)
assert mine.item() == 3

dist.barrier()
dist.destroy_process_group()
print(f"rank {rank} has the weights of one process")
