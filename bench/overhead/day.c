#include "overhead/day.h"

#include "base/text.h"
#include "sampler/output/journal.h"
#include "selector/budget.h"
#include "selector/watch.h"
#include "synthetic/by_hand.h"
#include "synthetic/machine.h"

#include <math.h>

enum { EDGES = 80, EDGES_OF_EACH_STEP = 20, EDGES_OF_REBUILDS = 40, REBUILD_EVERY = 20, OUTPUT_EVERY = 50 };
enum { FORCE_EDGE = 3, WAIT_EDGE = 4 }; /* the computing of the one and the call of the other are most of a step */
enum { MESSAGE_BYTES = 30000, MESSAGE_BITS = 15 };
enum { FOR_BLIP = 1, FOR_BLIP_LENGTH };

/* From recorded runs of LAMMPS on a shared virtual machine. */
static const double STEP_S = 0.5e-3, JITTER = 0.02, SLOW_EPISODES = 0.1, SMALL_STRETCH_NS = 800, SCATTER = 0.6;
static const double BLIP_CHANCE = 1.0 / 300, SHORTEST_BLIP_NS = 10e6, LONGEST_BLIP_NS = 60e6;
static const double PROBE_NS = 8000, TOOL_NS = 150e3, RESIDENT_BYTES = 35e6, USUAL_BUDGET = 0.01;

typedef struct {
    jsi_hand_rank names; /* its log takes the queue's chunks too */
    jsi_queue queue;
    jsi_journal journal;
    jsi_watch watch;
    jsi_budget budget;
    jsi_step_cost cost;
    double blip_ns;
    uint64_t random;
} recorder;

typedef struct {
    const jsi_day *day;
    jsi_synthetic_job machine;
    recorder *recorders;
    uint64_t now_ns, steps_before, steps;
    double step_ns, longest_blip_ns;
} simulation;

jsi_day jsi_default_day(uint32_t rank_count) {
    const double hour_s = 3600, fault_s = 19.5 * hour_s;
    jsi_fault fault = {JSI_PLANT_WORK, rank_count - 1, rank_count - 1, fault_s, fault_s + 3, .strength = 1};
    return (jsi_day){rank_count, 24 * hour_s, 8 * JSI_EPOCH_NS, fault};
}

/* A factor with a mean of 1. */
static double scatter(recorder *rank) {
    rank->random = rank->random * UINT64_C(6364136223846793005) + 1;
    return 1 + SCATTER * ((double)(int64_t)(rank->random >> 40) * 0x1p-23 - 1);
}

/* Each rank has the same few peers and sizes all day, so one pair stands for them. */
static void summarise_traffic(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    (void)consume;
    uint64_t messages = (uint64_t)(jsi_seconds((double)(end_ns - begin_ns)) / STEP_S);
    jsi_peer_sum peer = {0, messages, messages * MESSAGE_BYTES};
    jsi_traffic traffic = {begin_ns, end_ns, .sizes[MESSAGE_BITS] = messages, .peers = {.items = &peer, .count = 1}};
    jsi_write_traffic(out, &traffic, 0);
}

static void write_queue(recorder *rank) {
    jsi_buffer *chunks = &rank->queue.chunks;
    if (chunks->count && rank->names.log)
        rank->names.failed |= !fwrite(chunks->items, chunks->count, 1, rank->names.log);
    jsi_queue_remove(&rank->queue, chunks->count);
}

static void open_rank(recorder *rank, const char *folder, uint32_t number, uint32_t rank_count) {
    static const jsi_site calls[] = {{.function = "MPI_Irecv", .kind = JSI_CALL_RECEIVE},
                                     {.function = "MPI_Send", .kind = JSI_CALL_SEND},
                                     {.function = "MPI_Wait", .kind = JSI_CALL_WAIT}};
    char host[32];
    jsi_print(host, sizeof host, "node%u", number);
    jsi_hand_open(&rank->names, folder, host, number, rank_count);
    for (size_t i = 0; i < EDGES; i++)
        jsi_hand_site(&rank->names, calls[i % JSI_COUNT(calls)].function, calls[i % JSI_COUNT(calls)].kind,
                      JSI_PATH_WHOLE);
    jsi_hand_flush(&rank->names, 0);
    rank->queue.header = rank->names.header;
    rank->journal = (jsi_journal){.queue = &rank->queue, .max_size_bytes = UINT64_C(1) << 30};
    rank->budget = jsi_budget_start(USUAL_BUDGET);
    rank->random = number;
}

