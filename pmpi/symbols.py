"""Writes the names under which libraries define the wrapped functions, for the preloaded library: see pmpi/wrapping.h.

    symbols.py OUTPUT.c
"""
from __future__ import annotations

import sys
from functools import reduce

from generate import write
from table import Function, read_functions


def fortran_names(function: Function) -> list[str]:
    """As gfortran, g77 and compilers that write capitals spell it, and mpi_f08's specific procedures."""
    name = function.name
    if function.kind == "unrecorded":
        return []
    if name.endswith("_c"):
        return [f"mpi_{name[:-2].lower()}_{suffix}_large_" for suffix in ("f08", "f08ts")]
    return [f"MPI_{name.upper()}", *(f"mpi_{name.lower()}{suffix}" for suffix in ("_", "__", "_f08_", "_f08ts_"))]


def gnu_hash(name: str) -> int:
    return reduce(lambda value, letter: (33 * value + letter) % 2**32, name.encode(), 5381)


def main(output: str) -> None:
    functions = list(enumerate(read_functions()))
    symbols = [(f"MPI_{function.name}", index) for index, function in functions]
    symbols += [(name, index) for index, function in functions for name in fortran_names(function)]
    rows, offset = [], 0
    for name, index in symbols:
        recorded = str(functions[index][1].kind != "unrecorded").lower()
        rows.append(f"    {{{gnu_hash(name)}U, {offset + 1}, {index}, {recorded}}},")
        offset += len(name) + 2
    write(output, ['#include "pmpi/wrapping.h"', "",
                   "const char jsi_mpi_names[] =", *(f'    "P{name}\\0"' for name, _ in symbols), "    ;",
                   "const jsi_mpi_symbol jsi_mpi_symbols[] = {", *rows, "};",
                   f"const unsigned jsi_mpi_symbol_count = {len(symbols)}, jsi_mpi_function_count = {len(functions)};"])


if __name__ == "__main__":
    main(*sys.argv[1:])
