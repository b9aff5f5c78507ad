#include "aggregate/openmp/constructs.h"

#include "aggregate/parallel/gather.h"
#include "base/text.h"

enum { CONSTRUCTS, THREADS, TEAMS, TABLES };

typedef struct {
    uint64_t key; /* the rank's id for the site, and the kind */
    jsi_construct construct;
} cached_construct;

jsi_table jsi_construct_cache(void) { return JSI_KEYED(cached_construct, jsi_keep_first); }

jsi_construct jsi_construct_at(jsi_stream *stream, jsi_table *known, uint32_t site, jsi_omp_kind kind) {
    cached_construct *row = jsi_table_row(known, (uint64_t)site << 8 | kind);
    if (row->construct.key) return row->construct;
    uint64_t site_key = jsi_stream_site_key(stream, site), place = site_key;
    const jsi_frame *frame = jsi_site_frame(stream->job, site_key);
    if (frame)
        place = frame->file ? jsi_hash_text(frame->file, (uint64_t)frame->line)
                            : jsi_hash_text(frame->module, frame->offset);
    return row->construct = (jsi_construct){jsi_hash_pair(place, kind) | 1, site_key, kind};
}

const char *jsi_construct_function(const jsi_job *job, uint64_t site_key) {
    const jsi_known_site *site = jsi_catalog_site(job->catalog, site_key);
    jsi_stack stack;
    jsi_stack_of(job, site ? site->path : JSI_PATH_WHOLE, &stack);
    for (size_t i = 0; i < stack.count; i++)
        if (stack.frames[i]->kind == JSI_CODE_PROGRAM && !jsi_starts_with(stack.frames[i]->function, ".omp"))
            return stack.frames[i]->function;
    return NULL;
}

static void add_sum(jsi_omp_sum *into, const jsi_omp_sum *more) {
    into->count += more->count;
    into->work_ns += more->work_ns;
    into->wait_ns += more->wait_ns;
}

static void merge_threads(void *into, const void *from) {
    jsi_construct_thread *a = into;
    const jsi_construct_thread *b = from;
    add_sum(&a->sum, &b->sum);
    a->metered_ns += b->metered_ns;
    for (size_t i = 0; i < JSI_MAX_COUNTERS; i++) a->counters[i] += b->counters[i];
}

static void merge_constructs(void *into, const void *from) {
    jsi_construct_row *a = into;
    const jsi_construct_row *b = from;
    add_sum(&a->sum, &b->sum);
    a->construct.site = JSI_MIN(a->construct.site, b->construct.site);
    a->count += b->count;
    a->time_ns += b->time_ns;
    a->imbalance_ns += b->imbalance_ns;
    a->ranks += b->ranks;
    a->most_threads = JSI_MAX(a->most_threads, b->most_threads);
    if (b->slowest_excess_ns < a->slowest_excess_ns ||
        (b->slowest_excess_ns == a->slowest_excess_ns && b->slowest_rank > a->slowest_rank))
        return;
    a->slowest_excess_ns = b->slowest_excess_ns;
    a->slowest_rank = b->slowest_rank;
    a->slowest_thread = b->slowest_thread;
}

/* What one rank's map works on. */
typedef struct {
    jsi_stream *stream;
    jsi_table known, threads, led;
    double work_ns[JSI_MAX_OMP_THREADS];
    jsi_team_row team;
} rank_sums;

/* The passes through a parallel region on the threads that started them. */
typedef struct {
    uint64_t key;
    jsi_omp_sum sum;
} led_row;

static jsi_construct_thread *thread_row(rank_sums *sums, uint32_t site, jsi_omp_kind kind, uint32_t thread) {
    jsi_construct construct = jsi_construct_at(sums->stream, &sums->known, site, kind);
    jsi_construct_thread *row = jsi_table_row(&sums->threads, jsi_hash_pair(construct.key, thread));
    row->construct = construct;
    row->thread = thread;
    return row;
}

/* The waiting at the barriers that end regions and worksharing is shown with those. */
static bool is_listed(jsi_omp_kind kind) { return kind <= JSI_OMP_BARRIER; }

static void add_edge(rank_sums *sums, const jsi_edge_sum *edge) {
    jsi_omp_kind kind = jsi_omp_kind_of(edge);
    if (!is_listed(kind) || edge->from >= JSI_MAX_OMP_THREADS) return;
    jsi_omp_sum sum = {edge->count, edge->compute_ns, edge->call_ns};
    jsi_construct_thread *row = thread_row(sums, edge->site, kind, edge->from);
    add_sum(&row->sum, &sum);
    if (edge->flags & JSI_EDGE_LEADS) add_sum(&((led_row *)jsi_table_row(&sums->led, row->construct.key))->sum, &sum);
    if (!(edge->flags & JSI_EDGE_OUTERMOST)) return;
    sums->work_ns[edge->from] += sum.work_ns;
    sums->team.wait_ns += sum.wait_ns;
    if (edge->flags & JSI_EDGE_LEADS) sums->team.region_ns += sum.work_ns + sum.wait_ns;
}

