/* Wrappers for the C library's calls on files. The modules' linkage tables are pointed at them, so a process that is
 * not measured never meets them. stdio is met where it calls the kernel, which counts its bytes once, costs `fprintf`
 * nothing, and gives the same counts as strace. */
#pragma once

#include "base/basics.h"

/* On a thread of the program. From then on, the second wraps the modules from a place in the loader's list on. */
void jsi_wrap_file_calls(void);
void jsi_wrap_file_calls_from(size_t first_module);

/* The main thread's time in calls on files outside MPI, the open one included. */
uint64_t jsi_main_file_ticks(void);
