"""Steps that are mostly a sleep, so that many ranks fit on few cores. The argument is about the time in seconds."""
import sys
import time
from importlib import import_module

world = import_module("mpi4py.MPI").COMM_WORLD
STEP_S = 0.04

for step in range(round(float(sys.argv[1]) / STEP_S)):
    time.sleep(STEP_S)
    world.sendrecv(step, (world.rank + 1) % world.size)
    request = world.Ibarrier()
    while not request.Test():
        time.sleep(0.001)
