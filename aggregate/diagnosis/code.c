#include "aggregate/diagnosis/code.h"

#include "aggregate/parallel/gather.h"
#include "aggregate/run/engine.h"

/* Enough ranks to show the stacks, and few enough to read at once in any job. */
enum { MAX_WITNESSES = 16 };

/* After the fault itself, the sources of stacks to compare with, the best first. */
typedef enum { IN_FAULT, OTHERS_MEANWHILE, ITSELF_OTHERWISE, OTHERS_OTHERWISE, SOURCES } source;

/* The path of the samples that cannot hold the extra time. */
enum { BLAMELESS = JSI_PATH_WHOLE };

typedef struct {
    uint64_t key, path;
    uint32_t question;
    source source;
    double weight_ns, samples;
} path_row;

/* A function, or a line of one. */
typedef struct {
    uint64_t key;
    const jsi_frame *frame;
    double weight_ns[SOURCES];
} place_row;

typedef struct {
    const jsi_code_questions *questions;
    jsi_rank_set ranks;
} pass_context;

typedef struct {
    double weight_ns[SOURCES], samples[SOURCES];
    source baseline; /* IN_FAULT where there is nothing to compare with */
    double extra_share, blameless_share;
} comparison;

typedef JSI_ARRAY(jsi_span) span_list;

/* ---- Sorting the samples ---- */

static void merge_paths(void *into, const void *from) {
    ((path_row *)into)->weight_ns += ((const path_row *)from)->weight_ns;
    ((path_row *)into)->samples += ((const path_row *)from)->samples;
}

static bool is_of_thread(int32_t thread, const jsi_sample *sample) {
    return thread == JSI_WHOLE_RANK || (thread == 0 && sample->flags & JSI_SAMPLE_MAIN) ||
           sample->thread == (uint32_t)(JSI_FIRST_OMP_SAMPLE_THREAD + thread);
}

static int against_span(const void *time_ns, const void *span) {
    uint64_t at_ns = *(const uint64_t *)time_ns;
    return (at_ns > ((const jsi_span *)span)->until_ns) - (at_ns < ((const jsi_span *)span)->from_ns);
}

/* An empty list stands for all times. */
static bool lies_in(const span_list *spans, const jsi_sample *sample) {
    return !spans->count || bsearch(&sample->time_ns, spans->items, spans->count, sizeof(jsi_span), against_span);
}

static int earliest_first(const void *a, const void *b) {
    return JSI_ORDER(((const jsi_span *)a)->from_ns, ((const jsi_span *)b)->from_ns);
}

/* SOURCES for a sample that says nothing about the question. */
static source source_of(const jsi_code_question *question, bool culprit, const span_list *bursts,
                        const jsi_record *record) {
    double time_ns = (double)record->sample.time_ns;
    bool during = time_ns >= question->begin_ns && time_ns <= question->end_ns && lies_in(bursts, &record->sample),
         asleep = record->sample.flags & JSI_SAMPLE_BLOCKED;
    if (question->filter != JSI_WHEN_IN_FILES && asleep != (question->filter == JSI_WHEN_ASLEEP)) return SOURCES;
    if (question->filter == JSI_WHEN_ALONE && !(record->sample.flags & JSI_SAMPLE_MAIN)) return SOURCES;
    if (!is_of_thread(question->thread, &record->sample)) return SOURCES;
    if (culprit && during) return IN_FAULT;
    if (record->window.reason != JSI_WINDOW_PLANNED ||
        (question->baseline_end_ns > 0 && time_ns > question->baseline_end_ns))
        return SOURCES;
    return culprit ? ITSELF_OTHERWISE : during ? OTHERS_MEANWHILE : OTHERS_OTHERWISE;
}

/* Every call on a file passes through the recorder's wrapper. */
static bool is_in_file_call(const jsi_job *job, uint64_t path) {
    jsi_stack stack;
    jsi_stack_of(job, path, &stack);
    for (size_t i = 0; i < stack.count && stack.frames[i]->kind != JSI_CODE_PROGRAM; i++)
        if (stack.frames[i]->kind == JSI_CODE_TOOL) return true;
    return false;
}

