"""callers.py [stall]: calls MPI from lines that the tests find by their comments."""
import sys
import threading

from mpi4py import MPI

world = MPI.COMM_WORLD
other = 1 - world.rank


def meet():
    world.Barrier()  # shared


class Partner:
    def swap(self, value):
        return world.sendrecv(value, other, source=other)  # method


def chatter(tag):
    for number in range(50):
        request = world.isend(number, other, tag)  # threaded
        assert world.recv(source=other, tag=tag) == number
        request.wait()


for step in range(3):
    world.Barrier()  # thrice
world.Barrier()  # once
meet()  # first caller
meet()  # second caller
assert Partner().swap(world.rank) == other
threads = [threading.Thread(target=chatter, args=(tag,)) for tag in (1, 2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
try:
    world.Send(b"", 2)
except MPI.Exception:
    world.Barrier()  # in a handler
if sys.argv[1:]:
    world.recv(source=other)  # stalled
