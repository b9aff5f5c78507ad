/* LLVM's runtime does a few of gcc's calls wrongly, in ways that no list of imports shows. */
#pragma once

/* Has the loaded modules make those calls in a way that it does rightly. Before any of their code runs. */
void jsi_repair_gomp_calls(void);
