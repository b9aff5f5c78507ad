#include "report/cli/region.h"

#include "aggregate/profile/named.h"
#include "base/text.h"

bool jsi_settle_region(const jsi_job *job, jsi_scope *scope, jsi_error *error) {
    if (!scope->region) return true;
    jsi_named_rows rows = jsi_find_named_regions(job);
    const char *nearest = NULL, *alike = NULL;
    size_t alike_count = 0;
    JSI_EACH (row, rows) {
        if (strcmp(scope->region, row->name) == 0) return true;
        if (jsi_is_word(scope->region, row->name)) alike = row->name, alike_count++;
        if (!nearest || jsi_typing_errors(scope->region, row->name) < jsi_typing_errors(scope->region, nearest))
            nearest = row->name;
    }
    if (alike_count == 1) return scope->region = alike, true;
    if (alike)
        return jsi_fail(error,
                        "several regions differ from '%.100s' only in case. Spell it as `jsireport regions` does",
                        scope->region);
    if (nearest && jsi_typing_errors(scope->region, nearest) == SIZE_MAX)
        return jsi_fail(error,
                        "%s has no region '%.100s' on these ranks at these times. `jsireport regions` lists them",
                        job->folder, scope->region);
    if (nearest)
        return jsi_fail(error, "%s has no region '%.100s' on these ranks at these times. Did you mean '%s'?",
                        job->folder, scope->region, nearest);
    return jsi_fail(error, "%s has no named regions on these ranks at these times", job->folder);
}
