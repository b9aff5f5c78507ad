/* What `efficiency` and `scaling` both say of the POP model's factors. */
#pragma once

#include "aggregate/efficiency/efficiency.h"
#include "report/view/fields.h"

static inline json_t *jsi_factor_fields(const jsi_factors *of) {
    return JSI_OBJECT(of, parallel, load_balance, communication, serialisation, transfer);
}

static inline void jsi_put_factors(json_t *out, const jsi_efficiency *found) {
    static const char *const bases[] = {"summaries", "trace", "on_the_fly"};
    json_object_update_new(out, jsi_factor_fields(&found->all));
    JSI_PUT(out, "mpi", jsi_factor_fields(&found->mpi));
    JSI_PUT(out, "openmp", jsi_factor_fields(&found->openmp));
    JSI_PUT(out, "basis", bases[found->basis]);
}
