"""Builds the programs in tests/programs, runs them under jsirun and reads the reports."""
import hashlib
import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
BUILD = Path(os.environ.get("JSI_BUILD", ROOT / "build")).resolve()
# JSI_TEST_MPI names the prefix of one MPI to test, with its own Python and mpi4py, in place of the system's.
STACK = Path(os.environ["JSI_TEST_MPI"]) if os.environ.get("JSI_TEST_MPI") else None
if STACK:
    MPIS = ["openmpi" if (STACK / "bin/ompi_info").exists() else "mpich"]
else:
    MPIS = [name for name in ("openmpi", "mpich") if shutil.which(f"mpicc.{name}")] or [
        "openmpi" if shutil.which("ompi_info") else "mpich"]
PYTHON = f"{STACK or '/usr'}/bin/python3"  # the one that has mpi4py
FORTRAN = (STACK and shutil.which(STACK / "bin/gfortran")) or "gfortran"
LIMIT_S = 180
ENVIRONMENT = {
    # A site that measures every job would also measure those that are meant to be plain.
    **{name: value for name, value in os.environ.items() if not name.startswith("JSI_") and "libjsi-" not in value},
    "PATH": f"{BUILD}/bin:{os.environ['PATH']}",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_btl": "self,vader",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMP_NUM_THREADS": "1",
    **({"OMPI_CC": "cc", "OMPI_CXX": "c++", "OMPI_FC": FORTRAN, "MPICH_CC": "cc", "MPICH_CXX": "c++",
        "MPICH_FC": FORTRAN, "LD_LIBRARY_PATH": f"{STACK}/lib"} if STACK else {}),
}


def tool(name, mpi):
    """Debian installs mpicc.openmpi beside mpicc.mpich; elsewhere there is one mpicc."""
    return f"{STACK}/bin/{name}" if STACK else shutil.which(f"{name}.{mpi}") or name


def job(ranks, options, *program, mpi=MPIS[0]):
    return [tool("mpirun", mpi), "-np", ranks, "jsirun", *options.split(), "--", *program]


def by(key, rows):
    return {row[key]: row for row in rows}


def paths_in(tree, above=()):
    """The nodes of a call tree, each by the names that lead to it."""
    found = {}
    for node in tree:
        path = (*above, node["name"])
        found |= {path: node, **paths_in(node["children"], path)}
    return found


def counted(summary):
    """The count and the bytes sent of each MPI function."""
    return {call["name"]: (call["count"], call["bytes_sent"]) for call in summary["calls"]}


def line_of(source, words):
    """The first line of a file in tests/programs that holds the words."""
    return next(number for number, line in enumerate((PROGRAMS / source).read_text().splitlines(), 1) if words in line)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def kill_job(process):
    """Stops them all first, so that none sees another die."""
    if process.poll() is None:
        pids = [process.pid, *descendants(process.pid)]
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
    process.wait()


def eventually(find, limit_s=60):
    """Polls until `find` returns something true."""
    deadline = time.monotonic() + limit_s
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


def needs(*command):
    """Skips the test where a command is missing or not allowed."""
    if not shutil.which(command[0]) or subprocess.run(command, capture_output=True).returncode != 0:
        pytest.skip(f"`{' '.join(command)}` does not work here")


class Lab:
    """A test's working folder."""

    def __init__(self, folder):
        self.folder = folder
        self.jobs = []

    def start(self, command, **variables):
        """Runs a command in the background. Its output is in the files `out` and `err` of what is returned."""
        out, err = (self.folder / f"{name}.{len(self.jobs)}" for name in ("stdout", "stderr"))
        with open(out, "w") as out_file, open(err, "w") as err_file:
            process = subprocess.Popen([str(word) for word in command], cwd=self.folder, stdin=subprocess.DEVNULL,
                                       stdout=out_file, stderr=err_file,
                                       env={**ENVIRONMENT, "XDG_CACHE_HOME": str(self.folder / "cache"), **variables})
        process.out, process.err = out, err
        self.jobs.append(process)
        return process

    def stop_jobs(self):
        for process in self.jobs:
            kill_job(process)

    def run(self, command, status=0, **variables):
        """`status` is the exit status that it must have, or None for any."""
        process = self.start(command, **variables)
        process.wait(LIMIT_S)
        done = subprocess.CompletedProcess(command, process.returncode, process.out.read_text(errors="replace"),
                                           process.err.read_text(errors="replace"))
        assert status in (None, done.returncode), f"exit {done.returncode}: {command}\n{done.stderr}"
        return done

    def build(self, source, *flags, mpi=MPIS[0], compiler=None):
        """Compiles a file of tests/programs, once for all tests."""
        path = PROGRAMS / source
        compiler = compiler or tool({".c": "mpicc", ".cc": "mpicxx", ".F90": "mpif90"}[path.suffix], mpi)
        inputs = [path.read_text(), *(header.read_text() for header in sorted(PROGRAMS.glob("*.h")))]
        key = hashlib.sha256(repr((inputs, compiler, flags)).encode()).hexdigest()[:12]
        program = BUILD / "tests/programs" / key / path.stem
        if not program.exists():
            program.parent.mkdir(parents=True, exist_ok=True)
            self.run([compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", path, "-o", path.stem, *flags])
            shutil.move(self.folder / path.stem, f"{program}.{os.getpid()}")
            with suppress(FileExistsError):  # Another suite may have built it meanwhile, and be running it.
                os.link(f"{program}.{os.getpid()}", program)
            os.unlink(f"{program}.{os.getpid()}")
        return program

    def profile(self, ranks, options, *program, mpi=MPIS[0], status=0, **variables):
        return self.run(job(ranks, options, *program, mpi=mpi), status=status, **variables)

    def synthesize(self, *options):
        self.run([BUILD / "bench/synthesize", *options, "measurement"])

    def report(self, command, *arguments, of="measurement"):
        return json.loads(self.run(["jsireport", command, "--format=json", *arguments, of]).stdout)

    def report_so_far(self, command, *arguments, of="measurement"):
        """None while there is nothing to read yet."""
        done = self.run(["jsireport", command, "--format=json", *arguments, of], status=None)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def runs(self, of="measurement"):
        return sorted((self.folder / of).glob("run-*"))

    def records(self, rank, *options, of="measurement"):
        """A rank's records, as jsiread writes them."""
        shutil.rmtree(self.folder / "readable", ignore_errors=True)
        self.run(["jsiread", "-i", of, "-o", "readable", *options])
        files = sorted((self.folder / "readable").glob("rank*"))
        return next(file for file in files if int("".join(filter(str.isdigit, file.name))) == rank).read_text()
