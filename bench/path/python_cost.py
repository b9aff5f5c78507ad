"""Times a call through mpi4py at several depths of the Python stack. Run it with and without jsirun."""
import statistics
import time

from mpi4py import MPI

BLOCKS, REPEATS = 41, 2000


def block_ns(depth: int) -> float:
    if depth > 1:
        return block_ns(depth - 1)
    barrier = MPI.COMM_SELF.Barrier
    began_ns = time.perf_counter_ns()
    for _ in range(REPEATS):
        barrier()
    return (time.perf_counter_ns() - began_ns) / REPEATS


for calls in 1, 8:
    times_ns = []
    for _ in range(BLOCKS):
        times_ns.append(block_ns(calls))
    print(f"{calls + 1} frames: {statistics.median(times_ns):.0f} ns")
