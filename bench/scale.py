#!/usr/bin/python3
"""Shows how JSI scales, mostly on synthetic measurements. docs/scale.md has the figures and the method."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

RANKS_PER_HOST = 100
PROGRAM = Path(__file__).resolve().parents[1] / "tests/programs/delays.c"


@dataclass
class Timing:
    """Several runs of one command."""

    seconds: list[float]
    cpu_s: float
    peak_mib: float
    output: bytes

    def __str__(self) -> str:
        return (f"{statistics.median(self.seconds):6.2f} s ({min(self.seconds):.2f} to {max(self.seconds):.2f}), "
                f"{self.peak_mib:4.0f} MiB")


def run_once(command: list[str], launcher: Sequence[str] = ()) -> Timing:
    """GNU time measures each process' memory, since a child of this process would start with this process' own."""
    with tempfile.NamedTemporaryFile("r") as usage, tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        subprocess.run([*launcher, "time", "-f", "%M %U %S", "-a", "-o", usage.name, *command], stdout=output,
                       check=True)
        seconds = time.perf_counter() - start
        output.seek(0)
        peaks_kib, user_s, system_s = zip(*(map(float, line.split()) for line in usage))
        return Timing([seconds], sum(user_s + system_s), max(peaks_kib) / 1024, output.read())


def take_turns(commands: list[list[str]], repeats: int) -> list[Timing]:
    """Alternates the commands, so that a slow spell of the machine falls on all of them."""
    timings = [run_once(command) for command in commands]
    for _ in range(repeats - 1):
        for command, timing in zip(commands, timings):
            timing.seconds += run_once(command).seconds
    return timings


def spread(a: Timing, b: Timing, factor: float = 1) -> str:
    ratios = [factor * x / y for x, y in zip(a.seconds, b.seconds)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def twice_at_once(command: list[str]) -> list[str]:
    return ["sh", "-c", '"$@" >/dev/null & "$@" && wait $!', "sh", *command]


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("*.jsi"))


def writes_by_writers(pid: int) -> int:
    """Calls of write by the threads that write for a host, in a process and its descendants."""
    writes = 0
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError):
            if (thread / "comm").read_text() == "jsi-writer\n":
                writes += int(re.findall(r"syscw: (\d+)", (thread / "io").read_text())[0])
            writes += sum(writes_by_writers(int(child)) for child in (thread / "children").read_text().split())
    return writes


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
                            f"--length={length_s}s", "--calls", *options,
                            f"--fault=slow-core:{first}-{last}:{length_s / 2}-{length_s * 3 / 4}:0.5", unfinished],
                           stdout=subprocess.DEVNULL, check=True)
            unfinished.rename(folder)
        return folder

    def report(self, command: str, folder: Path, *options: str) -> list[str]:
        return [str(self.build / "bin/jsireport"), command, *options, str(folder)]

    def show(self, title: str, command: list[str]) -> Timing:
        timing = take_turns([command], self.repeats)[0]
        print(f"  {title:32} {timing}, {len(timing.output.splitlines())} lines", flush=True)
        return timing

    def summary(self) -> None:
        folder = self.measurement(self.ranks)
        print(f"  {size_of(folder) / 1e6:.0f} MB")
        self.show("summary", self.report("summary", folder))

    def anomalies(self) -> None:
        timing = self.show("anomalies", self.report("anomalies", self.measurement(self.ranks), "--format=json"))
        planted = f"node{self.ranks // 2 // RANKS_PER_HOST}"
        found = [(each["hosts"], each["cause"]) for each in json.loads(timing.output)["anomalies"]]
        print(f"  planted: slow cores on {planted}; found: {found}")

    def waits(self) -> None:
        commands = [self.report("waits", self.measurement(ranks)) for ranks in (self.ranks // 10, self.ranks)]
        base, wider = take_turns(commands, self.repeats)
        print(f"  a tenth of the ranks: {base}; all: {wider}; {spread(wider, base)} times as long", flush=True)

    def page(self) -> None:
        page = self.data / "page.html"
        timing = self.show("html", self.report("html", self.measurement(self.ranks), f"--output={page}"))
        print(f"  {timing.cpu_s:.0f} s of CPU time, {page.stat().st_size / 1e3:.0f} KB")

    def others(self) -> None:
        for words in "variance", "hotspots", "comm", "efficiency", "structure", "status":
            self.show(words, self.report(words, self.measurement(self.ranks)))

    def long_lists(self) -> None:
        for words in "summary", "comm":
            self.show(f"{words} as JSON", self.report(words, self.measurement(self.ranks), "--format=json"))

    def narrow(self) -> None:
        """The first report on each measurement has no index, and leaves one."""
        for folder, options in ((self.measurement(self.ranks), ("--ranks=0-99", "--from=55s", "--until=5s")),
                                (self.measurement(10, 600, "--full=on"), ("--ranks=7", "--from=590s"))):
            index = folder / "jsi.index"
            index.unlink(missing_ok=True)
            for option in options[0], *options:
                state, before = "with" if index.exists() else "without", bytes_read_so_far()
                timing = run_once(self.report("summary", folder, option))
                read = bytes_read_so_far() - before
                print(f"  summary {option:12} {state:7} the index: {timing}, {read / 1e6:.1f} MB read", flush=True)
            print(f"  {folder.name} has {size_of(folder) / 1e6:.0f} MB, its index {index.stat().st_size / 1e6:.2f} MB")

    def growth(self) -> None:
        ranks = self.ranks // 100
        folders = [self.measurement(ranks), self.measurement(10 * ranks), self.measurement(ranks, 600)]
        print(f"  {size_of(folders[2]) / ranks / 1e3:.0f} KB a rank after 600 s")
        for words in "summary", "anomalies", "waits":
            base, wider, longer = take_turns([self.report(words, folder) for folder in folders], self.repeats)
            print(f"  {words}, {ranks} ranks: {base}\n"
                  f"    ten times the ranks: {spread(wider, base)} times as long, {wider.peak_mib:.0f} MiB\n"
                  f"    ten times the duration: {spread(longer, base)} times, {longer.peak_mib:.0f} MiB", flush=True)

    def memory(self) -> None:
        for words, length_s in ("hotspots", 60), ("waits", 60), ("waits", 180):
            folders = [self.measurement(10, each_s, "--full=on") for each_s in (length_s, 10 * length_s)]
            base, longer = take_turns([self.report(words, folder) for folder in folders], self.repeats)
            print(f"  {words}, 10 ranks, --full, {length_s} s: {base}\n"
                  f"    ten times the duration: {longer}; {spread(longer, base)} times as long", flush=True)

    def compare_teams(self, words: str, folder: Path) -> None:
        """Two copies that share nothing show what the machine allows."""
        alone = self.report(words, folder, "--threads=1")
        launched = [[self.launcher, "-np", count, *self.report(words, folder, "--mpi")] for count in "12"]
        timings = take_turns([alone, self.report(words, folder, "--threads=2"), twice_at_once(alone), *launched],
                             self.repeats)
        one, threads, copies, process, processes = timings
        same = all(timing.output == one.output for timing in timings)
        print(f"  {words}, {folder.name}: one thread {one}; the reports {'are the same' if same else 'DIFFER'}\n"
              f"    two threads {spread(one, threads)}, busy {threads.cpu_s / threads.seconds[0]:.2f} cores; "
              f"two processes {spread(process, processes)}; two copies {spread(one, copies, 2)}", flush=True)

    def teams(self) -> None:
        for words, divisor in ("summary", 1), ("anomalies", 5), ("waits", 20), ("waits", 10):
            self.compare_teams(words, self.measurement(self.ranks // divisor))

    def limit(self) -> None:
        """Reports beside the time to checksum and unpack the chunks that they need, on two cores like them."""
        folder = self.measurement(self.ranks)
        script = 'find "$1/" -name "*.jsi" -print0 | xargs -0 -P2 -n20 "$2" "$3"'
        page = f"--output={self.data / 'page.html'}"
        for chunks, reports in ("summaries", [["summary"], ["anomalies"]]), ("all", [["waits"], ["html", page]]):
            unpack = ["sh", "-c", script, "sh", str(folder), str(self.build / "bench/unpack"), chunks]
            commands = [self.report(words[0], folder, *words[1:]) for words in reports]
            limit, *timings = take_turns([unpack, *commands], self.repeats)
            print(f"  unpacking {chunks}: {limit}, {sum(map(int, limit.output.split())) / 1e6:.0f} MB", flush=True)
            for words, timing in zip(reports, timings):
                print(f"    {words[0]:10} {timing}, {spread(timing, limit)} times as long", flush=True)

    def processes(self) -> None:
        """The memory of the largest process, beside what it takes for a small job."""
        for count in 2, 4, 8, 16:
            large, small = (run_once(self.report("anomalies", folder, "--mpi"), [self.launcher, "-np", str(count)])
                            for folder in (self.measurement(self.ranks), self.measurement(16)))
            print(f"  anomalies on {count:2} processes: {large}, and {small.peak_mib:.0f} MiB for 16 ranks", flush=True)

    def small(self) -> None:
        for words in "summary", "hotspots", "anomalies":
            self.show(f"{words}, 16 ranks", self.report(words, self.measurement(16)))

    def real_job(self, ranks: int, folder: Path, options: list[str], *arguments: str) -> list[str]:
        program = self.data / "delays"
        subprocess.run(["mpicc", "-O2", "-g", PROGRAM, "-o", program], check=True)
        shutil.rmtree(folder, ignore_errors=True)
        return [self.launcher, "-np", str(ranks), str(self.build / "bin/jsirun"), f"--out={folder}", *options, "--",
                str(program), *arguments]

    def events(self) -> None:
        """A real trace: two ranks send every kind of message, with no computing."""
        folder, trace = self.data / "traced", self.data / "exported"
        subprocess.run(self.real_job(2, folder, ["--full"], "mixed", "10000"), check=True, capture_output=True)
        shutil.rmtree(trace, ignore_errors=True)
        wrote = run_once(self.report("export", folder, "--format=otf2", f"--output={trace}")).output.decode()
        events = int(re.findall(r"([\d,]+) calls", wrote)[0].replace(",", ""))
        commands = {f"waits --threads={count}": self.report("waits", folder, f"--threads={count}") for count in "12"}
        commands["otf2-print --silent"] = ["otf2-print", "--silent", str(trace / "traces.otf2")]
        timings = take_turns(list(commands.values()), self.repeats)
        for title, timing in zip(commands, timings):
            print(f"  {title:32} {timing}, {events / statistics.median(timing.seconds) / 1e6:.1f} million events/s")
        print(f"  {events} events; two threads are {spread(timings[0], timings[1])} times as fast as one")

    def writes(self) -> None:
        """Real jobs on this host, which meet in a collective every 10 ms."""
        settling_s, counted_s = 2, 4
        jobs: list[tuple[int, list[str]]] = [(2, []), (16, []), (64, []), (64, ["--full"])]
        for ranks, options in jobs:
            folder = self.data / "written"
            with subprocess.Popen(self.real_job(ranks, folder, options, "allreduce", "900"),
                                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
                while job.poll() is None and not list(folder.glob("*/*.jsi")):
                    time.sleep(0.1)
                time.sleep(settling_s)
                before = writes_by_writers(job.pid)
                time.sleep(counted_s)
                writes = writes_by_writers(job.pid) - before
            if job.returncode:
                sys.exit(f"the job of {ranks} ranks failed")
            print(f"  {ranks} ranks {' '.join(options):6} {writes / counted_s:.1f} writes a second", flush=True)


PARTS = ["summary", "anomalies", "waits", "page", "others", "long_lists", "narrow", "growth", "memory", "teams",
         "limit", "processes", "small", "events", "writes"]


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
    os.environ.setdefault("OMPI_MCA_rmaps_base_oversubscribe", "1")
    for program in "time", "otf2-print", "mpicc", arguments.launcher, arguments.build / "bench/synthesize":
        if not shutil.which(program):
            sys.exit(f"{program} is needed, and was not found")
    with tempfile.TemporaryDirectory() as scratch:
        data = arguments.data or Path(scratch)
        data.mkdir(parents=True, exist_ok=True)
        bench = Bench(arguments.build.resolve(), data.resolve(), arguments.ranks, arguments.repeats, arguments.launcher)
        print(f"Synthetic jobs unless marked real, the largest of {arguments.ranks} ranks for 60 s; "
              f"medians of {arguments.repeats}")
        for part in arguments.part or PARTS:
            print(part, "(real)" if part in ("events", "writes") else "", flush=True)
            getattr(bench, part)()


if __name__ == "__main__":
    main()
