/* The record of a named region's use in a span. A region, with those around it, is a path whose frames are functions of
 * a script called JSI_REGION_FILE. docs/format.md gives the bytes. */
#pragma once

#include "base/bytes.h"

#define JSI_REGION_FILE "<region>"

typedef struct {
    uint64_t begin_ns, end_ns;
    /* With a site, the rest counts the timed calls there whose innermost region is this one; or, with region 0, all of
     * the site's timed calls. */
    uint32_t region, site;
    uint64_t count, time_ns; /* over all threads */
    uint64_t main_ns;        /* the main thread's part of a region's time */
    bool is_open;            /* on the main thread, at the end of the span */
} jsi_region_use;

void jsi_write_region_use(jsi_buffer *out, const jsi_region_use *use);
void jsi_read_region_use(jsi_cursor *in, jsi_region_use *use);
