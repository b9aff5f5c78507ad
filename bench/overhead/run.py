#!/usr/bin/python3
"""Runs programs plain, under JSI and under other tools, side by side. docs/overhead.md has the figures and the method.
"""

import argparse
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from intervals import interval, print_table
from tools import PLAIN, Bench, Failed, Figures, Tool, figures_in, find_peers, perf

SOURCE = Path(__file__).resolve().parents[2]
MELT = Path("/usr/share/lammps/examples/melt/in.melt")
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
Results = dict[Tool, list[Figures]]


def usual_tools(bench: Bench) -> list[Tool]:
    return [bench.ours("unselected", "--sample-ranks=none"), bench.ours("selected", "--sample-ranks=0"),
            bench.ours("--full", "--full"), *bench.peers]


def print_columns(results: Results, columns: dict[str, Callable[[Figures, Figures], float]], digits: int = 2) -> None:
    """A column is worked out for each round, from the tool's figures and from the plain run's."""
    try:
        rows = [[tool.name, *(interval(map(column, runs, results.get(PLAIN, runs)), digits)
                              for column in columns.values())] for tool, runs in results.items()]
    except KeyError as name:
        raise Failed(f"a run did not print {name}") from None
    print_table(["", *columns], rows)


def added_floors(name: str) -> Callable[[Figures, Figures], float]:
    return lambda run, _: (run[f"{name}_ns"] - run[f"{name}_bare_ns"]) / run[f"{name}_floor_ns"]


def run_percall(bench: Bench, ranks: int) -> Results:
    """The program is its own plain run, so the one with no tool only shows that the method finds nothing there."""
    every_call = bench.ours("every call timed", "--sample-ranks=none", "--promote=off", "--budget=off")
    counter = Tool("a bare counter", ("env", f"LD_PRELOAD={bench.program('libcounter.so')}"))
    tools = [Tool("no tool"), counter, every_call, *usual_tools(bench)]
    seconds = 0.4 if bench.quick else 1
    return bench.take_turns(tools, lambda tool: figures_in(bench.run(tool, ranks, bench.program("percall"), seconds)))


def calls(bench: Bench) -> None:
    """What a call and a failed poll cost more. F is two readings of the cycle counter."""
    results = run_percall(bench, 1)
    columns: dict[str, Callable[[Figures, Figures], float]] = {
        "call, F": added_floors("call"), "call, ns": lambda run, _: run["call_ns"] - run["call_bare_ns"],
        "failed poll, F": added_floors("poll"), "F, ns": lambda run, _: run["call_floor_ns"],
        "bare call, ns": lambda run, _: run["call_bare_ns"]}
    print_columns(results, columns)
    print("  The round of each in which the machine was slowest")
    print_columns({tool: [max(runs, key=lambda run: run["call_bare_ns"])] for tool, runs in results.items()}, columns)


def placements(bench: Bench) -> None:
    """The same in F under each MPI, as the benchmark's own code is moved: the best, the median and the worst."""
    def placed(compiler: str, padding: int) -> Path:
        program = bench.folder.parent / f"percall-{padding}"
        bench.output_of(compiler, "-O2", "-D_GNU_SOURCE", f"-fpatchable-function-entry={padding},{padding}",
                        f"-I{SOURCE}", SOURCE / "bench/overhead/percall.c", bench.build / "base/libjsi_base.a",
                        "-o", program)
        return program

    def cell(runs: list[Figures], name: str) -> str:
        floors = sorted(added_floors(name)(run, run) for run in runs)
        return f"{floors[0]:.2f}  {statistics.median(floors):.2f}  {floors[-1]:.2f}"

    bench.folder.mkdir(exist_ok=True)
    rows = []
    for compiler in bench.compilers:
        programs = [placed(compiler, padding) for padding in (0, 112, 400, 848, 1520)]
        for tool in bench.ours("unselected", "--sample-ranks=none"), bench.ours("--full", "--full"):
            runs = [figures_in(bench.output_of(*tool.prefix, program, 0.4)) for program in programs]
            rows.append([compiler, tool.name, cell(runs, "call"), cell(runs, "poll")])
    print_table(["", "", "call", "failed poll"], rows)


