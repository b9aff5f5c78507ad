"""Solves Poisson's equation on a square with PETSc, for about as many seconds as the argument says."""
import sys
from importlib import import_module

petsc = import_module("petsc4py.PETSc")

SIDE = 400
matrix = petsc.Mat().createAIJ([SIDE * SIDE] * 2, nnz=5)
for row in range(*matrix.getOwnershipRange()):
    columns = [column for column in (row - SIDE, row - 1, row, row + 1, row + SIDE) if 0 <= column < SIDE * SIDE]
    matrix.setValues(row, columns, [4.0 if column == row else -1.0 for column in columns])
matrix.assemble()
solution, source = matrix.createVecs()
source.set(1)
solver = petsc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
for _ in range(2 * int(sys.argv[1])):
    solver.solve(source, solution)
