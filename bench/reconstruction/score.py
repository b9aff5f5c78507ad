#!/usr/bin/env python3
"""Thins a --full run to 5% of its ranks and 10% of the time, with many seeds, and judges `jsireport hotspots`.

Shares are of the time outside MPI, because the time in calls is never estimated. To show where the error comes from,
the run is also thinned in ranks alone and in time alone, and as many samples are drawn at random from all of it.
"""
from __future__ import annotations

import argparse
import json
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from statistics import mean, median
from typing import Any

TOP = 10
GOAL_POINTS = 2
RANKS, WINDOW = "5%", "100ms/1s"


def hotspots(build: Path, run: Path) -> dict[str, Any]:
    words = [str(build / "bin/jsireport"), "hotspots", "--format=json", str(run)]
    report: dict[str, Any] = json.loads(subprocess.run(words, check=True, capture_output=True).stdout)
    report["by_name"] = {row["name"]: row for row in report["functions"] if row["kind"] != "call"}
    return report


def thinned(build: Path, run: Path, seed: int, ranks: str, window: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        for log in run.glob("*.jsi"):
            words = [str(build / "bench/thin"), str(seed), ranks, window, str(log), f"{folder}/{log.name}"]
            subprocess.run(words, check=True)
        return hotspots(build, Path(folder))


def drawn(full: dict[str, Any], count: int, seed: int) -> dict[str, Any]:
    """What chance alone does to so many samples, with no rank and no moment left out."""
    times_s = {name: row["self_s"] for name, row in full["by_name"].items()}
    hits = Counter(random.Random(seed).choices(list(times_s), list(times_s.values()), k=count))
    return {"samples": count, "by_name": {name: {"self_s": full["observed_s"] * hits[name] / count} for name in hits}}


def judge(title: str, full: dict[str, Any], reports: list[dict[str, Any]]) -> None:
    unseen = {"self_s": 0, "self_low_s": 0, "self_high_s": 0}
    top = sorted(full["by_name"].values(), key=lambda row: -float(row["self_s"]))[:TOP]
    pairs = [[(row["self_s"], report["by_name"].get(row["name"], unseen)) for row in top] for report in reports]
    errors = [[100 * abs(row["self_s"] - true_s) / full["observed_s"] for true_s, row in each] for each in pairs]
    cells = [title, f"{median(report['samples'] for report in reports):.0f}",
             f"{mean(error <= GOAL_POINTS for each in errors for error in each):.1%}",
             f"{mean(max(each) <= GOAL_POINTS for each in errors):.0%}",
             f"{median(float(max(each)) for each in errors):.1f}", "", ""]
    if all("self_low_s" in row for each in pairs for _, row in each):
        held = mean(row["self_low_s"] <= true_s <= row["self_high_s"] for each in pairs for true_s, row in each)
        width = median(50 * (row["self_high_s"] - row["self_low_s"]) / full["observed_s"]
                       for each in pairs for _, row in each)
        cells[-2:] = f"{held:.0%}", f"{width:.1f}"
    print("| " + " | ".join(cells) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder configured with -DJSI_TESTS=ON")
    parser.add_argument("run", type=Path, help="the folder of a run made with --full")
    parser.add_argument("--seeds", type=int, default=100)
    options = parser.parse_args()
    full = hotspots(options.build, options.run)
    seeds = range(1, options.seeds + 1)
    reports = [thinned(options.build, options.run, seed, RANKS, WINDOW) for seed in seeds]
    print(f"{full['samples']} samples in full\n")
    print("| thinned in | samples | functions within 2 points | all ten within 2 points | median of the worst error "
          "| intervals that hold | median half-width |\n" + "|---" * 7 + "|")
    judge("ranks and time", full, reports)
    judge("ranks alone", full, [thinned(options.build, options.run, seed, RANKS, "all") for seed in seeds])
    judge("time alone", full, [thinned(options.build, options.run, seed, "all", WINDOW) for seed in seeds])
    judge("drawn at random", full, [drawn(full, report["samples"], seed) for seed, report in zip(seeds, reports)])


if __name__ == "__main__":
    main()
