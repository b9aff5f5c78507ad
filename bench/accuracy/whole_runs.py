#!/usr/bin/env python3
"""Runs real programs with and without a fault that lasts, and sets the verdict of `jsireport summary` against it.

Each does a fixed amount of work, so the time that a fault cost is measured: it is the run's time less that of the
program's sound runs. Runs that are there already are kept.
"""
from __future__ import annotations

import argparse
import errno
import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from programs import ENVIRONMENT, HELD_OUT, TUNED_ON, Program, cp2k, gromacs, paced
from record import keep_programs
from score import WRONG_COST, report

# The kinds or causes that are right for each fault.
FAULTS = {
    "one_core": {"shared_cpus"}, "threads": {"shared_cpus"}, "quota": {"cpu_quota"}, "competitor": {"cpu_contention"},
    "writes": {"file_io"}, "syncs": {"file_io"}, "pages": {"page_faults"}, "messages": {"small_messages"},
    "growth": {"slowing_down"}, "one_rank": {"imbalance", "serial_work"}, "all_ranks": {"slow_code"},
    "turns": {"slow_code"},
}
PACED = {"sleeper": {"blocked", "imbalance"}, "most_ranks": {"blocked", "imbalance"}}
SOUND_RUNS = 3
SLOW = 1.5


def plant_of(fault: str, ranks: int, seconds: float) -> str | None:
    """The words of PLANT from the ranks to the strength."""
    every = f"0-{ranks - 1}"
    return {"writes": f"{every} writes 0 1e6 1", "syncs": f"{every} syncs 0 1e6 1", "pages": f"{every} pages 0 1e6 1",
            "messages": f"{every} messages 1 1e6 1", "growth": f"{every} growth 0 1e6 {1.2 / seconds}",
            "one_rank": "0 work 0 1e6 1", "all_ranks": f"{every} work {seconds / 2} 1e6 1.5",
            "turns": f"{every} turns 0 1e6 1"}.get(fault)


@contextmanager
def quota_of_one_cpu() -> Iterator[list[str]]:
    """Gives the words that start a command in such a control group, of either version."""
    first_version = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists()
    group = Path("/sys/fs/cgroup", "cpu" if first_version else "", f"jsi-accuracy-{os.getpid()}")
    group.mkdir()
    try:
        (group / ("cpu.cfs_quota_us" if first_version else "cpu.max")).write_text("100000")
        yield ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh"]
    finally:
        group.rmdir()


@contextmanager
def surroundings(fault: str) -> Iterator[list[str]]:
    """Gives the words that go before the launcher."""
    core = str(min(os.sched_getaffinity(0)))
    if fault == "quota":
        with quota_of_one_cpu() as words:
            yield words
    elif fault == "competitor":
        with subprocess.Popen(["taskset", "-c", core, "yes"], stdout=subprocess.DEVNULL) as competitor:
            try:
                yield []
            finally:
                competitor.kill()
    else:
        yield ["taskset", "-c", core] if fault == "one_core" else []


