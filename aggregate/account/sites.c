#include "aggregate/account/sites.h"

#include <math.h>

static void merge_sites(void *into, const void *from) {
    jsi_site_row *a = into;
    const jsi_site_row *b = from;
    jsi_site_totals_add(&a->sum, &b->sum);
    a->ranks += b->ranks;
    if (b->quickest_ns < a->quickest_ns) {
        a->quickest_ns = b->quickest_ns;
        a->quickest_bytes = b->quickest_bytes;
    }
    if (b->longest_ns <= a->longest_ns) return;
    a->longest_ns = b->longest_ns;
    a->longest_rank = b->longest_rank;
}

jsi_table jsi_site_table(void) { return JSI_KEYED(jsi_site_row, merge_sites); }

void jsi_add_sites(jsi_table *sites, jsi_stream *stream, const jsi_totals *totals) {
    /* Two of a rank's sites can have one key, where only the depth of the stack told them apart. */
    jsi_table own = jsi_site_table();
    for (uint32_t id = 0; id < totals->sites.count; id++) {
        const jsi_site_totals *sum = &totals->sites.items[id];
        if (!jsi_site_was_used(sum)) continue;
        jsi_site_row *row = jsi_table_row(&own, jsi_stream_site_key(stream, id));
        jsi_site_totals_add(&row->sum, sum);
        double quickest_ns = row->sum.count ? row->sum.least_ns / (double)row->sum.count : INFINITY;
        *row = (jsi_site_row){row->key,
                              row->sum,
                              1,
                              jsi_site_time_ns(&row->sum),
                              stream->rank->rank,
                              quickest_ns,
                              (double)row->sum.bytes / (double)JSI_MAX(row->sum.count, 1)};
    }
    jsi_table_add(sites, own.items, own.count);
    jsi_table_free(&own);
}
