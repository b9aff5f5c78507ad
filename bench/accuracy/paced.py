"""Steps that are mostly a sleep, so that many ranks fit on few cores.

The arguments are about the time in seconds, and optionally how many of the first ranks take twice as long.
"""
import sys
import time
from importlib import import_module

world = import_module("mpi4py.MPI").COMM_WORLD
STEP_S = 0.04
is_slow = world.rank < int(sys.argv[2] if sys.argv[2:] else 0)

for step in range(round(float(sys.argv[1]) / STEP_S)):
    time.sleep(STEP_S * (1 + is_slow))
    world.sendrecv(step, (world.rank + 1) % world.size)
    request = world.Ibarrier()
    while not request.Test():
        time.sleep(0.001)
