"""The programs of the whole-run benchmark. Each writes its input, and returns a command for a fixed amount of work.

`seconds` is about what that takes with two ranks on the machine of docs/diagnosis.md.
"""
from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from itertools import product
from pathlib import Path

from record import LAMMPS_EXAMPLES, write_hpcc_input

HERE = Path(__file__).resolve().parent
ENVIRONMENT = {
    **os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_btl": "self,vader",
    "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "WM_PROJECT_DIR": "/usr/share/openfoam",
    "CP2K_DATA_DIR": "/usr/share/cp2k", "PETSC_DIR": str(next(Path("/usr/lib/petscdir").glob("petsc3*/*-real"), "")),
}


def prepare(folder: Path, *command: str) -> None:
    subprocess.run(command, cwd=folder, env=ENVIRONMENT, check=True, capture_output=True)


def lammps(folder: Path, seconds: float) -> list[str]:
    script = (LAMMPS_EXAMPLES / "melt/in.melt").read_text()
    (folder / "in.melt").write_text(re.sub(r"(?m)^run.*", f"run {round(700 * seconds)}", script))
    return ["lmp", "-in", "in.melt", "-log", "none"]


def gromacs(folder: Path, seconds: float) -> list[str]:
    """A box of water."""
    (folder / "topol.top").write_text('#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n'
                                      "[ system ]\nwater\n[ molecules ]\n")
    (folder / "grompp.mdp").write_text(f"nsteps={round(240 * seconds)}\ndt=0.002\ncoulombtype=PME\ntcoupl=v-rescale\n"
                                       "tc-grps=System\ntau-t=0.1\nref-t=300\ngen-vel=yes\ngen-seed=1\n")
    prepare(folder, "gmx", "solvate", "-cs", "spc216", "-box", "3.72412", "-p", "topol.top", "-o", "conf.gro")
    prepare(folder, "gmx", "grompp", "-maxwarn", "2")
    return ["gmx_mpi", "mdrun", "-notunepme", "-pin", "off", "-noconfout"]


def petsc(folder: Path, seconds: float) -> list[str]:
    return [sys.executable, str(HERE / "poisson.py"), str(round(seconds))]


def paced(folder: Path, seconds: float) -> list[str]:
    return [sys.executable, str(HERE / "paced.py"), str(seconds)]


def espresso(folder: Path, seconds: float) -> list[str]:
    """The dynamics of eight silicon atoms."""
    corners = [(0, 0, 0), (0, 0.5, 0.5), (0.5, 0, 0.5), (0.5, 0.5, 0)]
    atoms = [f"Si {x + shift} {y + shift} {z + 0.98 * shift}" for (x, y, z), shift in product(corners, (0, 0.25))]
    (folder / "pw.in").write_text(
        f"&control calculation='md', nstep={round(6 * seconds)}, pseudo_dir='/usr/share/espresso/pseudo' /\n"
        "&system ibrav=1, celldm(1)=10.2, nat=8, ntyp=1, ecutwfc=30, nosym=.true. /\n&electrons /\n&ions /\n"
        "ATOMIC_SPECIES\nSi 28.086 Si.pz-vbc.UPF\nATOMIC_POSITIONS alat\n" + "\n".join(atoms) + "\nK_POINTS gamma\n")
    return ["pw.x", "-in", "pw.in"]


def cp2k(folder: Path, seconds: float) -> list[str]:
    """The dynamics of a water molecule."""
    kinds = "".join(f"&KIND {atom}\nBASIS_SET DZVP-GTH-PADE\nPOTENTIAL GTH-PADE\n&END\n" for atom in "OH")
    (folder / "water.inp").write_text(
        f"&GLOBAL\nRUN_TYPE MD\nPRINT_LEVEL LOW\n&END\n&MOTION\n&MD\nSTEPS {round(4 * seconds)}\n&END\n&END\n"
        "&FORCE_EVAL\n&DFT\n&MGRID\nCUTOFF 200\n&END\n&XC\n&XC_FUNCTIONAL PADE\n&END\n&END\n&END\n&SUBSYS\n&CELL\n"
        f"ABC 6 6 6\n&END\n&COORD\nO 0 0 -0.07\nH 0 -0.76 0.52\nH 0 0.76 0.52\n&END\n{kinds}&END\n&END\n")
    return ["cp2k.psmp", "-i", "water.inp"]


def openfoam(folder: Path, seconds: float) -> list[str]:
    """The tutorial's cavity, on a finer mesh."""
    shutil.copytree("/usr/share/doc/openfoam-examples/examples/incompressible/icoFoam/cavity/cavity", folder,
                    dirs_exist_ok=True)
    for name, old, new in (("blockMeshDict", r"\(20 20 1\)", "(150 150 1)"), ("controlDict", r"0\.005;", "0.0005;"),
                           ("controlDict", r"0\.5;", f"{0.0005 * round(6 * seconds)};")):
        file = folder / "system" / name
        file.write_text(re.sub(old, new, file.read_text()))
    (folder / "system/decomposeParDict").write_text(
        "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }\n"
        "numberOfSubdomains 2; method simple; coeffs { n (2 1 1); }\n")
    prepare(folder, "blockMesh")
    prepare(folder, "decomposePar")
    return ["icoFoam", "-parallel"]


def hpcc(folder: Path, seconds: float) -> list[str]:
    write_hpcc_input(folder, round(850 * seconds ** 0.5))
    return ["hpcc"]


Program = Callable[[Path, float], list[str]]
TUNED_ON: list[Program] = [lammps, gromacs, petsc, paced]
HELD_OUT: list[Program] = [espresso, cp2k, openfoam, hpcc]