static void add_counters(rank_sums *sums, const jsi_omp_counters *counters) {
    if (!is_listed(counters->kind)) return;
    jsi_construct_thread *row = thread_row(sums, counters->site, counters->kind, counters->thread);
    row->metered_ns += (double)counters->metered_ns;
    for (uint32_t i = 0; i < counters->counter_count; i++) row->counters[i] += (double)counters->values[i];
}

static bool is_done_together(jsi_omp_kind kind) { return kind <= JSI_OMP_WORKSHARE || kind == JSI_OMP_BARRIER; }

/* Until the rank is finished, `slowest_excess_ns` is the most work of a thread. */
static void add_thread(jsi_construct_row *row, const jsi_construct_thread *thread) {
    jsi_omp_kind kind = thread->construct.kind;
    double time_ns = thread->sum.wait_ns + (jsi_omp_is_wait(kind) ? 0 : thread->sum.work_ns);
    row->construct = thread->construct;
    add_sum(&row->sum, &thread->sum);
    row->count = is_done_together(kind) ? JSI_MAX(row->count, thread->sum.count) : row->sum.count;
    row->time_ns = is_done_together(kind) ? JSI_MAX(row->time_ns, time_ns) : row->time_ns + time_ns;
    if (row->most_threads++ && thread->sum.work_ns <= row->slowest_excess_ns) return;
    row->slowest_excess_ns = thread->sum.work_ns;
    row->slowest_thread = thread->thread;
}

static void finish_constructs(rank_sums *sums, jsi_table *out) {
    jsi_table rows = JSI_KEYED(jsi_construct_row, merge_constructs);
    JSI_EACH_ROW (jsi_construct_thread, thread, sums->threads)
        add_thread(jsi_table_row(&rows, thread->construct.key), thread);
    JSI_EACH_ROW (jsi_construct_row, row, rows) {
        const led_row *led = jsi_table_find(&sums->led, row->key);
        if (led) row->count = led->sum.count, row->time_ns = led->sum.work_ns + led->sum.wait_ns;
        row->imbalance_ns = row->slowest_excess_ns -= row->sum.work_ns / row->most_threads;
        row->slowest_rank = sums->team.rank;
        row->ranks = 1;
    }
    jsi_table_add(out, rows.items, rows.count);
    jsi_table_free(&rows);
}

static void finish_team(rank_sums *sums, jsi_table *out) {
    jsi_team_row *team = &sums->team;
    for (uint32_t i = 0; i < JSI_MAX_OMP_THREADS; i++) {
        team->threads += sums->work_ns[i] > 0;
        team->work_ns += sums->work_ns[i];
        if (sums->work_ns[i] > sums->work_ns[team->busiest_thread]) team->busiest_thread = i;
    }
    team->busiest_work_ns = sums->work_ns[team->busiest_thread];
    if (!team->threads) return;
    const char *cpus = jsi_stream_attribute(sums->stream, JSI_KEY_CPUS);
    team->cores = jsi_stream_cpu_count(sums->stream);
    team->cpus = cpus ? jsi_stream_text_key(sums->stream, cpus) : 0;
    jsi_table_add(out, team, 1);
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    rank_sums sums = {stream, jsi_construct_cache(), JSI_KEYED(jsi_construct_thread, merge_threads),
                      JSI_KEYED(led_row, jsi_keep_first), .team.rank = stream->rank->rank};
    (void)context;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        if (record->type == JSI_RECORD_OMP_COUNTERS) {
            add_counters(&sums, &record->omp_counters);
            continue;
        }
        sums.team.wall_ns += (double)(record->epoch.end_ns - record->epoch.begin_ns);
        sums.team.uncounted |= record->epoch.unobserved >> JSI_FIRST_COUNTER;
        JSI_EACH_OMP_EDGE (edge, &record->epoch) add_edge(&sums, edge);
    }
    finish_constructs(&sums, &out[CONSTRUCTS]);
    finish_team(&sums, &out[TEAMS]);
    jsi_table_add(&out[THREADS], sums.threads.items, sums.threads.count);
    jsi_table_free(&sums.known);
    jsi_table_free(&sums.threads);
    jsi_table_free(&sums.led);
}

jsi_constructs jsi_constructs_find(const jsi_job *job) {
    jsi_table tables[TABLES] = {JSI_KEYED(jsi_construct_row, merge_constructs),
                                JSI_KEYED(jsi_construct_thread, merge_threads), JSI_LIST(jsi_team_row)};
    jsi_pass pass = {"Adding up OpenMP constructs", JSI_WANT(EPOCH) | JSI_WANT(OMP_COUNTERS), .map = map_rank};
    jsi_run_pass(job, &pass, tables, TABLES);
    jsi_table_sort(&tables[TEAMS], jsi_by_rank);
    return (jsi_constructs){tables[CONSTRUCTS], tables[THREADS], tables[TEAMS]};
}

void jsi_constructs_free(jsi_constructs *found) {
    jsi_table_free(&found->constructs);
    jsi_table_free(&found->threads);
    jsi_table_free(&found->teams);
}
