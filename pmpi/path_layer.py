"""Writes the layer of wrappers for --critical-path, whose steps are in path/steps.h.

    path_layer.py OUTPUT.c
"""
from __future__ import annotations

import sys

from generate import block, signature, write
from table import COLLECTIVES, Function, read_functions


def flow(function: Function) -> str:
    name = function.name.lower()
    if "neighbor" in name:
        return "NEIGHBOURS"
    if "scan" in name:
        return "UPWARD"
    return {"one_to_all": "FROM_ROOT", "all_to_one": "TO_ROOT"}.get(function.kind, "ALL")


def steps(function: Function) -> tuple[list[str], list[str]]:
    """Those ahead of the real call and those behind it. A new request must not pass for the last with its handle."""
    ahead, behind = function.steps_at("ahead"), function.steps_at("behind")
    forget = ["forget(request)"] if function.has("request") and function.name != "Cancel" else []
    if function.persistent or function.kind == "window_sync" or function.name.startswith(("Psend", "Precv")):
        return [], ["unfollowed()", *forget]
    if function.name.startswith("Comm_idup"):
        return [], ["copy_begun(comm)", *forget]
    if function.kind in COLLECTIVES:
        root, request = "root" if function.has("root") else "0", "request" if forget else "NULL"
        return [], [f"collective(JSI_FLOW_{flow(function)}, {root}, comm, {request})"]
    return (ahead, behind) if ahead or behind else ([], forget)


def statement(step: str) -> str:
    name, arguments = step.split("(", 1)
    return f"jsi_step_{name}(&call{'' if arguments == ')' else ', '}{arguments};"


def wrapper(function: Function) -> list[str]:
    ahead, behind = steps(function)
    body = ["jsi_step call;", f"jsi_step_begin(&call, {str('ssend' in function.name.lower()).lower()});",
            *map(statement, ahead), "jsi_step_pause();",
            f"int result = below.{function.name}({', '.join(function.arguments)});",
            *block("if (jsi_step_resume(result))", [statement(step) for step in behind]),
            "jsi_step_end(&call);", "return result;"]
    return [*block("static " + signature(function).replace("jsi_", "follow_", 1), body), ""]


def is_layered(function: Function) -> bool:
    if function.handwritten:
        return function.name == "Finalize"
    return function.kind != "unrecorded" or function.has("request")


def main(output: str) -> None:
    functions = [each for each in read_functions() if is_layered(each)]
    insertion = ["below = jsi_next;", *(f"jsi_next.{each.name} = follow_{each.name};" for each in functions)]
    write(output, ['#include "functions.h"', '#include "pmpi/path/layer.h"', '#include "pmpi/path/steps.h"', "",
                   "static jsi_next_functions below;", "",
                   *(line for each in functions for line in wrapper(each)),
                   *block("void jsi_insert_path_layer(void)", insertion),
                   "", "void jsi_remove_path_layer(void) { jsi_next = below; }"])


if __name__ == "__main__":
    main(*sys.argv[1:])
