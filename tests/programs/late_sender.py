"""Rank 1 writes a report before it sends its result, so rank 0 waits. With `fixed` it sends first."""
import sys
import time

from mpi4py import MPI


def merge():
    end = time.monotonic() + 0.01
    while time.monotonic() < end:
        pass


def write_report():
    end = time.monotonic() + 0.01
    while time.monotonic() < end:
        pass


def worker(world, step, fixed):
    if fixed:
        world.send({"step": step}, dest=0)
    write_report()
    if not fixed:
        world.send({"step": step}, dest=0)
    world.recv(source=0)


def collector(world):
    result = world.recv(source=1)
    merge()
    world.send(result, dest=1)


for step in range(50):
    if MPI.COMM_WORLD.rank == 0:
        collector(MPI.COMM_WORLD)
    else:
        worker(MPI.COMM_WORLD, step, "fixed" in sys.argv)
