#include "aggregate/diagnosis/placement.h"

#include "aggregate/diagnosis/excess.h"
#include "base/hash.h"

/* With more CPU time on its other threads than this share of its computing, a rank may be its own rival. */
static const double MAX_HELPER_SHARE = 0.04;

typedef struct {
    uint64_t key;
    uint32_t ranks;
} place_row;

void jsi_place_rank(jsi_profile *profile, const jsi_examined *rank, jsi_stream *stream) {
    const char *cpus = jsi_stream_attribute(stream, JSI_KEY_CPUS);
    if (!cpus) return;
    profile->place = jsi_hash_text(cpus, stream->rank->host);
    if (!jsi_is_crowded(&rank->usual) || rank->history.rivals.count || rank->usual.helper_share > MAX_HELPER_SHARE)
        return;
    profile->crowded_cpus = jsi_stream_cpu_count(stream);
}

uint32_t jsi_find_hidden_rivals(jsi_table *profiles) {
    jsi_table places = JSI_KEYED(place_row, jsi_keep_first);
    uint32_t count = 0;
    JSI_EACH_ROW (jsi_profile, profile, *profiles) ((place_row *)jsi_table_row(&places, profile->place))->ranks++;
    JSI_EACH_ROW (jsi_profile, profile, *profiles) {
        const place_row *place = jsi_table_row(&places, profile->place);
        profile->has_hidden_rival = place->ranks <= profile->crowded_cpus;
        count += profile->has_hidden_rival;
    }
    jsi_table_free(&places);
    return count;
}
