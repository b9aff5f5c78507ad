"""Writes the wrappers, which serve every ABI.

    generate.py OUTPUT.c OUTPUT.h
"""
from __future__ import annotations

import sys
from pathlib import Path

from table import COLLECTIVES, Function, read_functions

NOTICE = "/* Generated from functions.txt. */"
AWAITS = {"await_peer": "PEER", "poll_peer": "PEER", "await_exchange": "PEER", "await_match": "PEER",
          "await_requests": "REQUESTS", "join": "MEMBERS"}


def is_nonblocking(function: Function) -> bool:
    return function.has("request") and not function.persistent and function.kind != "other"


def recorded_steps(function: Function) -> tuple[list[str], list[str]]:
    """The table's steps before and after the real call, and those that follow from the function's shape."""
    before, after = function.steps_at("before"), function.steps_at("after")
    if function.kind not in COLLECTIVES:
        return before, after
    root = "root" if function.has("root") else "JSI_NO_ROOT"
    sizes = [step for step in after if not step.startswith("in_step")]
    if function.persistent:
        return [], ["members(comm)", *sizes, f"keep_collective(comm, {root}, request)"]
    if function.has("request"):
        begun = f"collective_begun(comm, {root}, request)"
        return ["join(comm)"], ["members(comm)", *sizes, f"joined(comm, {root})", begun]
    return ["join(comm)"], ["members(comm)", *after, f"joined(comm, {root})"]


def last_steps(function: Function) -> list[str]:
    """A request that no step describes must not pass for the last one that had its handle."""
    unknown = function.has("request") and function.kind in ("put", "get", "file_write", "file_read")
    return function.steps_at("last") + (["forget_request(request)"] if unknown else [])


def with_call(step: str) -> str:
    name, arguments = step.split("(", 1)
    return f"jsi_{name}(&call{'' if arguments == ')' else ', '}{arguments};"


def block(head: str, statements: list[str]) -> list[str]:
    return [f"{head} {{", *(f"    {each}" for each in statements), "}"]


def on_success(statements: list[str]) -> list[str]:
    return block("if (JSI_LIKELY(result == MPI_SUCCESS))", statements) if statements else []


def can_be_frequent(function: Function) -> bool:
    """Such a wrapper has copies of its body for an untimed, a timed and a traced call. From each the compiler drops
    what the others need. Any other call is passed on to the general form."""
    if function.kind in COLLECTIVES:
        return function.name in ("Barrier", "Bcast", "Reduce", "Allreduce", "Allgather", "Alltoall")
    return not function.name.endswith("_c") and not function.kind.startswith(("file", "other"))


def signature(function: Function, prefix: str = "jsi_") -> str:
    return f"int {prefix}{function.name}({function.parameters})"


def wrapper(function: Function) -> list[str]:
    arguments = ", ".join(function.arguments)
    real = f"int result = jsi_next.{function.name}({arguments});"
    first = [f"jsi_{step};" for step in function.steps_at("first")]
    last = [f"jsi_{step};" for step in last_steps(function)]
    unrecorded = [real, *on_success(last), "return result;"]
    if function.kind == "unrecorded":
        return [*block(f"static {signature(function)}", first + unrecorded), ""]

    before, after = recorded_steps(function)
    polls, number = "true" if function.kind == "poll" else "false", f"JSI_FUNCTION_{function.name}"
    head = [f"jsi_mpi_call call = jsi_begun(record, {polls});", *map(with_call, before), real,
            "jsi_returned(&call.record);"]
    end = ["jsi_end(&call);", "return result;"]
    steps = [*map(with_call, after), *last]
    if function.kind == "poll":  # Its first step says whether it found anything.
        steps[1:1] = block("if (call.record.failed_poll)", end)
    tail = [*on_success(steps), *end]

    def general(caller: str) -> list[str]:
        return [*block(f"if (!jsi_enter(&record, {number}, {polls}, {caller}))", unrecorded), *head, *tail]

    if not can_be_frequent(function):
        return [*block(f"static {signature(function)}",
                       [*first, "jsi_call record;", *general("JSI_RETURN_ADDRESS, JSI_FRAME")]), ""]
    quick = [*block(f"if (jsi_enter_lean(&record, {polls}))", head + tail),
             *block("if (jsi_enter_timed(&record))",
                    [*head, *block("if (!call.record.tracing)", tail),
                     *block("if (call.record.tracing == JSI_TRACE_ALL)", tail), *tail])]
    return [*block(f"static __attribute__((noinline)) {signature(function, 'general_')}",
                   ["jsi_call record;", *general("jsi_locals.return_address, jsi_locals.frame")]), "",
            *block(f"static {signature(function)}",
                   [*first, "jsi_call record;", "uintptr_t caller = JSI_RETURN_ADDRESS;",
                    *block(f"if (JSI_LIKELY(jsi_is_expected(&record, {number}, caller, JSI_FRAME)))", quick),
                    "jsi_locals.return_address = caller;", "jsi_locals.frame = JSI_FRAME;",
                    f"return general_{function.name}({arguments});"]), ""]


def description(function: Function) -> str:
    kind = "other" if function.kind == "unrecorded" or function.persistent else function.kind
    steps = [step.split("(")[0] for step in recorded_steps(function)[0]]
    awaits = next((AWAITS[step] for step in steps if step in AWAITS), "NOTHING")
    flags = "JSI_SITE_NONBLOCKING" if is_nonblocking(function) or kind == "start" else "0"
    return f'    {{"MPI_{function.name}", JSI_CALL_{kind.upper()}, {flags}, JSI_AWAITS_{awaits}}},'


def wrappers_header(functions: list[Function]) -> list[str]:
    return ["#pragma once", '#include "abi/mpi.h"', "#include <stdint.h>", "",
            "enum {", *(f"    JSI_FUNCTION_{each.name}," for each in functions), "    JSI_FUNCTION_COUNT", "};", "",
            "/* What each wrapper calls: MPI itself, or a layer in between. */",
            "typedef struct {", *(f"    int (*{each.name})({each.parameters});" for each in functions),
            "} jsi_next_functions;",
            '__attribute__((visibility("hidden"))) extern jsi_next_functions jsi_next;', "",
            *(f"{signature(each)};" for each in functions if each.handwritten)]


def wrappers_source(functions: list[Function]) -> list[str]:
    rows = (f"    {{(void *)jsi_{each.name}, (void **)&jsi_next.{each.name}}}," for each in functions)
    return ['#include "pmpi/wrappers.h"', "", "jsi_next_functions jsi_next;", "",
            *(line for each in functions if not each.handwritten for line in wrapper(each)),
            "const jsi_function jsi_functions[] = {", *map(description, functions), "};", "",
            "JSI_EXPORT const jsi_wrapping jsi_wrappings[] = {", *rows, "};"]


def write(path: str, lines: list[str]) -> None:
    Path(path).write_text("\n".join([NOTICE, *lines, ""]))


def main(source: str, header: str) -> None:
    functions = read_functions()
    write(source, wrappers_source(functions))
    write(header, wrappers_header(functions))


if __name__ == "__main__":
    main(*sys.argv[1:])
