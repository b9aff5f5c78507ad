#!/usr/bin/env python3
"""Sets `jsireport anomalies` against the truth of the runs that record.py made."""
from __future__ import annotations

import argparse
import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from record import HELD_OUT

CAUSES = {"work": "slow_code", "contention": "cpu_contention", "sleep": "blocked", "stall": "blocked",
          "pages": "memory", "network": "network"}
FUNCTIONS = {"work": "planted_work", "sleep": "planted_sleep", "pages": "planted_pages"}
MIN_COST = 0.05  # of the time that a fault lasts
MIN_SHARED = 0.7  # of the joint span of fault and finding
WRONG_COST = 0.02  # of the wall time


@dataclass
class Run:
    truth: dict[str, Any]
    start_s: float
    end_s: float
    wall_s: float
    findings: list[dict[str, Any]]
    bottlenecks: list[dict[str, Any]]

    @property
    def planted_s(self) -> float:
        """An upper bound of the loss: a rank with time to spare absorbs some of it."""
        return float(self.truth["planted_s"] / self.truth["sharers"])

    @property
    def counts(self) -> bool:
        length_s = self.end_s - self.start_s
        return bool(self.truth["kind"]) and self.planted_s > 0 and self.planted_s >= MIN_COST * length_s

    def shared(self, finding: dict[str, Any]) -> float:
        joint_s = max(self.end_s, finding["end_s"]) - min(self.start_s, finding["start_s"])
        return float((min(self.end_s, finding["end_s"]) - max(self.start_s, finding["start_s"])) / joint_s)

    @property
    def found(self) -> dict[str, Any] | None:
        """The finding that blames the right rank alone, or both ends of slow messages, over about the right span."""
        right = [[self.truth["rank"]], *([[0, 1]] if self.truth["kind"] == "network" else [])]
        return next((finding for finding in self.findings
                     if finding["ranks"] in right and self.shared(finding) >= MIN_SHARED), None)

    @property
    def right_cause(self) -> bool:
        return self.found is not None and self.found["cause"] == CAUSES[self.truth["kind"]]

    @property
    def function(self) -> str | None:
        return self.found["function"] if self.found else None

    def blames(self, wanted: Callable[[str], bool]) -> bool:
        return any(wanted(each["cause"]) and each["lost_s"] > WRONG_COST * self.wall_s for each in self.findings)

    @property
    def wrongly_blames(self) -> bool:
        return bool(self.bottlenecks) or self.blames(lambda cause: cause != "slow_cpu")


def report(build: Path, command: str, folder: Path) -> Any:
    words = [str(build / "bin/jsireport"), command, "--format=json", str(folder / "measurement")]
    return json.loads(subprocess.run(words, check=True, capture_output=True).stdout)


def read_run(build: Path, folder: Path) -> Run:
    truth, summary = json.loads((folder / "truth.json").read_text()), report(build, "summary", folder)
    found = report(build, "anomalies", folder)
    start_s, end_s = (min(max(truth.get(key, 0) - summary["start_unix_s"], 0), summary["wall_s"])
                      for key in ("begin_unix_s", "end_unix_s"))
    return Run(truth, start_s, end_s, summary["wall_s"], found["anomalies"], found["bottlenecks"])


def tally(runs: list[Run], holds: Callable[[Run], object]) -> str:
    count = sum(bool(holds(run)) for run in runs)
    return f"{count}/{len(runs)} ({count / len(runs):.0%})" if runs else "-"


def print_row(title: str, runs: list[Run]) -> None:
    faulty = [run for run in runs if run.counts]
    healthy = [run for run in runs if not run.truth["kind"]]
    in_code = [run for run in faulty if run.truth["kind"] in FUNCTIONS and run.found]
    costs = [run.found["lost_s"] / run.planted_s for run in faulty if run.found]
    cells = [title, tally(faulty, lambda run: run.found), tally(faulty, lambda run: run.right_cause),
             tally(in_code, lambda run: run.function == FUNCTIONS[run.truth["kind"]]),
             tally(in_code, lambda run: run.function not in (None, FUNCTIONS[run.truth["kind"]])),
             f"{median(costs):.2f}" if costs else "-", tally(healthy, lambda run: run.wrongly_blames),
             tally(healthy, lambda run: run.blames(lambda cause: cause == "slow_cpu"))]
    print("| " + " | ".join(cells) + " |")


def print_miss(run: Run) -> None:
    truth = run.truth
    fault = (f"{truth['kind']} x{truth['strength']:.2g} on rank {truth['rank']}, {run.start_s:.1f}-{run.end_s:.1f} s, "
             f"{run.planted_s:.2f} s" if truth["kind"] else "undisturbed")
    print(f"{truth['name']}: {fault}")
    for finding in run.findings + run.bottlenecks:
        print(f"    {finding['headline']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--misses", nargs="*", metavar="PROGRAM", help="list the runs that went wrong")
    options = parser.parse_args()
    runs = [read_run(options.build, truth.parent) for truth in sorted(options.runs.glob("*/truth.json"))]
    print("| runs | rank and span | and cause | right function | wrong function | lost / planted "
          "| undisturbed: wrong | undisturbed: slow_cpu |\n" + "|---" * 8 + "|")
    print_row("all", runs)
    print_row("tuned on", [run for run in runs if run.truth["program"] not in HELD_OUT])
    print_row("held out", [run for run in runs if run.truth["program"] in HELD_OUT])
    for key in "program", "kind":
        for value in sorted({run.truth[key] for run in runs if run.truth[key]}):
            print_row(value, [run for run in runs if run.truth[key] == value])
    print(f"\n{sum(bool(run.truth['kind']) and not run.counts for run in runs)} faults cost too little to count.")
    for run in runs if options.misses is not None else []:
        missed = not run.right_cause if run.counts else not run.truth["kind"] and run.wrongly_blames
        if missed and run.truth["program"] in (options.misses or [run.truth["program"]]):
            print_miss(run)


if __name__ == "__main__":
    main()
