"""Ten objects from rank 0 to rank 1, and ten barriers, through mpi4py."""
from mpi4py import MPI

world = MPI.COMM_WORLD
for number in range(10):
    if world.rank == 0:
        world.send([number], dest=1)
    else:
        assert world.recv() == [number]
    world.Barrier()