static bool close_rank(recorder *rank) {
    jsi_journal_free(&rank->journal);
    jsi_queue_free(&rank->queue);
    jsi_watch_free(&rank->watch);
    return jsi_hand_close(&rank->names, JSI_ENDED_UNKNOWN, 0);
}

/* All ranks go at the pace of the slowest. */
static void time_steps(simulation *run) {
    run->step_ns = run->longest_blip_ns = 0;
    for (uint32_t number = 0; number < run->day->rank_count; number++) {
        recorder *rank = &run->recorders[number];
        rank->cost = jsi_step_cost_at(&run->machine, number, run->now_ns, run->now_ns);
        double length = jsi_chance(FOR_BLIP_LENGTH, number, run->now_ns);
        bool blip = jsi_chance(FOR_BLIP, number, run->now_ns) < BLIP_CHANCE;
        rank->blip_ns = blip ? SHORTEST_BLIP_NS + length * (LONGEST_BLIP_NS - SHORTEST_BLIP_NS) : 0;
        run->step_ns = fmax(run->step_ns, rank->cost.outside_ns + 4 * EDGES_OF_EACH_STEP * SMALL_STRETCH_NS);
        run->longest_blip_ns = fmax(run->longest_blip_ns, rank->blip_ns);
    }
    run->steps_before += run->steps;
    run->steps = (uint64_t)((JSI_EPOCH_NS - run->longest_blip_ns) / run->step_ns);
}

static jsi_edge_sum pass_edge(const simulation *run, recorder *rank, uint32_t index) {
    uint64_t every = index < EDGES_OF_EACH_STEP                       ? 1
                     : index < EDGES_OF_EACH_STEP + EDGES_OF_REBUILDS ? REBUILD_EVERY
                                                                      : OUTPUT_EVERY;
    uint64_t count = (run->steps_before + run->steps) / every - run->steps_before / every;
    double compute_ns = SMALL_STRETCH_NS * scatter(rank), call_ns = SMALL_STRETCH_NS * scatter(rank);
    if (index == FORCE_EDGE) compute_ns = rank->cost.outside_ns + rank->blip_ns / (double)count;
    jsi_edge_sum edge = jsi_hand_edge(index ? index : EDGES, index + 1, count, compute_ns, call_ns);
    edge.timed_squares *= 1 + (index == FORCE_EDGE ? JITTER * JITTER : SCATTER * SCATTER) * scatter(rank);
    edge.least_compute_ns *= index == FORCE_EDGE ? 1 - JITTER * scatter(rank) : scatter(rank) / 2;
    edge.least_call_ns *= scatter(rank) / 2;
    if (index % 3 == 1) edge.bytes = (uint64_t)((double)count * MESSAGE_BYTES * (1 + JITTER * scatter(rank)));
    return edge;
}

static void observe(const simulation *run, recorder *rank, jsi_epoch *epoch) {
    double compute_ns = 0, call_ns = 0;
    for (uint32_t index = 0; index < EDGES; index++) {
        jsi_edge_sum edge = pass_edge(run, rank, index);
        if (edge.count) epoch->edges.items[epoch->edges.count++] = edge;
        compute_ns += edge.compute_ns;
        call_ns += edge.call_ns;
    }
    epoch->edges.items[WAIT_EDGE].call_ns += fmax(JSI_EPOCH_NS - compute_ns - call_ns, 0);
    uint64_t *figures = epoch->metrics;
    figures[JSI_MPI_NS] = (uint64_t)fmax(JSI_EPOCH_NS - compute_ns, 0);
    figures[JSI_TOOL_NS] = (uint64_t)(TOOL_NS * scatter(rank));
    figures[JSI_RUN_DELAY_NS] = (uint64_t)rank->blip_ns;
    figures[JSI_MAIN_CPU_NS] = JSI_EPOCH_NS - figures[JSI_RUN_DELAY_NS] - figures[JSI_TOOL_NS];
    figures[JSI_PROBE_NS] = (uint64_t)(PROBE_NS * rank->cost.slowness * (1 + JITTER * scatter(rank)));
    figures[JSI_PROBES] = 1;
    figures[JSI_PREEMPTIONS] = (uint64_t)(2 * scatter(rank));
    figures[JSI_MINOR_FAULTS] = (uint64_t)scatter(rank);
    figures[JSI_RESIDENT_BYTES] = (uint64_t)RESIDENT_BYTES;
}

