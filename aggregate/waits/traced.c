#include "aggregate/waits/traced.h"

#include "aggregate/waits/candidates.h"

/* At one time, the spans come before the samples. */
typedef enum {
    LATE,    /* someone waits for the rank's call at a site */
    ON_PATH, /* the critical path is on the rank */
    SAMPLE,  /* of its main thread */
} moment_kind;

/* A sample, or the end of a span of a rank's time. Spans for one late call follow each other. */
typedef struct {
    jsi_order order; /* the rank, then the time, negated */
    uint64_t kind;
    uint64_t site;    /* for a sample, its path */
    uint64_t from_ns; /* for a sample, its weight */
} moment;

/* The wait that let a call end, where the critical path can change ranks. It has no padding. */
typedef struct {
    jsi_order order; /* the call's end, negated; then its rank */
    uint64_t useful_ns;
    uint64_t late_ns, late_useful_ns, late_rank;
} turn;

typedef struct {
    uint64_t key; /* the rank */
    uint64_t first_ns, last_ns;
} sampled_span;

typedef struct {
    jsi_sorter *moments, *turns;
    jsi_table sampled; /* of sampled_span */
    bool whole;
} gathering;

/* ---- Gathering ---- */

uint64_t jsi_code_of_sample(jsi_stream *stream, const jsi_sample *sample) {
    if (sample->flags & JSI_SAMPLE_IN_MPI) return JSI_PATH_WHOLE;
    uint64_t path = jsi_stream_path_key(stream, sample->path);
    return path == JSI_PATH_WHOLE ? JSI_PATH_PARTIAL : path;
}

static void put_samples(jsi_stream *stream, jsi_table *out, const void *context) {
    const gathering *work = context;
    sampled_span span = {stream->rank->rank, UINT64_MAX, 0};
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_sample *sample = &record->sample;
        if (!(sample->flags & JSI_SAMPLE_MAIN)) continue;
        moment row = {{span.key, ~sample->time_ns}, SAMPLE, jsi_code_of_sample(stream, sample), sample->weight_ns};
        jsi_sorter_put(work->moments, stream->thread, &row);
        span.first_ns = JSI_MIN(span.first_ns, sample->time_ns);
        span.last_ns = JSI_MAX(span.last_ns, sample->time_ns);
    }
    if (span.first_ns <= span.last_ns) jsi_table_add(out, &span, 1);
}

/* Only one thread reads the moments, so it is spared the spans that can hold no sample. */
static void put_span(const gathering *work, unsigned thread, uint64_t until_ns, moment row) {
    const sampled_span *span = jsi_table_find(&work->sampled, row.order.major);
    row.order.minor = ~until_ns;
    if (span && span->first_ns <= until_ns && span->last_ns >= row.from_ns) jsi_sorter_put(work->moments, thread, &row);
}

static void put_wait(const jsi_candidate *wait, bool is_last, unsigned thread, const void *context) {
    const gathering *work = context;
    uint64_t late_rank = (uint64_t)wait->late_rank;
    put_span(work, thread, wait->late_ns, (moment){{late_rank, 0}, LATE, wait->late_site, wait->begin_ns});
    if (work->whole && is_last)
        jsi_sorter_put(
            work->turns, thread,
            &(turn){{~wait->end_ns, wait->rank}, wait->useful_ns, wait->late_ns, wait->late_useful_ns, late_rank});
}

/* ---- The critical path, backwards in time ---- */

/* The path is on this rank until this moment. */
typedef struct {
    uint64_t rank, time_ns, useful_ns;
} path_place;

/* Ranks leave MPI_Finalize together, so the path ends on the one that enters it last. False where there is none. */
static bool find_path_end(const jsi_table *last_calls, path_place *end) {
    bool found = false;
    JSI_EACH_ROW (jsi_last_call, last, *last_calls) {
        uint64_t end_ns = last->call.kind == JSI_CALL_FINALIZE ? last->call.begin_ns : last->call.end_ns;
        if (!found || end_ns > end->time_ns) *end = (path_place){last->call.rank, end_ns, last->call.useful_ns};
        found = true;
    }
    return found;
}

static void extend_path(jsi_table *path, const path_place *at, uint64_t back_to_ns, uint64_t useful_ns) {
    jsi_path_part *part = jsi_table_row(path, at->rank);
    uint64_t length_ns = jsi_minus_or_zero(at->time_ns, back_to_ns);
    part->time_ns += (double)length_ns;
    part->useful_ns += (double)JSI_MIN(jsi_minus_or_zero(at->useful_ns, useful_ns), length_ns);
}

