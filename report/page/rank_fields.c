#include "report/page/rank_fields.h"

#include "aggregate/account/account.h"

enum { MAX_RANKS = 131072 };
/* A bit for each must fit a number of JavaScript's. */
enum { MAX_FINDINGS = 50 };
/* A speed is one letter: a space for none, and otherwise the first plus its fiftieths. */
enum { FIRST_LETTER = '#', LAST_LETTER = '~', LETTERS_PER_UNIT = 50 };

enum { RANK, HOST, ENDED, FINDINGS, COMPUTE, MPI, WAITING, PEAK, SPEED, COLUMNS };

static const struct {
    const char *key;
    int digits;
} columns[COLUMNS] = {{"rank_step", 10},        {"host", 10},       {"ended", 2},
                      {"findings", 16},         {"compute_s", 5},   {"mpi_s", 5},
                      {"waiting_for_cpu_s", 3}, {"peak_rss_mb", 4}, {"mean_speed", 3}};

/* The bottlenecks have the lowest bits. */
static double findings_of(const jsi_anomalies *found, uint32_t rank) {
    uint64_t bits = 0;
    size_t first_anomaly = found->bottlenecks.count;
    for (size_t i = 0; i < JSI_MIN(first_anomaly + found->anomalies.count, MAX_FINDINGS); i++) {
        const jsi_rank_set *ranks =
            i < first_anomaly ? &found->bottlenecks.items[i].ranks : &found->anomalies.items[i - first_anomaly].ranks;
        bits |= (uint64_t)jsi_rank_set_has(ranks, rank) << i;
    }
    return (double)bits;
}

static int against_rank(const void *rank, const void *speed) {
    return JSI_ORDER(*(const uint32_t *)rank, ((const jsi_rank_speed *)speed)->rank);
}

static const jsi_rank_speed *speeds_of(const jsi_rank_map *map, uint32_t rank) {
    if (!map) return NULL;
    return bsearch(&rank, map->speeds->per_rank.items, map->speeds->per_rank.count, sizeof(jsi_rank_speed),
                   against_rank);
}

static void add_letters(jsi_buffer *letters, const jsi_rank_speed *speeds, size_t steps) {
    for (size_t step = 0; step < steps; step++) {
        double speed = speeds ? round(1000.0 * speeds->speed[step]) / 1000 : NAN;
        char letter =
            (char)(isnan(speed) ? ' ' : jsi_clamp(FIRST_LETTER + speed * LETTERS_PER_UNIT, FIRST_LETTER, LAST_LETTER));
        jsi_put_bytes(letters, &letter, 1);
    }
}

/* A column is one text of numbers, each followed by a comma. One that repeats the one before is left out. */
static void add_number(jsi_buffer *column, double value, double before, int digits) {
    bool repeats = column->count && (value == before || (isnan(value) && isnan(before)));
    jsi_cell cell = repeats ? jsi_phrase(",") : jsi_phrase("%.*g,", digits, value);
    jsi_put_bytes(column, cell.text, strlen(cell.text));
}

static json_t *take_text(jsi_buffer *text) {
    jsi_need(!text->failed);
    json_t *made = json_stringn(text->count ? (const char *)text->items : "", text->count);
    free(text->items);
    return made;
}

json_t *jsi_rank_fields(const jsi_job *job, const jsi_rank_map *map) {
    const jsi_anomalies *found = jsi_find_anomalies(job);
    if (jsi_account_of(job)->rank_count > MAX_RANKS) return NULL;
    jsi_totals_list ranks = jsi_totals_to_write(job);
    jsi_buffer texts[COLUMNS] = {0}, letters = {0};
    double before[COLUMNS] = {0};
    json_t *out = json_object(), *hosts = json_array(), *endings = json_object();
    jsi_map host_numbers = {0};
    JSI_EACH (totals, ranks) {
        const jsi_rank *rank = jsi_job_rank(job, totals->rank);
        const jsi_rank_speed *speeds = speeds_of(map, rank->rank);
        if (!jsi_map_get(&host_numbers, rank->host + 1)) {
            jsi_append(hosts, jsi_json_text(jsi_host_of(job, rank->rank)));
            jsi_need(jsi_map_put(&host_numbers, rank->host + 1, json_array_size(hosts)));
        }
        double values[COLUMNS] = {[RANK] = rank->rank - (totals == ranks.items ? 0 : totals[-1].rank),
                                  [HOST] = (double)jsi_map_get(&host_numbers, rank->host + 1) - 1,
                                  [ENDED] = rank->ending,
                                  [FINDINGS] = findings_of(found, rank->rank),
                                  [COMPUTE] = jsi_seconds(jsi_total_compute_ns(totals)),
                                  [MPI] = jsi_seconds(jsi_total_mpi_ns(totals)),
                                  [WAITING] = jsi_seconds(totals->parts.waiting_for_cpu_ns),
                                  [PEAK] = jsi_total(totals, JSI_RESIDENT_BYTES) / 1e6,
                                  [SPEED] = speeds ? speeds->mean_speed : NAN};
        JSI_PUT(endings, jsi_as_number(rank->ending).text, jsi_ending_name(rank->ending));
        for (size_t i = 0; i < COLUMNS; i++) add_number(&texts[i], values[i], before[i], columns[i].digits);
        memcpy(before, values, sizeof before);
        add_letters(&letters, speeds, map ? map->speeds->steps : 0);
    }
    for (size_t i = 0; i < COLUMNS; i++) JSI_PUT(out, columns[i].key, take_text(&texts[i]));
    JSI_PUT(out, "speeds", take_text(&letters));
    JSI_PUT(out, "host_names", hosts);
    JSI_PUT(out, "ending_names", endings);
    jsi_map_free(&host_numbers);
    return out;
}
