/* Libraries that a program loads after it has been moved to LLVM's runtime. */
#pragma once

#include "base/basics.h"

/* From now on each gets the repairs, or is sent to gcc's runtime if LLVM's cannot do what it needs. */
void jsi_watch_late_libraries(const char *llvm_runtime);
