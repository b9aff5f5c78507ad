#!/usr/bin/env python3
"""Records the runs of the accuracy benchmark, each in a folder with its measurement and truth.json.

A run during which other processes were busy has no known truth, and gets no truth.json. Starting again repeats
those and keeps the rest. score.py judges them.
"""
from __future__ import annotations

import argparse
import json
import math
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

RUN_S = 4.0
LIMIT_S = 25
# The CPU time that other processes may take during a run with a fault, and during one that is to be undisturbed.
MAX_FOREIGN_S, MAX_UNDISTURBED_S = 0.4, 0.15
LAMMPS_EXAMPLES = Path("/usr/share/lammps/examples")
# The example, and the steps that take about RUN_S.
LAMMPS = {"lammps": ("melt", 2700), "peptide": ("peptide", 520)}
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
INSIDE = ("work", "sleep", "pages", "network")
HELD_OUT = ("peptide", "spectral", "adaptive", "clusters")
ON_HOST = ("work", "contention", "sleep", "pages", "stall")
KINDS: dict[str, tuple[str, ...]] = {
    **{program: (*ON_HOST, "network") for program in ("stencil", "lammps", "solver", "peptide", "adaptive")},
    **{program: ON_HOST
       for program in ("particles", "hpcc", "wavefront", "multigrid", "tally", "spectral", "clusters")},
    "farm": ("work", "sleep", "pages", "stall"),  # its ranks share cores, so a competitor takes nobody's own
}
# Time added over the time that the program ran; for contention, the competitor's niceness gives about the same.
STRENGTHS = (0.15, 0.4, 1.0)
NICENESS = {0.15: 8, 0.4: 4, 1.0: 0}
FARM_WORKERS = 3


@dataclass
class Plan:
    name: str
    program: str
    kind: str | None = None
    rank: int = 0
    begin_s: float = 0
    length_s: float = 0
    strength: float = 0


def sharers(program: str) -> int:
    """How many ranks make up for one that is slow."""
    return FARM_WORKERS if program == "farm" else 1


def plans(faulty: int, healthy: int, seed: int) -> list[Plan]:
    """Programs take turns, so that a slow hour of the machine falls on all of them."""
    made = []
    for number in range(faulty + healthy):
        for offset, (program, kinds) in enumerate(KINDS.items()):
            name = f"{program}-{seed}-{number:02}"
            chance = random.Random(name)
            healthy_before = number * healthy // (faulty + healthy)
            if (number + 1) * healthy // (faulty + healthy) > healthy_before:
                made.append(Plan(name, program))
                continue
            turn, place = divmod(number - healthy_before, len(kinds))
            kind = kinds[place]
            rank = chance.randint(1, FARM_WORKERS) if program == "farm" else chance.randint(0, 1)
            length_s = chance.uniform(0.4, 1.5) if kind == "stall" else chance.uniform(1.0, 2.2)
            strength = STRENGTHS[(turn + place + offset) % len(STRENGTHS)] * sharers(program)
            made.append(Plan(name, program, kind, rank, chance.uniform(0.9, RUN_S - length_s), length_s, strength))
    return made


def write_hpcc_input(folder: Path, size: int) -> None:
    values = {"Ns": str(size), "Ps": "1", "Qs": "2"}
    rows = [line.split() for line in HPCC_INPUT.read_text().splitlines()]
    lines = [" ".join([values[row[1]], row[1]] if len(row) == 2 and row[1] in values else row) for row in rows]
    (folder / "hpccinf.txt").write_text("\n".join(lines) + "\n")


def command_of(program: str, folder: Path) -> list[str]:
    if program in LAMMPS:
        example, steps = LAMMPS[program]
        script = (LAMMPS_EXAMPLES / example / f"in.{example}").read_text()
        script = script.replace("data.", f"{LAMMPS_EXAMPLES / example}/data.")
        lines = [f"run {steps}" if line.startswith("run") else line for line in script.splitlines()]
        (folder / "in.lammps").write_text("\n".join(lines) + "\n")
        return ["lmp", "-in", "in.lammps", "-log", "none"]
    if program == "clusters":
        return [sys.executable, str(Path(__file__).resolve().with_name("clusters.py")), str(RUN_S)]
    if program == "hpcc":
        write_hpcc_input(folder, 2100)
        return ["hpcc"]
    return [str(folder.parent / ("held_out" if program in HELD_OUT else "workloads")), program, str(RUN_S)]


