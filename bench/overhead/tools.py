"""Runs an MPI job under each of the tools in turn."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LONGEST_RUN_S = 600
Figures = dict[str, float]


class Failed(Exception):
    """A job did not run to its end, or did not say what it should."""


@dataclass(frozen=True)
class Tool:
    """The words that go before each rank's command."""

    name: str
    prefix: tuple[str, ...] = ()


PLAIN = Tool("plain")


def perf(name: str, options: str) -> Tool:
    script = f'exec perf record -q -N -B --no-bpf-event {options} -o perf.$OMPI_COMM_WORLD_RANK -- "$@"'
    return Tool(name, ("sh", "-c", script, "sh"))


def find_peers(preloads: Sequence[Path]) -> list[Tool]:
    known = {"eztrace": Tool("eztrace", ("eztrace", "-t", "openmpi")),
             "perf": perf("perf", "-e cpu-clock -F 1000 --call-graph dwarf")}
    for program in known:
        if not shutil.which(program):
            print(f"{program} is not installed, and is left out", file=sys.stderr)
    return ([tool for program, tool in known.items() if shutil.which(program)]
            + [Tool(path.name, ("env", f"LD_PRELOAD={path.resolve()}")) for path in preloads])


def figures_in(text: str) -> Figures:
    """Reads the `name=number` pairs that the programs print. Of several ranks' figures the largest counts."""
    figures: Figures = {}
    for name, number in re.findall(r"\b([a-z_]+)=(-?\d+(?:\.\d+)?)(?!\S)", text):
        figures[name] = max(float(number), figures.get(name, float(number)))
    return figures


@dataclass
class Bench:
    """Each job starts in an empty `folder`, so all that is found there afterwards is its own."""

    build: Path
    folder: Path
    peers: list[Tool]
    compilers: list[str]
    rounds: int
    quick: bool
    wanted: re.Pattern[str]

    def ours(self, name: str, *options: str) -> Tool:
        return Tool(f"jsi {name}", (str(self.build / "bin/jsirun"), *options))

    def program(self, name: str) -> Path:
        path = self.build / "bench" / name
        if not path.exists():
            raise Failed(f"{path} is missing; build with -DJSI_TESTS=ON")
        return path

    @contextmanager
    def job(self, tool: Tool, ranks: int, command: Sequence[object],
            inputs: dict[str, str] | None = None) -> Iterator["subprocess.Popen[str]"]:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        for name, text in (inputs or {}).items():
            (self.folder / name).write_text(text)
        # A rank is bound to one core, so that a tool's threads cannot hide on an idle one.
        placing = ["--bind-to", "core"] if ranks <= len(os.sched_getaffinity(0)) else ["--oversubscribe"]
        words = ["mpirun.openmpi", "--timeout", str(LONGEST_RUN_S), *placing, "-n", str(ranks), *tool.prefix]
        with subprocess.Popen([*words, *map(str, command)], cwd=self.folder, text=True, errors="replace",
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    process.terminate()
                    process.communicate()

    def run(self, tool: Tool, ranks: int, *command: object, inputs: dict[str, str] | None = None) -> str:
        with self.job(tool, ranks, command, inputs) as process:
            output = process.communicate()[0]
        if process.returncode != 0:
            raise Failed(f"exit status {process.returncode}: {' '.join(output.split())[-200:]}")
        return output

    def report(self, command: str, *options: str, of: str = "measurement") -> Any:
        return json.loads(self.output_of(self.build / "bin/jsireport", command, "--format=json", *options, of))

    def output_of(self, *command: object) -> str:
        done = subprocess.run([*map(str, command)], cwd=self.folder, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            raise Failed(f"{command[0]}: {done.stderr.strip()[-200:]}")
        return done.stdout

    def take_turns(self, tools: Sequence[Tool], measure: Callable[[Tool], Figures]) -> dict[Tool, list[Figures]]:
        """Every other round runs backwards, so that a drift of the machine falls on all tools alike. A peer that fails
        is named and left out."""
        results: dict[Tool, list[Figures]] = {
            tool: [] for tool in tools if tool == PLAIN or self.wanted.search(tool.name)}
        for number in range(self.rounds):
            for tool in list(results)[::-1 if number % 2 else 1]:
                try:
                    results[tool].append(measure(tool))
                except Failed as failure:
                    if tool not in self.peers:
                        raise
                    print(f"  {tool.name} failed: {failure}")
                    del results[tool]
        return results
