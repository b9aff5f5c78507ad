#include "aggregate/trace/skew.h"

#include "aggregate/run/result.h"

/* Where clocks drift, no fixed shift suits all messages. The shortfall that is let pass starts here, and doubles. */
enum { MIN_SLACK_NS = 1000 };
/* MPI_Init's return has already aligned the hosts better than this, so more would come of wrong data. */
#define LARGEST_SHIFT_NS ((int64_t)(10 * JSI_S))
/* A round carries each shift at least one host further. */
enum { MAX_ROUNDS = 256 };

typedef struct {
    uint64_t key;
    uint32_t from, to;
    int64_t least_ns;
} latency;

static void keep_least(void *into, const void *from) {
    latency *a = into;
    a->least_ns = JSI_MIN(a->least_ns, ((const latency *)from)->least_ns);
}

jsi_table jsi_latency_table(void) { return JSI_KEYED(latency, keep_least); }

void jsi_note_latency(const jsi_job *job, jsi_table *latencies, const jsi_traced_call *send,
                      const jsi_traced_call *receive) {
    if (job->hosts.count == 1) return;
    uint32_t from = jsi_job_rank(job, send->rank)->host, to = jsi_job_rank(job, receive->rank)->host;
    latency row = {(uint64_t)from << 32 | to, from, to, (int64_t)(receive->end_ns - send->begin_ns)};
    if (from != to && row.least_ns > -LARGEST_SHIFT_NS) jsi_table_add(latencies, &row, 1);
}

/* Bellman and Ford's method. False if the shifts do not settle. */
static bool find_shifts(const jsi_table *latencies, int64_t slack_ns, int64_t *shifts_ns, size_t host_count) {
    memset(shifts_ns, 0, host_count * sizeof *shifts_ns);
    for (size_t round = 0; round <= JSI_MIN(host_count, MAX_ROUNDS); round++) {
        bool settled = true;
        JSI_EACH_ROW (latency, pair, *latencies) {
            int64_t needed_ns = shifts_ns[pair->from] - pair->least_ns - slack_ns;
            if (needed_ns <= shifts_ns[pair->to]) continue;
            if (needed_ns > LARGEST_SHIFT_NS) return false;
            shifts_ns[pair->to] = needed_ns;
            settled = false;
        }
        if (settled) return true;
    }
    return false;
}

static int by_key(const void *a, const void *b) {
    return JSI_ORDER(((const latency *)a)->key, ((const latency *)b)->key);
}

static const jsi_job *shifted(const jsi_job *job, const int64_t *shifts_ns) {
    jsi_job *copy = JSI_RESULT(job, jsi_job);
    *copy = *job;
    copy->ranks.items = jsi_keep(job, JSI_NEW(jsi_rank, job->ranks.count));
    memcpy(copy->ranks.items, job->ranks.items, job->ranks.count * sizeof(jsi_rank));
    JSI_EACH (rank, copy->ranks) {
        rank->start_ns += (uint64_t)shifts_ns[rank->host];
        rank->end_ns += (uint64_t)shifts_ns[rank->host];
        copy->end_ns = JSI_MAX(copy->end_ns, rank->end_ns);
    }
    if (!job->scope->until_ns) copy->until_ns = copy->end_ns;
    return copy;
}

const jsi_job *jsi_without_skew(const jsi_job *job, jsi_table *latencies) {
    /* The rounds that the shifts need depend on the order, which must not depend on the workers. */
    jsi_table_sort(latencies, by_key);
    int64_t *shifts_ns = JSI_NEW(int64_t, job->hosts.count), slack_ns = 0;
    while (!find_shifts(latencies, slack_ns, shifts_ns, job->hosts.count))
        slack_ns = JSI_MAX(2 * slack_ns, MIN_SLACK_NS);
    bool moves = false;
    for (size_t host = 0; host < job->hosts.count; host++) moves |= shifts_ns[host] > 0;
    const jsi_job *aligned = moves ? shifted(job, shifts_ns) : job;
    free(shifts_ns);
    return aligned;
}
