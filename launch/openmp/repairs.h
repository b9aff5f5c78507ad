/* LLVM's runtime does a few of gcc's calls wrongly, in ways that no list of imports shows. */
#pragma once

#include "base/linkage.h"

/* Has the loaded modules make those calls in a way that it does rightly. Before any of their code runs. */
void jsi_repair_gomp_calls(void);

/* The same for a module that comes later. */
jsi_import_chooser jsi_repaired_gomp_call;
