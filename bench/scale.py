#!/usr/bin/python3
"""Times jsireport on synthetic measurements of growing size. docs/scale.md has the figures and the method."""

import argparse
import json
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

RANKS_PER_HOST = 100
CHUNK_HEADER_BYTES = 56
STORED_BYTES_AT = 40


@dataclass
class Timing:
    """Several runs of one command."""

    seconds: list[float]
    peak_mib: float
    output: bytes

    def __str__(self) -> str:
        return (f"{statistics.median(self.seconds):6.2f} s ({min(self.seconds):.2f} to {max(self.seconds):.2f}), "
                f"{self.peak_mib:4.0f} MiB")


def run_once(command: list[str]) -> Timing:
    """GNU time measures the memory, since a child of this process would start with this process' own."""
    with tempfile.NamedTemporaryFile("r") as usage, tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        subprocess.run(["time", "-f", "%M", "-o", usage.name, *command], stdout=output, check=True)
        seconds = time.perf_counter() - start
        output.seek(0)
        return Timing([seconds], int(usage.read()) / 1024, output.read())


def take_turns(commands: list[list[str]], repeats: int) -> list[Timing]:
    """Alternates the commands, so that a slow spell of the machine falls on all of them."""
    timings = [run_once(command) for command in commands]
    for _ in range(repeats - 1):
        for command, timing in zip(commands, timings):
            timing.seconds += run_once(command).seconds
    return timings


def ratio(a: Timing, b: Timing) -> float:
    return statistics.median(x / y for x, y in zip(a.seconds, b.seconds))


def bytes_read_so_far() -> int:
    """The kernel adds a child's count to its parent's as the child ends."""
    return int(Path("/proc/self/io").read_text().split()[1])


