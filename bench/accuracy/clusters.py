"""A held-out program in Python: k-means with NumPy, which allocates large arrays in each step. clusters.py SECONDS"""
import sys

import numpy
from mpi4py import MPI

POINTS, DIMENSIONS, CENTRES = 6000, 8, 12


def main() -> None:
    world = MPI.COMM_WORLD
    points = numpy.random.default_rng(world.rank).random((POINTS, DIMENSIONS))
    centres = world.bcast(points[:CENTRES])
    end_s = MPI.Wtime() + float(sys.argv[1])
    while world.allreduce(MPI.Wtime() < end_s, MPI.LAND):
        nearest = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        members = numpy.eye(CENTRES)[nearest]
        sums = numpy.column_stack([members.T @ points, members.sum(axis=0)])
        world.Allreduce(MPI.IN_PLACE, sums)
        centres = sums[:, :-1] / numpy.maximum(sums[:, -1:], 1)


if __name__ == "__main__":
    main()
