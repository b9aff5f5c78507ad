/* Finds an instruction's line in the table of a CPython code object. */
#pragma once

#include "base/bytes.h"

/* `minor` is the version's second number. 0 where the instruction has no line, and -1 where it lies past the table. */
int jsi_python_line(int minor, jsi_cursor table, int first_line, int position_bytes);
