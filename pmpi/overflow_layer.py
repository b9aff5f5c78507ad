"""Writes the layer of wrappers that counts the calls of threads past the table's end: see sampler/calls/overflow.h.

    overflow_layer.py OUTPUT.c

It is put between the first layer and MPI only when the table of threads fills up, so that it costs other jobs nothing.
"""
from __future__ import annotations

import sys

from generate import block, on_success, recorded_steps, signature, with_call, write
from table import Function, read_functions


def wrapper(function: Function) -> list[str]:
    """All steps run after the real call, but for those that would replace its arguments."""
    before, after = recorded_steps(function)
    real = f"below.{function.name}({', '.join(function.arguments)})"
    needs_status = any(step.startswith(("own_status", "need_status")) for step in before)
    steps = [with_call(step) for step in [*before, *after] if "&" not in step]
    if function.kind == "poll" and after[1:]:  # Its first step says whether it found anything.
        steps[1 - len(after):] = block("if (!call.record.failed_poll)", steps[1 - len(after):])
    body = [f"if (!jsi_overflow_enter((uintptr_t)__builtin_dwarf_cfa())) return {real};",
            *(["MPI_Status own;", "if (status == MPI_STATUS_IGNORE) status = &own;"] if needs_status else []),
            f"int result = {real};",
            "jsi_mpi_call call = {.record = jsi_overflow_returned()};",
            "call.own = (jsi_mpi_thread *)call.record.thread->wrappers_state;",
            *on_success(steps),
            f"jsi_overflow_leave(JSI_FUNCTION_{function.name}, call.bytes);", "return result;"]
    return [*block("static __attribute__((cold)) " + signature(function).replace("jsi_", "overflow_", 1), body), ""]


def main(output: str) -> None:
    functions = [each for each in read_functions() if each.kind != "unrecorded" and not each.handwritten]
    insertion = ["below = jsi_next;",
                 *(f"JSI_RELEASE(jsi_next.{each.name}, overflow_{each.name});" for each in functions)]
    write(output, ['#include "pmpi/wrappers.h"', '#include "sampler/calls/overflow.h"', "",
                   "static jsi_next_functions below;", "",
                   *(line for each in functions for line in wrapper(each)),
                   *block("void jsi_insert_overflow_layer(void)", insertion)])


if __name__ == "__main__":
    main(*sys.argv[1:])
