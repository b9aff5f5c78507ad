"""Fails where the files of a layer, or its folders, include each other in a cycle. A file counts with its header."""
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Callable, Dict, List, Set

# The parts of a call's path through the recorder are apart for reading only, and call each other.
FOLDERS_ONLY = {"sampler"}

Graph = Dict[str, Set[str]]


def includes(root: Path, layer: str, unit: Callable[[Path], Path]) -> Graph:
    graph: Graph = defaultdict(set)
    for file in sorted((root / layer).rglob("*.[ch]")):
        for header in re.findall(rf'^#include "({layer}/[^"]+)"', file.read_text(encoding="utf-8"), re.MULTILINE):
            graph[str(unit(file.relative_to(root)))].add(str(unit(Path(header))))
    return graph


def find_cycle(graph: Graph, path: List[str], done: Set[str]) -> List[str]:
    for target in sorted(graph.get(path[-1], set()) - done - {path[-1]}):
        cycle = path[path.index(target):] + [target] if target in path else find_cycle(graph, path + [target], done)
        if cycle:
            return cycle
    done.add(path[-1])
    return []


def module(file: Path) -> Path:
    return file.with_suffix("")


def folder(file: Path) -> Path:
    """A file at the top of a layer stands for itself."""
    return file.parent if len(file.parts) > 2 else module(file)


def main() -> None:
    root, *layers = sys.argv[1:]
    for layer in layers:
        for unit in (folder,) if layer in FOLDERS_ONLY else (module, folder):
            graph = includes(Path(root), layer, unit)
            cycle = find_cycle({**graph, "": set(graph)}, [""], set())
            if cycle:
                sys.exit(f"error: a cycle of includes: {' -> '.join(cycle)}")


if __name__ == "__main__":
    main()