def pid_of_rank(launcher: int, rank: int) -> int:
    for listing in Path(f"/proc/{launcher}/task").glob("*/children"):
        for child in listing.read_text().split():
            with suppress(OSError):
                if f"OMPI_COMM_WORLD_RANK={rank}".encode() in Path(f"/proc/{child}/environ").read_bytes().split(b"\0"):
                    return int(child)
    raise RuntimeError(f"rank {rank} is not running")


def stall(pid: int, plan: Plan) -> float:
    os.kill(pid, signal.SIGSTOP)
    time.sleep(plan.length_s)
    os.kill(pid, signal.SIGCONT)
    return plan.length_s


def contend(pid: int, plan: Plan) -> float:
    cpu = str(min(os.sched_getaffinity(pid)))
    competitor = subprocess.Popen(["taskset", "-c", cpu, "nice", "-n", str(NICENESS[plan.strength]), "yes"],
                                  stdout=subprocess.DEVNULL)
    time.sleep(plan.length_s)
    competitor.kill()
    usage = os.wait4(competitor.pid, 0)[2]
    return float(usage.ru_utime + usage.ru_stime)


def disturb(launcher: int, plan: Plan) -> dict[str, float]:
    time.sleep(plan.begin_s)
    pid, begin_unix_s = pid_of_rank(launcher, plan.rank), time.time()
    planted_s = stall(pid, plan) if plan.kind == "stall" else contend(pid, plan)
    return {"begin_unix_s": begin_unix_s, "end_unix_s": time.time(), "planted_s": planted_s}


def foreign_cpu_s() -> float:
    """The machine's CPU time so far, less that of this benchmark's finished processes."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def keep_programs(build: Path, runs: Path) -> None:
    """Names are looked up in the very files that ran, which a rebuild would replace."""
    runs.mkdir(parents=True, exist_ok=True)
    for name in "workloads", "held_out", "libplant.so":
        if not (runs / name).exists():
            shutil.copy(build / "bench" / name, runs)


def record(plan: Plan, build: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    program = command_of(plan.program, folder)
    planting = []
    before_s = foreign_cpu_s()
    if plan.kind in INSIDE:
        words = [Path(program[0]).name, plan.rank, plan.kind, plan.begin_s, plan.begin_s + plan.length_s,
                 plan.strength, folder / "planted.json"]
        planting = ["env", f"LD_PRELOAD={folder.parent}/libplant.so", "PLANT=" + " ".join(map(str, words))]
    ranks = FARM_WORKERS + 1 if plan.program == "farm" else 2
    environment = {**os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
                   "OMPI_MCA_btl": "self,tcp" if plan.kind == "network" else "self,vader",
                   "OMPI_MCA_btl_tcp_if_include": "lo", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with open(folder / "output", "w") as output, subprocess.Popen(
            ["mpirun.openmpi", "--oversubscribe", "--timeout", str(LIMIT_S), "-np", str(ranks), *planting,
             str(build / "bin/jsirun"), "--", *program],
            cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as launcher:
        planted = disturb(launcher.pid, plan) if plan.kind and plan.kind not in INSIDE else {}
    if launcher.returncode != 0:
        sys.exit(f"{plan.name} failed: see {folder}/output")
    if plan.kind in INSIDE:
        planted = json.loads((folder / "planted.json").read_text())
    foreign_s = foreign_cpu_s() - before_s
    print(f"{plan}: other processes took {foreign_s:.2f} s", flush=True)
    if foreign_s > (MAX_FOREIGN_S if plan.kind else MAX_UNDISTURBED_S):
        return
    truth = {**asdict(plan), **planted, "sharers": sharers(plan.program), "foreign_s": foreign_s}
    (folder / "truth.json").write_text(json.dumps(truth) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder configured with -DJSI_TESTS=ON")
    parser.add_argument("runs", type=Path, help="where the runs go")
    parser.add_argument("--faulty", type=int, default=10, help="runs with a fault, for each program")
    parser.add_argument("--healthy", type=int, default=3, help="runs without, for each program")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", default=[""], help="runs whose names begin so")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no run after this long")
    options = parser.parse_args()
    keep_programs(options.build, options.runs)
    deadline_s = time.monotonic() + options.seconds
    for plan in plans(options.faulty, options.healthy, options.seed):
        folder = options.runs.resolve() / plan.name
        wanted = plan.name.startswith(tuple(options.only)) and not (folder / "truth.json").exists()
        if wanted and time.monotonic() < deadline_s:
            record(plan, options.build.resolve(), folder)


if __name__ == "__main__":
    main()
