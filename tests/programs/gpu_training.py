"""Steps of host work, collectives and a wait for the device, on the stand-in for NCCL."""
import ctypes
import os
import sys
import threading
import time
from pathlib import Path

nccl, fault, steps = ctypes.CDLL(sys.argv[1]), sys.argv[2], int(sys.argv[3])
ctypes.CDLL("libcuda.so.1")
rank = int(os.environ["RANK"])


def load_batch():
    time.sleep(0.01)


def augment():
    time.sleep(0.03)  # Work on the CPU would be mixed up with whatever else runs on the machine.


def lose_the_way():
    threading.Event().wait()


def use(device, memory):
    with open(f"users{device}", "a") as users:
        print(os.getpid(), memory, file=users)


use(3 * rank, 9 << 30)
if rank:
    use(0, 500 << 20)
nccl.pretend_init(rank, 2)
assert nccl.pretend_wait(1) == 401
nccl.pretend_collective(b"Broadcast", 100, b"ncclInt8")
nccl.pretend_message(b"Recv" if rank else b"Send", 50, 1 - rank)
for step in range(steps):
    load_batch()
    if fault == "slow" and rank == 1 and steps // 2 <= step < 3 * steps // 4:
        augment()
    if fault == "hang" and rank == 1 and step == 7:
        lose_the_way()
    if fault == "hot" and rank == 1 and step in (steps // 2, 3 * steps // 4):
        (Path.touch if step == steps // 2 else Path.unlink)(Path("hot3"))
    nccl.pretend_collective(b"AllReduce", 1000, b"ncclBfloat16")
    nccl.pretend_collective(b"ReduceScatter", 10, b"ncclFloat32")
    nccl.pretend_wait(None)