@dataclass
class Bench:
    build: Path
    data: Path
    ranks: int
    repeats: int
    launcher: str

    def measurement(self, ranks: int, length_s: int = 60, *options: str) -> Path:
        """One host in the middle has slow cores for a quarter of the run."""
        folder = self.data / "-".join([f"{ranks}-ranks-{length_s}s", *(option.strip("-") for option in options)])
        if not folder.exists():
            first = ranks // 2 // RANKS_PER_HOST * RANKS_PER_HOST
            last = min(first + RANKS_PER_HOST, ranks) - 1
            unfinished = self.data / "unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            subprocess.run([self.build / "bench/synthesize", f"--ranks={ranks}", f"--ranks-per-host={RANKS_PER_HOST}",
                            f"--length={length_s}s", *options,
                            f"--fault=slow-core:{first}-{last}:{length_s / 2}-{length_s * 3 / 4}:0.5", unfinished],
                           stdout=subprocess.DEVNULL, check=True)
            unfinished.rename(folder)
        return folder

    def report(self, command: str, folder: Path, *options: str) -> list[str]:
        return [str(self.build / "bin/jsireport"), command, *options, str(folder)]

    def show(self, title: str, command: list[str]) -> Timing:
        timing = take_turns([command], self.repeats)[0]
        print(f"  {title:32} {timing}", flush=True)
        return timing

    def summary(self) -> None:
        folder = self.measurement(self.ranks)
        print(f"  {sum(file.stat().st_size for file in folder.iterdir()) / 1e6:.0f} MB")
        self.show("summary", self.report("summary", folder))

    def anomalies(self) -> None:
        timing = self.show("anomalies", self.report("anomalies", self.measurement(self.ranks), "--format=json"))
        planted = f"node{self.ranks // 2 // RANKS_PER_HOST}"
        found = [(each["hosts"], each["cause"]) for each in json.loads(timing.output)["anomalies"]]
        print(f"  planted: slow cores on {planted}; found: {found}")

    def others(self) -> None:
        for words in "hotspots", "comm", "status":
            self.show(words, self.report(words, self.measurement(self.ranks)))

    def long_lists(self) -> None:
        for words in "summary", "comm":
            self.show(f"{words} as JSON", self.report(words, self.measurement(self.ranks), "--format=json"))

    def narrow(self) -> None:
        for option in "--ranks=0-99", "--from=55s":
            self.show(f"summary {option}", self.report("summary", self.measurement(self.ranks), option))

    def bytes_read(self) -> None:
        for folder, options in ((self.measurement(self.ranks // 10), ("--ranks=0-99", "--from=55s")),
                                (self.measurement(100, 600, "--full=on"), ("--ranks=7", "--from=590s"))):
            size = sum(file.stat().st_size for file in folder.iterdir())
            for option in options:
                before = bytes_read_so_far()
                run_once(self.report("summary", folder, option))
                print(f"  {folder.name}, summary {option}: {(bytes_read_so_far() - before) / 1e6:.1f} MB read; "
                      f"the files have {size / 1e6:.0f} MB")

    def growth(self) -> None:
        ranks = self.ranks // 100
        folders = [self.measurement(ranks), self.measurement(10 * ranks), self.measurement(ranks, 600)]
        for words in "summary", "anomalies":
            base, wider, longer = take_turns([self.report(words, folder) for folder in folders], self.repeats)
            print(f"  {words}, {ranks} ranks: {base}; ten times the ranks: {ratio(wider, base):.1f} times as long; "
                  f"ten times the duration: {ratio(longer, base):.1f} times")

    def memory(self) -> None:
        for length_s in 60, 600:
            self.show(f"hotspots, 100 ranks, --full, {length_s} s",
                      self.report("hotspots", self.measurement(100, length_s, "--full=on")))

    def twice(self, command: Callable[[str, int], list[str]]) -> None:
        for words in "summary", "anomalies":
            one, two = take_turns([command(words, 1), command(words, 2)], self.repeats)
            print(f"  {words}: one {one}; two {two}; {ratio(one, two):.2f} times as fast; "
                  f"the reports {'are the same' if one.output == two.output else 'DIFFER'}", flush=True)

    def threads(self) -> None:
        folder = self.measurement(self.ranks)
        self.twice(lambda words, count: self.report(words, folder, f"--threads={count}"))

    def processes(self) -> None:
        folder = self.measurement(self.ranks)
        self.twice(lambda words, count: [self.launcher, "-np", str(count), *self.report(words, folder, "--mpi")])

    def zstd(self) -> None:
        """zstd cannot step over the chunks' headers, so it gets their frames without them."""
        folder = self.measurement(self.ranks // 10)
        with tempfile.NamedTemporaryFile(suffix=".zst") as frames:
            for file in folder.iterdir():
                data, at = file.read_bytes(), 0
                while at < len(data):
                    start = at + CHUNK_HEADER_BYTES
                    at = start + struct.unpack_from("<I", data, at + STORED_BYTES_AT)[0]
                    frames.write(data[start:at])
            frames.flush()
            ours, theirs = take_turns([self.report("summary", folder, "--threads=1"),
                                       ["zstd", "-d", "-q", "-t", frames.name]], self.repeats)
            print(f"  {frames.tell() / 1e6:.0f} MB: summary on one thread {ours}; zstd -d {theirs}; "
                  f"{ratio(ours, theirs):.1f} times as long")

    def small(self) -> None:
        for words in "summary", "hotspots", "anomalies":
            self.show(f"{words}, 16 ranks", self.report(words, self.measurement(16)))


PARTS = ["summary", "anomalies", "others", "long_lists", "narrow", "bytes_read", "growth", "memory", "threads",
         "processes", "zstd", "small"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder configured with -DJSI_TESTS=ON")
    parser.add_argument("--part", action="append", choices=PARTS, help="run only this part; may be repeated")
    parser.add_argument("--ranks", type=int, default=100_000, help="of the largest job; a multiple of 10,000")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--launcher", default="mpirun")
    parser.add_argument("--data", type=Path, help="where to keep the measurements for another time")
    arguments = parser.parse_args()
    if arguments.ranks <= 0 or arguments.ranks % 10_000 or arguments.repeats < 1:
        parser.error("--ranks must be a multiple of 10000, and --repeats at least 1")
    for program in "time", "zstd", arguments.launcher, arguments.build / "bench/synthesize":
        if not shutil.which(program):
            sys.exit(f"{program} is needed, and was not found")
    with tempfile.TemporaryDirectory() as scratch:
        data = arguments.data or Path(scratch)
        data.mkdir(parents=True, exist_ok=True)
        bench = Bench(arguments.build, data, arguments.ranks, arguments.repeats, arguments.launcher)
        print(f"Synthetic jobs, the largest of {arguments.ranks} ranks for 60 s; medians of {arguments.repeats}")
        for part in arguments.part or PARTS:
            print(part, flush=True)
            getattr(bench, part)()


if __name__ == "__main__":
    main()
