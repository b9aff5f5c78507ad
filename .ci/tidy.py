"""Runs clang-tidy once on each C and C++ file, or on those that are named."""
from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CUDA_FILE = "sampler/devices/cuda/activity.c"
KEPT_FLAGS = ("-D", "-I", "-std", "-fopenmp")
# A tenth of the paths that the analyser would try in a function, which keeps CI short.
SHALLOW = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000"]


def flags_of(command: str) -> list[str]:
    """Only those that say what the code means: clang does not know all of gcc's others."""
    words = shlex.split(command)
    system = [f"-isystem{path}" for flag, path in zip(words, words[1:]) if flag in ("-isystem", "-idirafter")]
    return [word for word in words if word.startswith(KEPT_FLAGS)] + system


def tidy(file: str, flags: list[str]) -> bool:
    command = ["clang-tidy", "--quiet", file, "--", *flags, *SHALLOW]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main(named: list[str]) -> int:
    database = json.loads((ROOT / "build/compile_commands.json").read_text())
    built = {os.path.relpath(entry["file"], ROOT): flags_of(entry["command"]) for entry in reversed(database)}
    listing = ["git", "-c", f"safe.directory={ROOT}", "ls-files", "*.c", "*.cc"]
    files = named or subprocess.check_output(listing, cwd=ROOT, text=True).split()
    if CUDA_FILE not in built:
        print("CUPTI's headers were not found, so the files that need them are not checked")
        files = [file for file in files if "cuda" not in file and "cupti" not in file]
    if not (nvml := os.environ.get("JSI_TEST_NVML")):
        print("JSI_TEST_NVML names no folder with nvml.h, so its stand-in is not checked")
        files = [file for file in files if file != "tests/programs/nvml.c"]
    # Programs that tests and benchmarks compile for themselves get the headers of MPI, JSI, Kokkos and CUDA.
    programs = [flag for flag in built["pmpi/life.c"] if not flag.startswith("-std")]
    mpi_folders = subprocess.check_output(["mpicc.openmpi", "--showme:incdirs"], text=True).split()
    programs += ["-fopenmp", "-DOMPI_SKIP_MPICXX", *(f"-isystem{folder}" for folder in mpi_folders)]
    programs += [f"-I{ROOT}/include", "-isystem/usr/include/trilinos", f"-isystem{nvml}"]
    programs += [flag for flag in built.get(CUDA_FILE, []) if flag.startswith("-isystem")]
    beside = {os.path.dirname(file): flags for file, flags in built.items() if not file.startswith(("tests", "bench"))}

    def passes(file: str) -> bool:
        flags = built.get(file) or beside.get(os.path.dirname(file)) or programs
        return tidy(file, [*flags, "-std=gnu++17"] if file.endswith(".cc") else flags)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(passes, files))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
