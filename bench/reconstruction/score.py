#!/usr/bin/env python3
"""Thins a --full run to 5% of its ranks and 10% of the time, with many seeds, and judges `jsireport hotspots`.

Shares are of the time outside MPI, because the time in calls is never estimated.
"""
from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import mean, median
from typing import Any

TOP = 10
GOAL_POINTS = 2


def hotspots(build: Path, run: Path) -> dict[str, Any]:
    words = [str(build / "bin/jsireport"), "hotspots", "--format=json", str(run)]
    report: dict[str, Any] = json.loads(subprocess.run(words, check=True, capture_output=True).stdout)
    report["by_name"] = {row["name"]: row for row in report["functions"] if row["kind"] != "call"}
    return report


def thinned(build: Path, run: Path, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        for log in run.glob("*.jsi"):
            subprocess.run([str(build / "bench/thin"), str(seed), str(log), f"{folder}/{log.name}"], check=True)
        return hotspots(build, Path(folder))


def judge(title: str, full: dict[str, Any], reports: list[dict[str, Any]]) -> None:
    if not reports:
        return
    unseen = {"self_s": 0, "self_low_s": 0, "self_high_s": 0}
    top = sorted(full["by_name"].values(), key=lambda row: -float(row["self_s"]))[:TOP]
    pairs = [[(row["self_s"], report["by_name"].get(row["name"], unseen)) for row in top] for report in reports]
    errors = [[100 * abs(row["self_s"] - true_s) / full["observed_s"] for true_s, row in each] for each in pairs]
    held = mean(row["self_low_s"] <= true_s <= row["self_high_s"] for each in pairs for true_s, row in each)
    width = median(50 * (row["self_high_s"] - row["self_low_s"]) / full["observed_s"]
                   for each in pairs for _, row in each)
    worst = median(float(max(each)) for each in errors)
    print(f"| {title} | {len(reports)} | {mean(error <= GOAL_POINTS for each in errors for error in each):.0%} "
          f"| {mean(max(each) <= GOAL_POINTS for each in errors):.0%} | {worst:.1f} "
          f"| {held:.0%} | {width:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder configured with -DJSI_TESTS=ON")
    parser.add_argument("run", type=Path, help="the folder of a run made with --full")
    parser.add_argument("--seeds", type=int, default=100)
    options = parser.parse_args()
    full = hotspots(options.build, options.run)
    reports = [thinned(options.build, options.run, seed) for seed in range(1, options.seeds + 1)]
    print(f"{full['samples']} samples in full, and a median of {median(each['samples'] for each in reports):.0f} "
          "after thinning\n")
    print("| thinnings | count | functions within 2 points | all ten within 2 points | median of the worst error "
          "| intervals that hold | median half-width |\n" + "|---" * 7 + "|")
    judge("all", full, reports)
    judge("every group sampled", full, [each for each in reports if not each["unobserved_s"]])
    judge("a group unobserved", full, [each for each in reports if each["unobserved_s"]])


if __name__ == "__main__":
    main()
