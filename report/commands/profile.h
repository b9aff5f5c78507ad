/* What `hotspots` and `calltree` both say. */
#pragma once

#include "aggregate/profile/estimate.h"
#include "report/view/text.h"

#define JSI_MIN_UNOBSERVED_SHARE 0.01

static inline void jsi_print_gaps(FILE *out, bool only_while_slow, double unobserved_share) {
    if (only_while_slow)
        fputs("These ranks were sampled only while they were slow, so the functions stand for those times alone.\n",
              out);
    if (unobserved_share >= JSI_MIN_UNOBSERVED_SHARE)
        fprintf(out, "Not observed: %s of the time, which no sampled rank or thread stands for.\n",
                SHARE(unobserved_share));
}

static inline void jsi_print_how_to_get_names(FILE *out, jsi_nameless_code code) {
    const double least_share = 0.1;
    if (code.share >= least_share)
        fprintf(out,
                "\n%s of the computing is in functions of %s that have no name. Build it with -g and do not strip it,\n"
                "or install its debug symbols (NAME-dbgsym on Debian, NAME-debuginfo on Red Hat) and report again.\n",
                SHARE(code.share), code.module);
}
