#!/usr/bin/python3
"""The recorder's share of a selected and an unselected rank of real programs, by `tool_s`. See docs/overhead.md."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from programs import ENVIRONMENT, Program, gromacs, lammps, petsc


def percentages(build: Path, program: Program, seconds: float) -> list[float]:
    """Of rank 0, which is selected, and of rank 1."""
    with tempfile.TemporaryDirectory(prefix="jsi-share-") as folder:
        launcher = ["mpirun.openmpi", "--timeout", "600", "--bind-to", "core", "-n", "2"]
        subprocess.run([*launcher, build / "bin/jsirun", "--sample-ranks=0", "--promote=off", "--",
                        *program(Path(folder), seconds)], cwd=folder, env=ENVIRONMENT, check=True, capture_output=True)
        summary = subprocess.check_output([build / "bin/jsireport", "summary", "--format=json", "measurement"],
                                          cwd=folder)
    return [100 * rank["tool_s"] / rank["wall_s"] for rank in json.loads(summary)["per_rank"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=15, help="about how long a run takes")
    arguments = parser.parse_args()
    for program in lammps, gromacs, petsc:
        runs = [percentages(arguments.build.resolve(), program, arguments.seconds) for _ in range(arguments.rounds)]
        selected, unselected = (f"{min(shares):.2f} to {max(shares):.2f}%" for shares in zip(*runs))
        print(f"{program.__name__:8} unselected {unselected}, selected {selected}", flush=True)


if __name__ == "__main__":
    main()
