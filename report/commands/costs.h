/* What `diff` and `scaling` show alike. */
#pragma once

#include "aggregate/profile/costs.h"
#include "report/view/fields.h"

#define JSI_CANNOT_TELL_HEADING                                                                                        \
    "Perhaps only moved to or from ranks without samples; jsirun --sample-ranks=all would tell"

/* Below this share of a change, time without a CPU is not its reason. */
#define JSI_TAKEN_CORE_SHARE 0.3

static inline char *jsi_new_cost_name(const jsi_cost *item) {
    if (item->kind == JSI_COST_UNOBSERVED) return jsi_copy_text("(computing without samples)");
    return item->kind == JSI_COST_CALL && item->frame ? jsi_new_text("%s in %s", item->name, item->frame->function)
                                                      : jsi_copy_text(item->name);
}

static inline jsi_cell jsi_as_cost(const jsi_cost *item) {
    char *name = jsi_new_cost_name(item);
    jsi_cell cell = jsi_as_function(name);
    free(name);
    return cell;
}

static inline json_t *jsi_cost_fields(const jsi_cost *item) {
    static const char *const kinds[] = {"function", "call", "unobserved"};
    json_t *out = json_object();
    char *name = jsi_new_cost_name(item);
    JSI_PUT(out, "name", name);
    JSI_PUT(out, "kind", kinds[item->kind]);
    JSI_PUT(out, "location", jsi_json_location(item->frame));
    free(name);
    return out;
}

static inline void jsi_put_significance(json_t *out, jsi_significance significance) {
    JSI_PUT(out, "within_noise",
            significance == JSI_CANNOT_TELL ? json_null() : json_boolean(significance == JSI_WITHIN_NOISE));
}