def latency(bench: Bench) -> None:
    """Ping-pong with 8 bytes."""
    print_columns(run_percall(bench, 2), {
        "ratio": lambda run, _: run["ping_pong_ns"] / run["ping_pong_bare_ns"],
        "added, ns": lambda run, _: run["ping_pong_ns"] - run["ping_pong_bare_ns"],
        "bare, ns": lambda run, _: run["ping_pong_bare_ns"]})


def thinning(bench: Bench) -> None:
    """The recorded computing before each of three calls, over the program's own sum."""
    def measure(tool: Tool) -> Figures:
        truth = figures_in(bench.run(tool, 1, bench.program("stretches"), 1 if bench.quick else 2))
        bench.output_of(bench.build / "bin/jsiread", "-i", "measurement", "-o", "readable")
        edges = re.findall(r"edge \S+ MPI_(\w+) .*? compute_ns=(\d+)", next(bench.folder.glob("*/rank*")).read_text())
        return {name: sum(int(ns) for call, ns in edges if call.lower() == name) / truth[name] for name in truth}

    tools = [bench.ours(f"--budget={budget}", "--sample-ranks=none", "--promote=off", f"--budget={budget}")
             for budget in ("off", "1%", "0.1%")]
    print_columns(bench.take_turns(tools, measure), {
        "1 us": lambda run, _: run["barrier"], "3 us": lambda run, _: run["bcast"],
        "1 us, rarely 20 ms": lambda run, _: run["reduce"]}, 3)


def need(program: str, example: Path) -> str:
    if not shutil.which(program) or not example.exists():
        raise Failed(f"{program} or {example} is not installed")
    return example.read_text()


def run_melt(bench: Bench, tool: Tool, steps: int, ranks: int = 2) -> float:
    """Returns the time of LAMMPS' own loop."""
    script = re.sub(r"(?m)^run\s.*", f"run {steps}", need("lmp", MELT))
    output = bench.run(tool, ranks, "lmp", "-in", "melt", "-log", "none", inputs={"melt": script})
    if not (found := re.search(r"Loop time of (\S+)", output)):
        raise Failed("LAMMPS did not print its loop time")
    return float(found[1])


def lammps(bench: Bench) -> None:
    """LAMMPS' melt example on two ranks, by the time of its loop."""
    steps = 1000 if bench.quick else 3000
    results = bench.take_turns([PLAIN, *usual_tools(bench)], lambda tool: {"loop_s": run_melt(bench, tool, steps)})
    print_columns(results, {"loop, s": lambda run, _: run["loop_s"],
                            "ratio": lambda run, plain: run["loop_s"] / plain["loop_s"]}, 3)


def tool_percent(bench: Bench, *options: str) -> list[float]:
    return [100 * rank["tool_s"] / rank["wall_s"] for rank in bench.report("summary", *options)["per_rank"]]


def sampled_percent(bench: Bench, rank: int) -> float:
    """The share of perf's samples that fell in the recorder's threads or libraries, once it had started."""
    lines = bench.output_of("perf", "script", "-i", f"perf.{rank}", "-F", "comm,ip,dso").splitlines()
    in_threads = [line.split()[0].startswith("jsi-") for line in lines]
    if not any(in_threads):
        raise Failed("perf has no sample of the recorder's threads; it must be allowed to sample the kernel")
    ours = [in_thread or "/libjsi-" in line for in_thread, line in zip(in_threads, lines)]
    start = next((at for at, line in enumerate(lines) if "/libjsi-openmpi" in line), 0)
    return 100 * sum(ours[start:]) / len(ours[start:])


def share(bench: Bench) -> None:
    """The recorder's share of each rank of LAMMPS, in per cent, by its own account and by perf's."""
    steps = 3000 if bench.quick else 10000
    alone = bench.ours("alone", "--sample-ranks=0", "--promote=off")
    watched = Tool("jsi under perf", perf("", "-e cpu-clock -F 9973").prefix + alone.prefix)

    def measure(tool: Tool) -> Figures:
        run_melt(bench, tool, steps)
        figures = {f"tool_s {rank}": percent for rank, percent in enumerate(tool_percent(bench))}
        figures |= {f"tool_s after 2 s {rank}": later for rank, later in enumerate(tool_percent(bench, "--from=2s"))}
        return figures | {f"perf {rank}": sampled_percent(bench, rank) for rank in (0, 1) if tool == watched}

    results = bench.take_turns([alone, watched] if shutil.which("perf") else [alone], measure)
    print_table(["", "by", "unselected", "selected"],
                [[tool.name, judge, *(interval((run[f"{judge} {rank}"] for run in runs), 3) for rank in (1, 0))]
                 for tool, runs in results.items() for judge in ("tool_s", "tool_s after 2 s", "perf")
                 if f"{judge} 0" in runs[0]])


