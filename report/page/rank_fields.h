/* Every rank's own figures, in about 50 bytes a rank. ranks.js reads them. */
#pragma once

#include "aggregate/map/map.h"
#include "report/view/fields.h"

/* Null for a job whose ranks would not fit a page. `map` may be null. */
json_t *jsi_rank_fields(const jsi_job *job, const jsi_rank_map *map);