/* The times between the rank's traced calls at a site and the calls before them. */
static span_list spans_before(jsi_stream *stream, uint64_t site) {
    span_list spans = {0};
    uint64_t last_end_ns = 0;
    jsi_stream_rewind(stream, JSI_WANT(EVENTS));
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        JSI_EACH (event, record->events.events) {
            if (last_end_ns >= record->window.begin_ns && jsi_stream_site_key(stream, event->site) == site)
                JSI_PUSH(spans, (jsi_span){last_end_ns, event->begin_ns});
            last_end_ns = event->end_ns;
        }
    }
    return spans;
}

static bool is_blameless(const jsi_job *job, const jsi_code_question *question, const span_list *spans,
                         const jsi_record *record, uint64_t path) {
    /* Only perf sees the kernel. */
    if (question->filter == JSI_WHEN_FAULTING)
        return record->window.source == JSI_SOURCE_PERF && !(record->sample.flags & JSI_SAMPLE_KERNEL);
    if (question->filter == JSI_WHEN_IN_FILES) return !is_in_file_call(job, path);
    if (question->filter == JSI_WHEN_ALONE) return jsi_is_in_parallel_region(job, path);
    return !lies_in(spans, &record->sample);
}

static void sort_samples(jsi_stream *stream, const jsi_code_question *question, uint32_t number, jsi_table *out) {
    bool culprit = jsi_rank_set_has(&question->ranks, stream->rank->rank);
    span_list spans = culprit && question->site ? spans_before(stream, question->site) : (span_list){0}, bursts = {0};
    JSI_EACH (burst, question->bursts)
        if (burst->rank == stream->rank->rank) JSI_PUSH(bursts, burst->span);
    JSI_SORT(bursts, earliest_first);
    /* Later bursts were not kept, and would pass for the baseline. */
    uint64_t until_ns = bursts.count >= JSI_MAX_KEPT_BURSTS ? bursts.items[bursts.count - 1].until_ns : UINT64_MAX;
    jsi_stream_rewind(stream, JSI_WANT(SAMPLE));
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        source from = record->sample.flags & (JSI_SAMPLE_IN_MPI | JSI_SAMPLE_IDLE)
                          ? SOURCES
                          : source_of(question, culprit, &bursts, record);
        if (from == SOURCES || record->sample.time_ns > until_ns ||
            (spans.count && record->sample.time_ns > record->window.events_end_ns))
            continue;
        uint64_t path = jsi_stream_path_key(stream, record->sample.path);
        if (is_blameless(stream->job, question, &spans, record, path)) path = BLAMELESS;
        path_row row = {
            jsi_hash_pair(path, number * SOURCES + from), path, number, from, (double)record->sample.weight_ns, 1};
        jsi_table_add(out, &row, 1);
    }
    free(spans.items);
    free(bursts.items);
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const jsi_code_questions *questions = ((const pass_context *)argument)->questions;
    for (uint32_t i = 0; i < questions->count; i++) sort_samples(stream, &questions->items[i], i, out);
}

static bool takes(const jsi_rank *rank, const void *context) {
    return jsi_rank_set_has(&((const pass_context *)context)->ranks, rank->rank);
}

typedef struct {
    uint32_t rank;
    bool has_role;
    uint64_t role;
    double stored_bytes;
} witness;