/* Where the path's rank waited, the path comes from the rank that it waited for. */
static void follow_path(const jsi_job *job, const gathering *work, jsi_wait_tables *found) {
    path_place at;
    if (!work->whole || !find_path_end(&found->matching.last_calls, &at)) return;
    for (const turn *wait; (wait = jsi_sorter_next(work->turns));) {
        uint64_t end_ns = ~wait->order.major;
        if (wait->order.minor != at.rank || end_ns > at.time_ns) continue;
        extend_path(&found->path, &at, wait->late_ns, wait->useful_ns);
        put_span(work, 0, at.time_ns, (moment){{at.rank, 0}, ON_PATH, .from_ns = end_ns + 1});
        at = (path_place){wait->late_rank, wait->late_ns, wait->late_useful_ns};
    }
    if (job->workers->process == 0) {
        extend_path(&found->path, &at, JSI_MAX(jsi_job_rank(job, (uint32_t)at.rank)->start_ns, job->from_ns), 0);
        put_span(work, 0, at.time_ns, (moment){{at.rank, 0}, ON_PATH, .from_ns = 0});
    }
    jsi_share_table(job->workers, &found->path);
}

/* ---- Each rank's samples, backwards in time ---- */

/* Those of one rank that the reading has reached. A manager has one for each worker that waits. */
typedef JSI_ARRAY(moment) open_list;

static void drop_passed(open_list *open, const moment *now) {
    JSI_KEEP_IF(span, *open, span->order.major == now->order.major && span->from_ns <= ~now->order.minor);
}

static void read_span(open_list *open, const moment *row) {
    moment *latest = open->count ? &open->items[open->count - 1] : NULL;
    if (latest && memcmp(latest, row, offsetof(moment, from_ns)) == 0) {
        latest->from_ns = JSI_MIN(latest->from_ns, row->from_ns);
        return;
    }
    /* With room for as many as remain, this is seldom needed again. */
    if (open->count == open->capacity) {
        drop_passed(open, row);
        jsi_need(JSI_RESERVE(*open, 2 * open->count));
    }
    JSI_PUSH(*open, *row);
}

static void read_sample(open_list *open, const moment *sample, jsi_wait_tables *found) {
    uint64_t rank = sample->order.major;
    drop_passed(open, sample);
    JSI_EACH (span, *open)
        if (span->kind == ON_PATH)
            jsi_add_code(&found->path_code, rank, sample->site, (double)sample->from_ns);
        else
            jsi_add_code(&found->late_code, jsi_place_key(rank, span->site), sample->site, (double)sample->from_ns);
}

static void read_moments(const jsi_job *job, jsi_sorter *moments, jsi_wait_tables *found) {
    open_list open = {0};
    for (const moment *row; (row = jsi_sorter_next(moments));)
        if (row->kind == SAMPLE)
            read_sample(&open, row, found);
        else
            read_span(&open, row);
    free(open.items);
    jsi_share_table(job->workers, &found->late_code);
    jsi_share_table(job->workers, &found->path_code);
}

bool jsi_find_traced_waits(const jsi_job *job, const jsi_coverage *coverage, jsi_wait_tables *found, jsi_error *error) {
    jsi_matching matching;
    if (!jsi_match_ends(job, coverage, &jsi_candidate_matcher, &matching, error)) return false;
    found->matching = matching;
    job = matching.job;
    gathering work = {jsi_sorter_new(job->workers, sizeof(moment), "Finding the late code"),
                      jsi_sorter_new(job->workers, sizeof(turn), "Following the critical path"),
                      JSI_KEYED(sampled_span, jsi_keep_first), coverage->whole};
    jsi_span span = jsi_scope_span(job);
    jsi_pass pass = {"Reading samples", JSI_WANT(SAMPLE), put_samples, &work, jsi_has_detail, true, .span = &span};
    jsi_run_pass(job, &pass, &work.sampled, 1);
    bool sound = jsi_judge_calls(job, found, put_wait, &work, error);
    if (sound) follow_path(job, &work, found);
    sound &= jsi_sorter_close(work.turns, sound ? error : NULL);
    if (sound) read_moments(job, work.moments, found);
    sound &= jsi_sorter_close(work.moments, sound ? error : NULL);
    jsi_table_free(&work.sampled);
    return sound;
}