static void promote(const simulation *run, recorder *rank, jsi_day_of_rank *result) {
    uint64_t length_ns = jsi_budget_take_promotion(&rank->budget, run->now_ns, JSI_PROMOTION_NS);
    result->promotions += length_ns > 0;
    result->promoted_ns += length_ns;
    if (rank->cost.added_ns[run->day->fault.plant] > 0) result->promoted_in_fault_ns += length_ns;
}

/* Only what goes to the log is written. A tail replaces the one before it. */
static void save(recorder *rank, uint64_t now_ns, bool last, jsi_day_of_rank *result) {
    jsi_state state = {.time_ns = now_ns, .ending = last ? JSI_ENDED_FINALIZED : JSI_ENDED_UNKNOWN};
    uint64_t logged_before = rank->queue.logged_bytes;
    jsi_journal_save(&rank->journal, summarise_traffic, &state, last);
    size_t logged = rank->queue.logged_bytes - logged_before;
    result->largest_tail_bytes = JSI_MAX(result->largest_tail_bytes, rank->queue.chunks.count - logged);
    result->logged_bytes = rank->queue.logged_bytes;
    rank->queue.chunks.count = logged;
    write_queue(rank);
}

static void play_epoch(const simulation *run, recorder *rank, bool last, jsi_day_of_rank *result) {
    jsi_edge_sum edges[EDGES];
    jsi_epoch epoch = {.begin_ns = run->now_ns, .end_ns = run->now_ns + JSI_EPOCH_NS, .edges = {.items = edges}};
    observe(run, rank, &epoch);
    jsi_verdict verdict = jsi_watch_epoch(&rank->watch, &epoch, 0);
    if (verdict.promote) promote(run, rank, result);
    jsi_journal_add(&rank->journal, &epoch, verdict.departure);
    write_queue(rank);
    if (last || epoch.end_ns % run->day->save_every_ns == 0) save(rank, epoch.end_ns, last, result);
}

bool jsi_day_write(const jsi_day *day, const char *folder, jsi_day_of_rank *ranks) {
    simulation run = {.day = day, .recorders = calloc(day->rank_count, sizeof(recorder))};
    if (!run.recorders) return false;
    run.machine = (jsi_synthetic_job){.seed = 1,
                                      .step_s = STEP_S,
                                      .jitter = JITTER,
                                      .slow_episodes = SLOW_EPISODES,
                                      .faults = {day->fault},
                                      .fault_count = 1};
    memset(ranks, 0, day->rank_count * sizeof *ranks);
    for (uint32_t i = 0; i < day->rank_count; i++) open_rank(&run.recorders[i], folder, i, day->rank_count);
    for (uint64_t end_ns = (uint64_t)(1e9 * day->length_s); run.now_ns < end_ns; run.now_ns += JSI_EPOCH_NS) {
        time_steps(&run);
        for (uint32_t i = 0; i < day->rank_count; i++)
            play_epoch(&run, &run.recorders[i], run.now_ns + JSI_EPOCH_NS >= end_ns, &ranks[i]);
    }
    bool written = true;
    for (uint32_t i = 0; i < day->rank_count; i++) {
        const jsi_budget *budget = &run.recorders[i].budget;
        ranks[i].events = jsi_budget_partner_events(budget, run.now_ns) + jsi_budget_promoted_events(budget);
        written &= close_rank(&run.recorders[i]);
    }
    free(run.recorders);
    return written;
}