/* Ranks with samples have the most data. Those that run the culprit's code are the better witnesses. */
static void choose_ranks(const jsi_job *job, const jsi_peers *peers, pass_context *context) {
    JSI_ARRAY(witness) traced = {0};
    JSI_EACH (rank, job->ranks) {
        if (!rank->in_scope || !rank->index.has_detail || !jsi_is_own_rank(job, rank)) continue;
        const jsi_profile *profile = jsi_profile_of(peers, rank->rank);
        JSI_PUSH(traced,
                 (witness){rank->rank, profile != NULL, profile ? profile->role : 0, (double)rank->index.stored_bytes});
    }
    JSI_GATHER(job->workers, traced);
    JSI_SORT_WORST_FIRST(traced, stored_bytes);
    JSI_EACH (question, *context->questions) {
        size_t culprits = 0, alike = 0, others = 0;
        JSI_EACH (each, traced) {
            bool wanted = jsi_rank_set_has(&question->ranks, each->rank)   ? culprits++ < MAX_WITNESSES
                          : each->has_role && each->role == question->role ? alike++ < MAX_WITNESSES
                                                                           : !alike && !others++;
            if (wanted) jsi_add_rank(&context->ranks, each->rank);
        }
    }
    free(traced.items);
}

/* ---- Comparing them ---- */

static comparison compare(const jsi_table *paths, uint32_t question, double extra_share) {
    comparison made = {.extra_share = extra_share};
    double blameless_ns = 0;
    JSI_EACH_ROW (path_row, row, *paths) {
        if (row->question != question) continue;
        made.weight_ns[row->source] += row->weight_ns;
        made.samples[row->source] += row->samples;
        if (row->source == IN_FAULT && row->path == BLAMELESS) blameless_ns = row->weight_ns;
    }
    made.blameless_share = blameless_ns / made.weight_ns[IN_FAULT];
    for (source each = SOURCES - 1; each > IN_FAULT; each--)
        if (made.samples[each] >= JSI_ENOUGH_SAMPLES && made.weight_ns[each] > 0) made.baseline = each;
    return made;
}

static double share_in(const place_row *place, const comparison *of, source from) {
    return place->weight_ns[from] / of->weight_ns[from];
}

/* The place's part of the extra time, as a share of the fault's samples. With nothing to compare with, it is the least
 * that the place must hold. */
static double extra_in(const place_row *place, const comparison *of) {
    double ordinary = 1 - of->extra_share;
    return share_in(place, of, IN_FAULT) - (of->baseline == IN_FAULT ? fmax(ordinary - of->blameless_share, 0)
                                                                     : ordinary * share_in(place, of, of->baseline));
}

/* Among functions, or with `function` among the lines of that one. */
static place_row worst_place(const jsi_job *job, const jsi_table *paths, uint32_t question, const comparison *of,
                             const jsi_frame *function) {
    jsi_table places = JSI_KEYED(place_row, jsi_keep_first);
    JSI_EACH_ROW (path_row, row, *paths) {
        const jsi_frame *frame = row->question == question ? jsi_program_frame(job, row->path) : NULL;
        if (!frame || (function && frame->function_key != function->function_key)) continue;
        place_row *place = jsi_table_row(&places, function ? (uint64_t)frame->line : frame->function_key);
        place->frame = frame;
        place->weight_ns[row->source] += row->weight_ns;
    }
    place_row worst = {0};
    JSI_EACH_ROW (place_row, place, places)
        if (place->weight_ns[IN_FAULT] > 0 && (!worst.frame || extra_in(place, of) > extra_in(&worst, of)))
            worst = *place;
    jsi_table_free(&places);
    return worst;
}

/* A function that runs only every so many steps can be missing from a short window, so all samples have their say. */
static bool is_new(const place_row *place, const comparison *of) {
    double own_ns = 0, all_ns = 0, share = share_in(place, of, IN_FAULT);
    for (source each = IN_FAULT + 1; each < SOURCES; each++)
        own_ns += place->weight_ns[each], all_ns += of->weight_ns[each];
    return of->baseline != IN_FAULT &&
           share > JSI_NEW_CODE_FACTOR * fmax(own_ns / all_ns, share_in(place, of, of->baseline)) &&
           share > 2 * JSI_NOISE_SHARE;
}

