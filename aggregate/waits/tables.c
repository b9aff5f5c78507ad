#include "aggregate/waits/tables.h"

const char *jsi_pattern_name(jsi_pattern pattern) {
    static const char *const names[JSI_PATTERNS] = {"none",        "late_sender",    "late_receiver", "wait_at_barrier",
                                                    "wait_at_nxn", "late_broadcast", "early_reduce"};
    return names[pattern];
}

jsi_pattern jsi_pattern_of(jsi_call_kind kind) {
    switch (kind) {
    case JSI_CALL_SEND: return JSI_LATE_RECEIVER;
    case JSI_CALL_RECEIVE:
    case JSI_CALL_EXCHANGE:
    case JSI_CALL_PROBE:
    case JSI_CALL_POLL:
    case JSI_CALL_WAIT: return JSI_LATE_SENDER;
    case JSI_CALL_BARRIER: return JSI_WAIT_AT_BARRIER;
    case JSI_CALL_ALL_TO_ALL:
    case JSI_CALL_COLLECTIVE: return JSI_WAIT_AT_NXN;
    case JSI_CALL_ONE_TO_ALL: return JSI_LATE_BROADCAST;
    case JSI_CALL_ALL_TO_ONE: return JSI_EARLY_REDUCE;
    default: return JSI_NO_PATTERN;
    }
}

static void add_waits(void *into, const void *from) {
    jsi_wait *a = into;
    const jsi_wait *b = from;
    a->time_ns += b->time_ns;
    a->traced_ns += b->traced_ns;
    a->estimated |= b->estimated;
    if (!b->late_site || (a->late_site && b->late_site_ns <= a->late_site_ns)) return;
    a->late_site = b->late_site;
    a->late_site_ns = b->late_site_ns;
}

jsi_table jsi_wait_table(void) { return JSI_KEYED(jsi_wait, add_waits); }

void jsi_add_wait(jsi_table *waits, jsi_wait wait, bool by_late_site) {
    const uint64_t name[] = {wait.site, wait.rank, (uint32_t)wait.late_rank, wait.pattern,
                             by_late_site ? wait.late_site : 0};
    wait.key = jsi_hash_bytes(name, sizeof name, 0);
    wait.late_site_ns = wait.time_ns;
    if (wait.time_ns > 0) jsi_table_add(waits, &wait, 1);
}

void jsi_hand_in_waits(jsi_sorter *sorted, unsigned thread, jsi_table *waits) {
    JSI_EACH_ROW (jsi_wait, wait, *waits)
        jsi_sorter_put(sorted, thread, &(jsi_sorted_wait){{wait->rank, wait->key}, *wait});
    jsi_table_clear(waits);
}

static void add_weights(void *into, const void *from) {
    ((jsi_code_weight *)into)->weight_ns += ((const jsi_code_weight *)from)->weight_ns;
}

static jsi_table code_table(void) { return JSI_KEYED(jsi_code_weight, add_weights); }

void jsi_add_code(jsi_table *code, uint64_t owner, uint64_t path, double weight_ns) {
    jsi_table_add(code, &(jsi_code_weight){jsi_hash_pair(owner, path), owner, path, weight_ns}, 1);
}

static void add_verdicts(void *into, const void *from) {
    jsi_site_verdict *a = into;
    const jsi_site_verdict *b = from;
    a->open_calls += b->open_calls;
    a->open_time_ns += b->open_time_ns;
    a->waited_ns += b->waited_ns;
    a->traced_ns += b->traced_ns;
}

static void add_patterns(void *into, const void *from) {
    for (jsi_pattern pattern = 0; pattern < JSI_PATTERNS; pattern++)
        ((jsi_site_patterns *)into)->time_ns[pattern] += ((const jsi_site_patterns *)from)->time_ns[pattern];
}

static void join_collective_sites(void *into, const void *from) {
    jsi_collective_site *a = into;
    const jsi_collective_site *b = from;
    a->pattern = JSI_MIN(a->pattern, b->pattern);
    a->root = a->root == b->root ? a->root : JSI_ANY_PEER;
    a->off_world |= b->off_world;
}

jsi_wait_tables jsi_wait_tables_new(const jsi_workers *workers) {
    return (jsi_wait_tables){.waits = jsi_sorter_new(workers, sizeof(jsi_sorted_wait), "Adding up waits"),
                             .scales = JSI_KEYED(jsi_wait_scale, jsi_keep_first),
                             .late_code = code_table(),
                             .verdicts = JSI_KEYED(jsi_site_verdict, add_verdicts),
                             .patterns = JSI_KEYED(jsi_site_patterns, add_patterns),
                             .collective_sites = JSI_KEYED(jsi_collective_site, join_collective_sites),
                             .path = JSI_KEYED(jsi_path_part, jsi_keep_first),
                             .path_code = code_table()};
}

bool jsi_wait_tables_close(jsi_wait_tables *found, jsi_error *error) {
    jsi_matching_free(&found->matching);
    jsi_table_free(&found->scales);
    jsi_table_free(&found->late_code);
    jsi_table_free(&found->verdicts);
    jsi_table_free(&found->patterns);
    jsi_table_free(&found->collective_sites);
    jsi_table_free(&found->path);
    jsi_table_free(&found->path_code);
    return jsi_sorter_close(found->waits, error);
}
