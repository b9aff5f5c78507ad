/* Gives the exports a track for each OpenMP thread. */
#pragma once

#include "aggregate/timeline/items.h"

jsi_track_source jsi_put_constructs;
