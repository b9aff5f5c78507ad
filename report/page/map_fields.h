/* The map of ranks by time, as the page's script takes it. types.d.ts has the shapes. */
#pragma once

#include "aggregate/map/map.h"
#include "report/view/fields.h"

json_t *jsi_map_fields(const jsi_rank_map *map);