def stacks(bench: Bench) -> None:
    """Time taken from a C++ program 100 frames deep, in per cent, as the program finds it and as tool_s has it."""
    def measure(tool: Tool) -> Figures:
        figures = figures_in(bench.run(tool, 1, bench.program("detours"), 2 if bench.quick else 5, 100))
        return figures | ({"tool_percent": tool_percent(bench)[0]} if tool.name.startswith("jsi") else {})

    results = bench.take_turns([PLAIN, *usual_tools(bench)], measure)
    print_table(["", "lost", "more than plain", "tool_s"], [
        [tool.name, interval(100 * run["lost_share"] for run in runs),
         interval(100 * (run["lost_share"] - plain["lost_share"]) for run, plain in zip(runs, results[PLAIN])),
         interval(run["tool_percent"] for run in runs) if "tool_percent" in runs[0] else ""]
        for tool, runs in results.items()])


def hpcc(bench: Bench) -> None:
    """HPCC's MPIRandomAccess on two ranks, which polls all the time: whole runs, and turns within one run."""
    text = re.sub(r"(?m)^\d+(\s+Ps)$", r"1\1", need("hpcc", HPCC_INPUT))
    text = re.sub(r"(?m)^\d+(\s+Ns)$", r"1100\1" if bench.quick else r"1500\1", text)
    in_turns = ["sh", "-c", 'LD_PRELOAD="$0:$LD_PRELOAD" exec hpcc', bench.program("libalternate.so")]

    def run_section(tool: Tool, command: Sequence[object]) -> tuple[float, str]:
        """Returns the rate and the job's output. The section is HPCC's first, and the job is ended after it."""
        output = bench.folder / "hpccoutf.txt"
        with bench.job(tool, 2, command, {"hpccinf.txt": text}) as process:
            while process.poll() is None:
                time.sleep(0.1)
                section = output.read_text().partition("Begin of MPIRandomAccess section")[2] if output.exists() else ""
                if found := re.search(r"(\S+) Billion\(10\^9\) Updates +per second", section):
                    process.terminate()
                    return 1000 * float(found[1]), process.communicate()[0]
        raise Failed("HPCC did not print its rate")

    def measure(tool: Tool) -> Figures:
        speeds = re.findall(r"speed=(\S+)", run_section(tool, in_turns)[1])[-2:]
        if not speeds:
            raise Failed("no speed was printed")
        return {"updates": run_section(tool, ["hpcc"])[0], "speed": statistics.fmean(map(float, speeds))}

    print_columns(bench.take_turns([PLAIN, *usual_tools(bench)], measure),
                  {"million updates/s": lambda run, _: run["updates"],
                   "of plain speed": lambda run, plain: run["updates"] / plain["updates"],
                   "the same, in turns": lambda run, _: run["speed"]}, 3)


def startup(bench: Bench) -> None:
    """Added to MPI_Init and MPI_Finalize on the worst rank, and to the whole job, in ms."""
    def measure(tool: Tool) -> Figures:
        began = time.perf_counter()
        figures = figures_in(bench.run(tool, ranks, bench.program("startup")))
        return figures | {"job_ms": 1000 * (time.perf_counter() - began)}

    for ranks in (2, 8) if bench.quick else (1, 2, 8, 32):
        print(f"  {ranks} ranks")
        print_columns(bench.take_turns([PLAIN, bench.ours("default"), *bench.peers], measure),
                      {"wall": lambda run, _: run["added_ms"], "CPU": lambda run, _: run["added_cpu_ms"],
                       "whole job": lambda run, plain: run["job_ms"] - plain["job_ms"]}, 1)


def written_bytes(bench: Bench) -> int:
    return sum(path.stat().st_size for path in bench.folder.rglob("*") if path.is_file() and path.name != "melt")


def counted(bench: Bench, figure: str) -> int:
    return sum(int(rank[figure]) for rank in bench.report("summary")["per_rank"])


