#include "aggregate/diagnosis/phases.h"

#include <math.h>

/* A phase begins after this share of the run, since start-up is uneven in any program, and lasts at most the second. */
static const double START_UP_SHARE = 0.1, LONGEST_PHASE = 0.75;
/* Edges with less of the run than this cannot matter, and leaving them out bounds the table. */
static const double MIN_SHARE = 0.005;
/* Beyond what its core explains, a rank is slower from the first multiple of the others' time. From the second it has
 * another job there, such as writing for all. Its passes must be as many as theirs, within the third. */
static const double MIN_RATIO = 1.4, MAX_RATIO = 5, COUNT_RATIO = 1.25;
/* Chance is judged by how the other ranks differ, or by how the passes do, given this many of either. */
static const double MIN_OTHERS = 3, MIN_PASSES = 10, SURE_DEVIATIONS = 5;

/* Sums over ranks, of logarithms. */
typedef struct {
    uint64_t key;
    double ranks, time, time_squares, count, probe;
} phase_row;

static void add_row(phase_row *sum, const phase_row *more, double sign) {
    sum->ranks += sign * more->ranks;
    sum->time += sign * more->time;
    sum->time_squares += sign * more->time_squares;
    sum->count += sign * more->count;
    sum->probe += sign * more->probe;
}

static void merge_rows(void *into, const void *from) { add_row(into, from, 1); }

jsi_table jsi_phases_table(void) { return JSI_KEYED(phase_row, merge_rows); }

static const jsi_stretch *stretch_of(const jsi_history *history, uint32_t passes) {
    return &history->stretches.items[history->passes.items[passes].stretch];
}

static bool is_of_a_phase(const jsi_history *history, const jsi_history_edge *edge) {
    double run_ns = jsi_history_ns(history), begin_ns = stretch_of(history, edge->first)->begin_ns;
    return edge->compute_ns > MIN_SHARE * run_ns &&
           begin_ns - edge->compute_ns / edge->count > history->stretches.items[0].begin_ns + START_UP_SHARE * run_ns &&
           stretch_of(history, edge->last)->end_ns - begin_ns < LONGEST_PHASE * run_ns;
}

/* No ranks where the edge is not of a phase, or the core's speed is not known. */
static phase_row row_of(const jsi_history *history, const jsi_usual *usual, size_t position) {
    const jsi_history_edge *edge = &history->edges.items[position];
    if (!is_of_a_phase(history, edge)) return (phase_row){0};
    double probe_ns = 0;
    for (uint32_t at = edge->first; at != JSI_NO_PASSES; at = history->passes.items[at].next)
        probe_ns += stretch_of(history, at)->nearby_probe_ns * history->passes.items[at].count / edge->count;
    const jsi_usual_edge *own = &usual->edges.items[position];
    double time = log(own->known ? own->compute_ns : edge->compute_ns / edge->count);
    if (probe_ns <= 0 || !isfinite(time)) return (phase_row){0};
    return (phase_row){edge->key, 1, time, time * time, log(edge->count), log(probe_ns)};
}

double jsi_phases_add(jsi_table *phases, const jsi_history *history, const jsi_usual *usual) {
    double computing_ns = 0;
    for (size_t i = 0; i < history->edges.count; i++) {
        phase_row row = row_of(history, usual, i);
        if (row.ranks == 0) continue;
        jsi_table_add(phases, &row, 1);
        computing_ns += history->edges.items[i].compute_ns;
    }
    return computing_ns;
}

/* Of the logarithm of a rank's time. Infinite where nothing tells. */
static double deviation_of(const phase_row *others, const jsi_usual_edge *own, double passes) {
    double ranks = others->ranks, squares = fmax(others->time_squares - others->time * others->time / ranks, 0);
    /* Dividing by fewer allows for a few ranks being alike by chance. */
    if (ranks >= MIN_OTHERS) return sqrt(squares / (ranks - 2));
    return own->known && passes >= MIN_PASSES ? sqrt(2 * own->variance / passes) / own->compute_ns : INFINITY;
}

void jsi_borrow_usual(const jsi_table *phases, const jsi_history *history, jsi_usual *usual) {
    for (size_t i = 0; i < history->edges.count; i++) {
        phase_row own = row_of(history, usual, i);
        const phase_row *all = own.ranks > 0 ? jsi_table_find(phases, own.key) : NULL;
        if (!all || all->ranks < 2) continue;
        phase_row others = *all;
        add_row(&others, &own, -1);
        jsi_usual_edge *edge = &usual->edges.items[i];
        double usual_time = others.time / others.ranks;
        double beyond = own.time - usual_time - JSI_MAX_POWER * fmax(own.probe - others.probe / others.ranks, 0);
        double chance = SURE_DEVIATIONS * deviation_of(&others, edge, history->edges.items[i].count);
        if (beyond < fmax(log(MIN_RATIO), chance) || own.time - usual_time > log(MAX_RATIO) ||
            fabs(own.count - others.count / others.ranks) > log(COUNT_RATIO))
            continue;
        *edge = (jsi_usual_edge){.known = true,
                                 .borrowed = true,
                                 .compute_ns = exp(usual_time),
                                 .variance = edge->known ? edge->variance : 0};
    }
}
