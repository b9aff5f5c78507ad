"""What tests/gpu runs under torchrun: steps of data-parallel training on real devices, over NCCL."""
import contextlib
import json
import sys
import threading
import time

import torch
import torch.distributed as distributed


def augment():
    return sum(i * i for i in range(400_000))


def lose_the_way():
    threading.Event().wait()


mode = sys.argv[1]
distributed.init_process_group("nccl")
rank = distributed.get_rank()
torch.cuda.set_device(rank % torch.cuda.device_count())
layers = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(16))).cuda()
model, batch, times = torch.nn.parallel.DistributedDataParallel(layers), torch.randn(2048, 2048).cuda(), []
with torch.profiler.profile() if mode == "profiler" else contextlib.nullcontext() as profiler:
    for step in range(20 if profiler else 400):
        began = time.perf_counter()
        if mode == "slow" and rank == 1 and 200 <= step < 300:
            augment()
        if mode == "hang" and rank == 1 and step == 50:
            lose_the_way()
        loss = model(batch).square().mean()
        loss.backward()
        loss.item()
        times.append(time.perf_counter() - began)
kernels = profiler and sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profiler.events())
print(json.dumps({"step_s": sorted(times)[len(times) // 2], "profiled_kernels": kernels}))
distributed.destroy_process_group()