def size(bench: Bench) -> None:
    """A full trace of LAMMPS. All tools are held to the events that ours counts."""
    steps = 1000 if bench.quick else 4000
    events_only = bench.ours("--full, few samples", "--full", "--period=100ms")
    run_melt(bench, events_only, steps)
    events = counted(bench, "events")

    def measure(tool: Tool) -> Figures:
        run_melt(bench, tool, steps)
        return {"bytes": written_bytes(bench)}

    print_columns(bench.take_turns([events_only, bench.ours("--full", "--full"), *bench.peers], measure),
                  {f"bytes for each of {events} events": lambda run, _: run["bytes"] / int(events)})


def memory(bench: Bench) -> None:
    """A rank's peak resident memory, in MiB."""
    def measure(tool: Tool) -> Figures:
        return figures_in(bench.run(tool, 1, bench.program("sprawl"), 1 if bench.quick else 2, *counts))

    for counts in (20, 1, 1), (25000, 1, 5000), (25000, 256, 5000), (25000, 1024, 5000):
        print("  {} call paths, {} threads, {} communicators".format(*counts))
        # The peers are left out, since some keep their memory in a process of their own.
        tools = [tool for tool in usual_tools(bench) if tool not in bench.peers]
        print_columns(bench.take_turns([PLAIN, *tools], measure),
                      {"peak": lambda run, _: run["peak_mib"],
                       "added": lambda run, plain: run["peak_mib"] - plain["peak_mib"],
                       "of it in MPI's heap": lambda run, plain: run["heap_mib"] - plain["heap_mib"],
                       "private": lambda run, plain: run["private_mib"] - plain["private_mib"]}, 1)


def bytes_of_each(bench: Bench, figure: str, ranks: int, period: str) -> float:
    """Charges a whole trace of LAMMPS to its events or to its samples, which errs on the high side."""
    run_melt(bench, bench.ours("", "--full", f"--period={period}"), 1000 if bench.quick else 4000, ranks)
    return written_bytes(bench) / counted(bench, figure)


def day(bench: Bench) -> None:
    """A simulated day of unselected ranks, in MB, with a fault of 3 s from 19:30:00 on the last rank."""
    event_bytes = bytes_of_each(bench, "events", 2, "100ms")
    sample_bytes = bytes_of_each(bench, "samples", 1, "1ms")
    rows = []
    for rank, line in enumerate(bench.output_of(bench.program("day"), "day", 2 if bench.quick else 4).splitlines()):
        figures = figures_in(line)
        parts = [figures["summary_bytes"], figures["events"] * event_bytes, figures["promoted_ms"] * sample_bytes]
        rows.append([f"rank {rank}", *(f"{part / 1e6:.2f}" for part in [*parts, sum(parts)])])
    print_table(["", "summaries", f"most events, {event_bytes:.1f} B each", f"samples, {sample_bytes:.1f} B each",
                 "all"], rows)
    for finding in bench.report("anomalies", of="day")["anomalies"]:
        print(f"  found: {finding['headline']}")


PARTS = {part.__name__: part
         for part in (calls, placements, latency, thinning, lammps, share, stacks, hpcc, startup, size, memory, day)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder made with -DJSI_TESTS=ON")
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; may be repeated")
    parser.add_argument("--quick", action="store_true", help="shorter runs, and two rounds")
    parser.add_argument("--rounds", type=int, help="runs of each tool; 10 by default")
    parser.add_argument("--tools", type=lambda text: re.compile(str(text)), default="", metavar="REGEX",
                        help="only the tools with such a name")
    parser.add_argument("--preload", action="append", type=Path, default=[], metavar="LIBRARY",
                        help="another tool, such as libmpiP.so; may be repeated")
    parser.add_argument("--mpicc", action="append", default=["mpicc.openmpi", "mpicc.mpich"],
                        help="the compiler of another MPI, for placements; may be repeated")
    arguments = parser.parse_args()
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for path in [arguments.build / "bin/jsirun", *arguments.preload]:
        if not path.is_file():
            parser.error(f"there is no file {path}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    failures = 0
    with tempfile.TemporaryDirectory(prefix="jsi-overhead-") as folder:
        bench = Bench(arguments.build.resolve(), Path(folder) / "job", find_peers(arguments.preload), arguments.mpicc,
                      arguments.rounds or (2 if arguments.quick else 10), arguments.quick, arguments.tools)
        print(f"Means of {bench.rounds} rounds, with 95% intervals.")
        for name in arguments.only or PARTS:
            print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
            try:
                PARTS[name](bench)
            except Failed as failure:
                print(f"  failed: {failure}")
                failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
