"""Reads functions.txt into the list of functions to wrap."""
from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

TABLE = Path(__file__).with_name("functions.txt")
COLLECTIVES = {"barrier", "one_to_all", "all_to_one", "all_to_all", "collective"}
ROW = re.compile(r"(handwritten )?(\w+): ([\w ]+) \((.*)\)")
# Every argument of an MPI function takes one register or one word of the stack, so a `_` is passed on as a word.
# COUNT is int, or MPI_Count in a large form.
TYPES = {
    "uintptr_t ": "_",
    "int ": "code dest length level partitions recvtag root sendtag source tag",
    "int *": "done flag which",
    "COUNT ": "count own_count",
    "const COUNT *": "counts own_counts",
    "const void *": "buffer",
    "MPI_Comm ": "comm",
    "MPI_Comm *": "gone made",
    "MPI_Count ": "size",
    "MPI_Datatype ": "own_type type",
    "MPI_Datatype *": "new_item new_type old_type",
    "const MPI_Datatype *": "own_types types",
    "MPI_Message *": "message",
    "MPI_Op ": "op",
    "MPI_Request *": "request requests",
    "MPI_Session *": "session",
    "MPI_Status *": "status statuses",
}
TYPE_OF = {name: c_type for c_type, names in TYPES.items() for name in names.split()}


@dataclass(frozen=True)
class Function:
    name: str
    kind: str
    names: tuple[str, ...]
    handwritten: bool
    steps: dict[str, list[str]] = field(default_factory=dict)
    persistent: bool = False

    def steps_at(self, moment: str) -> list[str]:
        return self.steps.get(moment, [])

    def has(self, name: str) -> bool:
        return name in self.names

    @property
    def types(self) -> list[str]:
        return [TYPE_OF[name].replace("COUNT", "MPI_Count" if self.name.endswith("_c") else "int")
                for name in self.names]

    @property
    def arguments(self) -> list[str]:
        return [f"word{position}" if name == "_" else name for position, name in enumerate(self.names)]

    @property
    def parameters(self) -> str:
        return ", ".join(c_type + name for c_type, name in zip(self.types, self.arguments)) or "void"


def read_rows() -> list[Function]:
    rows: list[Function] = []
    steps: dict[str, list[str]] = {}
    for number, line in enumerate(TABLE.read_text().splitlines(), 1):
        if not line or line.startswith("#"):
            steps = {}
        elif line.startswith(" "):
            moment, step = line.split(maxsplit=1)
            steps.setdefault(moment, []).append(step)
        elif row := ROW.fullmatch(line):
            steps = {} if steps else steps
            names = tuple(re.sub(r"_\*(\d+)", lambda times: "_ " * int(times[1]), row[4]).split())
            rows += [Function(name, row[2], names, bool(row[1]), steps) for name in row[3].split()]
        else:
            raise ValueError(f"{TABLE}:{number}: neither a row nor a step")
    return rows


def forms_of(row: Function) -> list[Function]:
    wanted = " ".join(row.steps_at("forms")).split()
    forms = [row]
    if "nonblocking" in wanted:
        forms.append(replace(row, name="I" + row.name.lower(), names=(*row.names, "request")))
    if "persistent" in wanted:
        forms.append(replace(row, name=row.name + "_init", names=(*row.names, "_", "request"), persistent=True))
    if "large" in wanted or row.has("count") or row.has("counts"):
        forms += [replace(form, name=form.name + "_c") for form in forms]
    return forms


def read_functions() -> list[Function]:
    return [form for row in read_rows() for form in forms_of(row)]
