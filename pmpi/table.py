"""Reads functions.txt and an MPI's preprocessed header into the list of functions to wrap."""
from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

COLLECTIVES = {"barrier", "one_to_all", "all_to_one", "all_to_all", "collective"}
ROW = re.compile(r"(handwritten )?(\w+): ([\w ]+?)(?: \((.*)\))?")
PROTOTYPE = re.compile(r"\bint\s+MPI_(\w+)\s*\(([^()]*)\)")
PARAMETER = re.compile(r"(.*?[\s*])\w+((?:\[\w*\])*)")


@dataclass(frozen=True)
class Function:
    name: str
    kind: str
    names: tuple[str, ...]
    handwritten: bool
    steps: dict[str, list[str]] = field(default_factory=dict)
    persistent: bool = False
    parameters: tuple[tuple[str, str], ...] = ()  # each a declaration and a name

    def steps_at(self, moment: str) -> list[str]:
        return self.steps.get(moment, [])

    def has(self, name: str) -> bool:
        return any(name == own for _, own in self.parameters)


def read_rows(table: Path) -> list[Function]:
    rows: list[Function] = []
    steps: dict[str, list[str]] = {}
    for number, line in enumerate(table.read_text().splitlines(), 1):
        if not line or line.startswith("#"):
            steps = {}
        elif line.startswith(" "):
            moment, step = line.split(maxsplit=1)
            steps.setdefault(moment, []).append(step)
        elif row := ROW.fullmatch(line):
            steps = {} if steps else steps
            names = tuple((row[4] or "").split())
            rows += [Function(name, row[2], names, bool(row[1]), steps) for name in row[3].split()]
        else:
            raise ValueError(f"{table}:{number}: neither a row nor a step")
    return rows


def forms_of(row: Function) -> list[Function]:
    wanted = " ".join(row.steps_at("forms")).split()
    forms = [row]
    if "nonblocking" in wanted:
        forms.append(replace(row, name="I" + row.name.lower()))
    if "persistent" in wanted:
        forms.append(replace(row, name=row.name + "_init", persistent=True))
    return forms + [replace(form, name=form.name + "_c") for form in forms]


def read_prototypes(header: Path) -> dict[str, list[str]]:
    text = " ".join(header.read_text().split())
    return {name: [] if listed.strip() == "void" else [each.strip() for each in listed.split(",")]
            for name, listed in PROTOTYPE.findall(text)}


def with_parameters(function: Function, declared: list[str]) -> Function:
    parameters = []
    for position, declaration in enumerate(each for each in declared if each != "..."):
        parts = PARAMETER.fullmatch(declaration)
        if not parts:
            raise ValueError(f"MPI_{function.name}: cannot read the parameter '{declaration}'")
        name = function.names[position] if position < len(function.names) else "_"
        if name == "_":
            is_request = position == len(declared) - 1 and re.fullmatch(r"MPIO?_Request \*", parts[1].strip())
            name = "request" if is_request else f"argument{position}"
        parameters.append((f"{parts[1]}{name}{parts[2]}", name))
    return replace(function, parameters=tuple(parameters))


def read_functions(table: Path, header: Path) -> list[Function]:
    """The table's functions that this MPI has."""
    prototypes = read_prototypes(header)
    return [with_parameters(form, prototypes[form.name])
            for row in read_rows(table) for form in forms_of(row) if form.name in prototypes]