def record(build: Path, folder: Path, program: Program, fault: str, ranks: int, seconds: float) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # Ranks that spin on a shared core take tens of times longer.
    share = 0.05 if fault in ("one_core", "threads") else 1
    command, plant = program(folder, max(seconds * share, 1)), plant_of(fault, ranks, seconds)
    command += {"sleeper": ["1"], "most_ranks": [str(3 * ranks // 4)]}.get(fault, [])
    planting = ["env", f"LD_PRELOAD={folder.parent}/libplant.so",
                f"PLANT={Path(command[0]).name} {plant} {folder}/planted.json"] if plant else []
    binding = ["--bind-to", "none"] if fault in ("one_core", "threads") or ranks > 2 else []
    with open(folder / "output", "w") as output, surroundings(fault) as before:
        ended = subprocess.run([*before, "mpirun.openmpi", "--oversubscribe", *binding, "--timeout",
                                str(round(5 * seconds)), "-np", str(ranks), *planting, str(build / "bin/jsirun"), "--",
                                *command], cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                               env={**ENVIRONMENT, **({"OMP_NUM_THREADS": "2"} if fault == "threads" else {})})
    if ended.returncode not in (0, errno.ETIMEDOUT):
        raise SystemExit(f"{folder.name} failed with status {ended.returncode}: see {folder}/output")
    truth = {"program": program.__name__, "fault": fault, "ranks": ranks, "seconds": seconds,
             "work_share": max(seconds * share, 1) / seconds, "ended": ended.returncode != errno.ETIMEDOUT}
    (folder / "truth.json").write_text(json.dumps(truth) + "\n")


def plans(program: Program) -> Iterator[tuple[str, int, int]]:
    """Each run's fault, ranks and number. The sound runs lie between the others."""
    faults = list(PACED) if program is paced else [
        fault for fault in FAULTS if fault != "threads" or program in (gromacs, cp2k)]
    for ranks in (4, 16) if program is paced else (2,):
        for number in range(SOUND_RUNS):
            yield "none", ranks, number
            for fault in faults[number::SOUND_RUNS]:
                yield fault, ranks, 0


@dataclass
class Run:
    name: str
    truth: dict[str, Any]
    wall_s: float
    verdict: dict[str, Any]
    findings: list[dict[str, Any]]
    sound_s: float = 0

    @property
    def is_right(self) -> bool:
        return self.verdict["kind"] in {**FAULTS, **PACED}[self.truth["fault"]]

    @property
    def cost_ratio(self) -> float:
        return float(self.verdict["lost_s"]) / (self.wall_s - self.sound_s)

    @property
    def wrongly_blames(self) -> bool:
        return any(each.get("cause") != "slow_cpu" and each["lost_s"] > WRONG_COST * self.wall_s
                   for each in self.findings)


def read_runs(build: Path, folder: Path) -> list[Run]:
    runs = []
    for file in sorted(folder.glob("*/truth.json")):
        summary, found = report(build, "summary", file.parent), report(build, "anomalies", file.parent)
        runs.append(Run(file.parent.name, json.loads(file.read_text()), summary["wall_s"], summary["verdict"],
                        found["anomalies"] + found["bottlenecks"]))
    for run in runs:
        alike = {**run.truth, "fault": "none", "work_share": 1, "ended": True}
        run.sound_s = run.truth["work_share"] * median(other.wall_s for other in runs if other.truth == alike)
    return runs


def tally(runs: list[Run], holds: Callable[[Run], bool]) -> str:
    return f"{sum(map(holds, runs))} of {len(runs)}" if runs else "-"


def print_row(title: str, runs: list[Run]) -> None:
    faulty = [run for run in runs if run.truth["fault"] != "none" and run.wall_s > (1 + 0.2) * run.sound_s]
    print("| " + " | ".join([
        title, tally(faulty, lambda run: run.is_right),
        tally([run for run in faulty if run.truth["ended"]], lambda run: abs(run.cost_ratio - 1) <= 0.25),
        tally([run for run in faulty if run.wall_s >= SLOW * run.sound_s], lambda run: not run.findings),
        tally([run for run in runs if run.truth["fault"] == "none"], lambda run: run.wrongly_blames)]) + " |")


def print_scores(runs: list[Run], with_misses: bool) -> None:
    print("| runs | right kind first | cost within 25% | all-clear at 1.5 times slower | sound, with a finding |\n"
          + "|---" * 5 + "|")
    print_row("all", runs)
    for title, programs in ("tuned on", TUNED_ON), ("held out", HELD_OUT):
        print_row(title, [run for run in runs if run.truth["program"] in [each.__name__ for each in programs]])
    for key in "program", "fault":
        for value in sorted({run.truth[key] for run in runs}):
            print_row(value, [run for run in runs if run.truth[key] == value])
    for run in runs if with_misses else []:
        sound = run.truth["fault"] == "none"
        if run.wrongly_blames if sound else not run.is_right or abs(run.cost_ratio - 1) > 0.25:
            print(f"{run.name}: {run.wall_s:.1f} s, against {run.sound_s:.1f} s")
            print("".join(f"    {each['headline']}\n" for each in run.findings), end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "score"])
    parser.add_argument("build", type=Path, help="a build folder configured with -DJSI_TESTS=ON")
    parser.add_argument("runs", type=Path)
    parser.add_argument("--seconds", type=float, default=30, help="about the time of a sound run")
    parser.add_argument("--only", nargs="+", default=[""], help="record the runs whose names hold one of these")
    parser.add_argument("--misses", action="store_true", help="list the runs that went wrong")
    options = parser.parse_args()
    if options.action == "score":
        return print_scores(read_runs(options.build, options.runs), options.misses)
    keep_programs(options.build, options.runs)
    for program in TUNED_ON + HELD_OUT:
        for fault, ranks, number in plans(program):
            folder = options.runs.resolve() / f"{program.__name__}-{ranks}-{options.seconds:g}s-{fault}-{number}"
            if any(part in folder.name for part in options.only) and not (folder / "truth.json").exists():
                record(options.build.resolve(), folder, program, fault, ranks, options.seconds)


if __name__ == "__main__":
    main()
