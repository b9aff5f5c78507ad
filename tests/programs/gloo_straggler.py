"""Rank 1 has more to do in every step. Then a collective times out on rank 0, which goes on, and at last fails."""
import datetime
import time

import torch
import torch.distributed as distributed


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


distributed.init_process_group("gloo")
rank, values = distributed.get_rank(), torch.ones(100_000)
impatient = distributed.new_group(timeout=datetime.timedelta(seconds=3))
for _ in range(100):
    work(0.005 + 0.03 * rank)
    distributed.all_reduce(values)
if rank == 1:
    time.sleep(600)
try:
    distributed.broadcast(values, 1, group=impatient)
except RuntimeError:
    time.sleep(6)
raise SystemExit(3)