static jsi_blamed_code answer(const jsi_job *job, const jsi_table *paths, uint32_t question, double extra_share) {
    comparison of = compare(paths, question, extra_share);
    if (of.weight_ns[IN_FAULT] <= 0 || of.samples[IN_FAULT] < JSI_MIN_SAMPLES)
        return (jsi_blamed_code){.samples = of.samples[IN_FAULT]};
    place_row worst = worst_place(job, paths, question, &of, NULL);
    /* Where one function seems to hold far more than all the extra time, the other stacks are of another phase. */
    if (extra_in(&worst, &of) > JSI_ALIKE_FACTOR * extra_share) {
        of.baseline = IN_FAULT;
        worst = worst_place(job, paths, question, &of, NULL);
    }
    jsi_blamed_code code = {NULL, of.samples[IN_FAULT], share_in(&worst, &of, IN_FAULT),
                            .baseline_share =
                                of.baseline == IN_FAULT || !worst.frame ? NAN : share_in(&worst, &of, of.baseline)};
    double variance = code.share * (1 - code.share) / code.samples;
    if (of.baseline != IN_FAULT) variance += code.baseline_share * (1 - code.baseline_share) / of.samples[of.baseline];
    if (!worst.frame ||
        extra_in(&worst, &of) < JSI_MAX(JSI_MIN_EXTRA_SHARE * extra_share, JSI_SAMPLING_DEVIATIONS * sqrt(variance)))
        return code;
    code.frame = worst_place(job, paths, question, &of, worst.frame).frame;
    code.is_new = is_new(&worst, &of);
    return code;
}

void jsi_find_code(const jsi_job *job, const jsi_peers *peers, const jsi_code_questions *questions) {
    if (!questions->count) return;
    pass_context context = {.questions = questions};
    choose_ranks(job, peers, &context);
    jsi_table paths = JSI_KEYED(path_row, merge_paths);
    jsi_run_pass(job, &(jsi_pass){"Comparing stacks", 0, map_rank, &context, .takes = takes}, &paths, 1);
    for (uint32_t i = 0; i < questions->count; i++)
        *questions->items[i].answer = answer(job, &paths, i, questions->items[i].extra_share);
    jsi_table_free(&paths);
    jsi_rank_set_free(&context.ranks);
}

static jsi_code_question question_of(jsi_finding *finding) {
    const jsi_episode *lead = &finding->lead;
    const jsi_excess *excess = &lead->excess;
    double own_ns = excess->by_symptom[lead->symptom],
           sampled_ns = excess->baseline_ns + excess->extra_ns + excess->novel_ns;
    double asleep_ns = jsi_clamp(lead->metrics.asleep_ns, 0, sampled_ns);
    bool sleeps = lead->symptom == JSI_SYMPTOM_SLEEP ||
                  ((lead->symptom == JSI_SYMPTOM_COMMON ||
                    (lead->symptom == JSI_SYMPTOM_WORK && jsi_shows(lead, JSI_PERSISTENT))) &&
                   asleep_ns > sampled_ns / 2);
    double ordinary_ns = fmax((sleeps ? asleep_ns : sampled_ns - asleep_ns) - own_ns, 0);
    jsi_sample_filter filter = sleeps                               ? JSI_WHEN_ASLEEP
                               : lead->symptom == JSI_SYMPTOM_PAGES ? JSI_WHEN_FAULTING
                                                                    : JSI_WHEN_RUNNING;
    return (jsi_code_question){finding->ranks,
                               lead->thread,
                               lead->role,
                               lead->begin_ns,
                               lead->end_ns,
                               filter,
                               jsi_shows(lead, JSI_SERIAL) ? lead->site : 0,
                               own_ns / (own_ns + ordinary_ns),
                               .answer = &finding->code,
                               .bursts = finding->bursts};
}

void jsi_find_code_of(const jsi_job *job, const jsi_peers *peers, jsi_findings *findings) {
    jsi_code_questions questions = {0};
    JSI_EACH (finding, *findings)
        if (jsi_lies_in_code(&finding->lead)) JSI_PUSH(questions, question_of(finding));
    jsi_find_code(job, peers, &questions);
    free(questions.items);
}
