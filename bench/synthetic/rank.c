/* Plays one rank of a synthetic job, epoch by epoch, as the recorder would see it. */
#include "base/text.h"
#include "format/epochs.h"
#include "selector/pace.h"
#include "selector/ranks.h"
#include "selector/watch.h"
#include "selector/windows.h"
#include "synthetic/by_hand.h"
#include "synthetic/calls.h"

#include <math.h>
#include <time.h>

/* Never called: samples and sites point at them. Each differs, so that no linker folds two into one. */
static volatile int landmark;
static void synthetic_main(void) { landmark = 1; }
static void synthetic_update(void) { landmark = 2; }
static void synthetic_stencil(void) { landmark = 3; }
static void synthetic_extra_work(void) { landmark = 4; }
static void synthetic_stalled_write(void) { landmark = 5; }
static void synthetic_touch_pages(void) { landmark = 6; }
static void synthetic_post_receives(void) { landmark = 7; }
static void synthetic_post_sends(void) { landmark = 8; }
static void synthetic_finish_halo(void) { landmark = 9; }
static void synthetic_converged(void) { landmark = 10; }
static void synthetic_pause(void) { landmark = 11; }

typedef enum { UPDATE, STENCIL, EXTRA_WORK, TOUCH_PAGES, STALLED_WRITE, PAUSE, IN_MPI, PLACES } place;
enum { MAX_EDGES = 10, COMPETITOR_PID = 4242 };
/* Chunks are as small and as many as the recorder's (sampler/output/journal.c), since each costs a report time. */
enum { SUMMARY_CHUNK_BYTES = 4096, DETAIL_CHUNK_BYTES = 1 << 16, EARLY_CHUNK_GROWTH = 4, TRAFFIC_FRACTION = 16 };
enum { FOR_SKEW = 101, FOR_PROBE, FOR_SAMPLE };

static const double PROBE_NS = 8000, PROBE_NOISE = 0.04, PAGE_FAULT_NS = 1500, KERNEL_SHARE = 0.8;
static const double TOOL_SHARE = 0.001, INSTRUCTIONS_PER_NS = 4, RESIDENT_BYTES = 2e8;
static const uint64_t MARK_EVERY_NS = 5 * JSI_S;

typedef struct {
    const jsi_schedule *timeline;
    const jsi_synthetic_job *job;
    uint32_t number, paths[PLACES];
    jsi_hand_rank out;
    size_t beat;        /* the first that has not ended */
    jsi_step_cost cost; /* in that beat */
    double share[PLACES];
    uint64_t steps, sent_steps, sent_ns, logged_ns, marked_ns, promoted_until_ns, promotions;
    jsi_watch watch;
    jsi_pace pace;
    jsi_epoch_sum open;
} player;

static void write_names(player *rank) {
    jsi_hand_rank *out = &rank->out;
    for (unsigned i = 0; i < JSI_OPTION_COUNT; i++)
        jsi_write_attribute(&out->names, jsi_options[i].flag,
                            jsi_option_text(rank->job->options, i, rank->timeline->settings.full));
    if (rank->job->oversubscription > 0) jsi_write_attribute(&out->names, JSI_KEY_CPUS, "0");
    if (rank->job->oversubscription > 0) jsi_write_attribute(&out->names, JSI_KEY_HOST_CPUS, "64");
    if (rank->job->counts_instructions) jsi_write_attribute(&out->names, JSI_KEY_COUNTER "0", "PAPI_TOT_INS");
    uint32_t top = jsi_hand_frame(out, JSI_PATH_WHOLE, synthetic_main);
    rank->paths[UPDATE] = jsi_hand_frame(out, top, synthetic_update);
    rank->paths[STENCIL] = jsi_hand_frame(out, top, synthetic_stencil);
    rank->paths[EXTRA_WORK] = jsi_hand_frame(out, top, synthetic_extra_work);
    rank->paths[TOUCH_PAGES] = jsi_hand_frame(out, top, synthetic_touch_pages);
    rank->paths[STALLED_WRITE] =
        jsi_hand_frame(out, jsi_hand_frame(out, top, synthetic_stalled_write), (void (*)(void))nanosleep);
    rank->paths[PAUSE] = jsi_hand_frame(out, jsi_hand_frame(out, top, synthetic_pause), (void (*)(void))nanosleep);
    rank->paths[IN_MPI] = jsi_hand_frame(out, top, synthetic_converged);
    jsi_hand_site(out, "MPI_Init", JSI_CALL_INIT, top);
    jsi_hand_site(out, "MPI_Irecv", JSI_CALL_RECEIVE, jsi_hand_frame(out, top, synthetic_post_receives));
    jsi_hand_site(out, "MPI_Isend", JSI_CALL_SEND, jsi_hand_frame(out, top, synthetic_post_sends));
    jsi_hand_site(out, rank->job->polls ? "MPI_Testall" : "MPI_Waitall",
                  rank->job->polls ? JSI_CALL_POLL : JSI_CALL_WAIT, jsi_hand_frame(out, top, synthetic_finish_halo));
    jsi_hand_site(out, "MPI_Allreduce", JSI_CALL_ALL_TO_ALL, rank->paths[IN_MPI]);
    jsi_hand_site(out, "MPI_Finalize", JSI_CALL_FINALIZE, top);
    jsi_write_mark(&out->summary, &(jsi_mark){0});
}

static void enter_beat(player *rank, size_t index) {
    rank->beat = index;
    if (index < rank->timeline->beats.count) rank->cost = jsi_cost_in_beat(rank->timeline, rank->number, index);
}

static jsi_edge_sum *add_edge(jsi_epoch *epoch, jsi_edge_sum edge) {
    epoch->edges.items[epoch->edges.count] = edge;
    return &epoch->edges.items[epoch->edges.count++];
}

/* The slowest rank's neighbours feel a part of its delay in the exchange, and everyone the rest in the collective. */
static double exchange_ns(const player *rank, const jsi_beat *beat, double waiting_ns) {
    double own_ns = rank->cost.added_ns[JSI_PLANT_NETWORK];
    uint32_t distance = JSI_MAX(rank->number, beat->slowest_rank) - JSI_MIN(rank->number, beat->slowest_rank);
    return own_ns + (distance == 1 ? JSI_UPDATE_SHARE * (waiting_ns - own_ns) : 0);
}

static void add_passes(player *rank, const jsi_beat *beat, jsi_epoch *epoch) {
    const jsi_step_cost *cost = &rank->cost;
    double transfer_ns = 1e9 * rank->job->transfer_s, post_ns = jsi_post_ns(rank->job);
    double waiting_ns = (double)beat->step_ns - cost->outside_ns - transfer_ns;
    double halo_ns = transfer_ns / 2 + exchange_ns(rank, beat, waiting_ns);
    double reduce_ns = waiting_ns + transfer_ns - halo_ns - 2 * JSI_SIDES * post_ns;
    double update_ns = jsi_update_ns(cost);
    uint64_t steps = beat->steps, first = rank->steps == 0, bytes = rank->job->message_bytes;
    if (first) add_edge(epoch, jsi_hand_edge(JSI_AT_INIT, JSI_AT_RECEIVE, 1, update_ns, post_ns));
    if (steps > first) add_edge(epoch, jsi_hand_edge(JSI_AT_REDUCE, JSI_AT_RECEIVE, steps - first, update_ns, post_ns));
    add_edge(epoch, jsi_hand_edge(JSI_AT_RECEIVE, JSI_AT_RECEIVE, (JSI_SIDES - 1) * steps, 0, post_ns));
    add_edge(epoch, jsi_hand_edge(JSI_AT_RECEIVE, JSI_AT_SEND, steps, 0, post_ns))->bytes = steps * bytes;
    add_edge(epoch, jsi_hand_edge(JSI_AT_SEND, JSI_AT_SEND, (JSI_SIDES - 1) * steps, 0, post_ns))->bytes =
        (JSI_SIDES - 1) * steps * bytes;
    add_edge(epoch, jsi_hand_edge(JSI_AT_SEND, JSI_AT_WAIT, steps, 0, rank->job->polls ? 0 : halo_ns));
    if (rank->job->polls) {
        const double poll_ns = 200;
        uint64_t polls = (uint64_t)ceil((double)steps * halo_ns / poll_ns);
        add_edge(epoch, jsi_hand_edge(JSI_AT_WAIT, JSI_AT_WAIT, polls, poll_ns / 2, poll_ns / 2))->flags =
            JSI_EDGE_AFTER_FAILED_POLL | JSI_EDGE_WAITING;
    }
    add_edge(epoch, jsi_hand_edge(JSI_AT_WAIT, JSI_AT_REDUCE, steps, cost->outside_ns - update_ns, reduce_ns))->bytes =
        8 * steps;
    rank->steps += steps;
}

static void add_metric(jsi_epoch *epoch, jsi_metric metric, double amount) {
    epoch->metrics[metric] += (uint64_t)(int64_t)amount;
}

/* `steps` may be a part of one. */
static void add_metrics(player *rank, const jsi_beat *beat, double steps, jsi_epoch *epoch) {
    const jsi_step_cost *cost = &rank->cost;
    const double *added_ns = cost->added_ns;
    double blocked_ns = added_ns[JSI_PLANT_SLEEP] + added_ns[JSI_PLANT_STALL];
    double delay_ns = added_ns[JSI_PLANT_CONTENTION] + cost->sharing_ns;
    double call_ns = (double)beat->step_ns - cost->outside_ns;
    add_metric(epoch, JSI_MPI_NS, steps * call_ns);
    add_metric(epoch, JSI_MAIN_CPU_NS, steps * ((double)beat->step_ns - blocked_ns - cost->asleep_ns - delay_ns));
    add_metric(epoch, JSI_RUN_DELAY_NS, steps * delay_ns);
    add_metric(epoch, JSI_PREEMPTIONS, steps * delay_ns / (4 * JSI_MS));
    add_metric(epoch, JSI_SLEEPS, steps * ((blocked_ns > 0) + (cost->asleep_ns > 0)));
    add_metric(epoch, JSI_SYSTEM_NS, steps * KERNEL_SHARE * added_ns[JSI_PLANT_PAGES]);
    add_metric(epoch, JSI_MINOR_FAULTS, steps * added_ns[JSI_PLANT_PAGES] / PAGE_FAULT_NS);
    if (rank->job->counts_instructions)
        add_metric(epoch, JSI_FIRST_COUNTER,
                   steps * INSTRUCTIONS_PER_NS * (cost->work_ns + added_ns[JSI_PLANT_WORK] + call_ns) / cost->slowness);
    const double spent_ns[PLACES] = {JSI_UPDATE_SHARE * cost->work_ns,
                                     (1 - JSI_UPDATE_SHARE) * cost->work_ns,
                                     added_ns[JSI_PLANT_WORK],
                                     added_ns[JSI_PLANT_PAGES],
                                     blocked_ns,
                                     cost->asleep_ns,
                                     call_ns};
    for (unsigned i = 0; i < PLACES; i++) rank->share[i] = spent_ns[i] / (double)beat->step_ns;
}

static void add_hung_metrics(player *rank, double length_ns, jsi_epoch *epoch) {
    bool culprit = rank->number == rank->timeline->hang->first_rank;
    add_metric(epoch, JSI_MPI_NS, culprit ? 0 : length_ns);
    add_metric(epoch, JSI_MAIN_CPU_NS, culprit ? 0 : length_ns);
    memset(rank->share, 0, sizeof rank->share);
    rank->share[culprit ? STALLED_WRITE : IN_MPI] = 1;
}

/* Returns how long the rank has been outside calls at the epoch's end. */
static uint64_t play_steps(player *rank, jsi_epoch *epoch) {
    const jsi_schedule *timeline = rank->timeline;
    uint64_t now_ns = epoch->begin_ns;
    if (now_ns == 0) add_edge(epoch, jsi_hand_edge(0, JSI_AT_INIT, 1, 0, 0));
    while (rank->beat < timeline->beats.count) {
        const jsi_beat *beat = &timeline->beats.items[rank->beat];
        uint64_t end_ns = jsi_beat_end_ns(beat), until_ns = JSI_MIN(end_ns, epoch->end_ns);
        add_metrics(rank, beat, (double)(until_ns - now_ns) / (double)beat->step_ns, epoch);
        now_ns = until_ns;
        if (end_ns > now_ns)
            return (double)(now_ns - beat->begin_ns) < rank->cost.outside_ns ? now_ns - beat->begin_ns : 0;
        add_passes(rank, beat, epoch);
        if (end_ns - rank->marked_ns >= MARK_EVERY_NS) {
            jsi_write_mark(&rank->out.summary, &(jsi_mark){rank->steps, end_ns});
            rank->marked_ns = end_ns;
        }
        enter_beat(rank, rank->beat + 1);
    }
    if (timeline->hang)
        add_hung_metrics(rank, (double)(epoch->end_ns - now_ns), epoch);
    else
        add_edge(epoch, jsi_hand_edge(JSI_AT_REDUCE, JSI_AT_FINALIZE, 1, 0, 0));
    return 0;
}

static void observe_machine(player *rank, jsi_epoch *epoch) {
    double noise = PROBE_NOISE * jsi_chance(rank->job->seed << 8 | FOR_PROBE, rank->number, epoch->begin_ns);
    add_metric(epoch, JSI_PROBE_NS, PROBE_NS * rank->cost.slowness * (1 + noise));
    add_metric(epoch, JSI_PROBES, 1);
    add_metric(epoch, JSI_RESIDENT_BYTES, RESIDENT_BYTES);
    add_metric(epoch, JSI_TOOL_NS, TOOL_SHARE * (double)(epoch->end_ns - epoch->begin_ns));
    bool foreign = rank->cost.added_ns[JSI_PLANT_CONTENTION] > 0;
    if (foreign || (rank->cost.sharing_ns > 0 && epoch->begin_ns % JSI_S == 0))
        jsi_write_competitor(&rank->out.summary, &(jsi_competitor){epoch->end_ns, COMPETITOR_PID + !foreign, !foreign,
                                                                   foreign ? "updatedb" : "synthetic"});
}

/* `sides` are those of a partner's window. */
static void write_window(player *rank, jsi_window_record window, unsigned sides, jsi_epoch *epoch) {
    uint64_t period_ns = rank->timeline->settings.period_ns, previous_ns = 0;
    bool has_calls = rank->job->traces_calls && window.reason != JSI_WINDOW_PROMOTED;
    window.events_end_ns = has_calls ? window.end_ns : window.begin_ns;
    window.source = window.reason == JSI_WINDOW_PARTNER ? JSI_SOURCE_NONE : JSI_SOURCE_PERF_USER;
    jsi_write_window(&rank->out.detail, &window);
    if (has_calls)
        epoch->metrics[JSI_EVENTS] += jsi_write_calls(&rank->out.detail, rank->timeline, rank->number, &window, sides);
    if (window.reason == JSI_WINDOW_PARTNER) return;
    for (uint64_t now_ns = window.begin_ns + period_ns / 2; now_ns < window.end_ns; now_ns += period_ns) {
        double left = jsi_chance(rank->job->seed << 8 | FOR_SAMPLE, rank->number, now_ns);
        place found = 0;
        while (found < PLACES && left >= rank->share[found]) left -= rank->share[found++];
        if (found == PLACES) continue; /* waiting for the core */
        uint32_t flags = JSI_SAMPLE_MAIN | (found == IN_MPI ? JSI_SAMPLE_IN_MPI : 0) |
                         (found == STALLED_WRITE || found == PAUSE ? JSI_SAMPLE_BLOCKED : 0);
        jsi_write_sample(&rank->out.detail, &(jsi_sample){now_ns, period_ns, 0, rank->paths[found], .flags = flags},
                         previous_ns);
        previous_ns = now_ns;
        epoch->metrics[JSI_SAMPLES]++;
    }
}

static unsigned partner_sides(const player *rank, uint64_t interval) {
    return rank->job->traces_calls ? jsi_selected_sides(rank->timeline, rank->number, interval) : 0;
}

static void trace_planned(player *rank, jsi_epoch *epoch) {
    const jsi_settings *settings = &rank->timeline->settings;
    uint64_t origin_ns = rank->out.header.origin_unix_ns;
    for (uint64_t now_ns = epoch->begin_ns; now_ns < epoch->end_ns;) {
        jsi_window planned = jsi_window_at(settings, origin_ns, origin_ns + now_ns);
        jsi_window_record window = {.begin_ns = JSI_MAX(planned.open_ns - origin_ns, now_ns),
                                    .end_ns = JSI_MIN(planned.close_ns - origin_ns, epoch->end_ns),
                                    .number = 2 * planned.interval + (planned.open_ns > origin_ns),
                                    .chance =
                                        (double)(planned.close_ns - planned.open_ns) / (double)planned.stands_for_ns};
        now_ns = window.end_ns;
        bool selected = jsi_rank_is_selected(settings, rank->number, rank->job->rank_count, planned.interval);
        if (selected) epoch->flags |= JSI_EPOCH_SELECTED;
        if (window.begin_ns >= window.end_ns) continue;
        unsigned sides = selected ? 0 : partner_sides(rank, planned.interval);
        if (sides) window.reason = JSI_WINDOW_PARTNER;
        if (selected || sides) write_window(rank, window, sides, epoch);
    }
}

static void trace(player *rank, jsi_epoch *epoch, bool has_windows) {
    if (has_windows) trace_planned(rank, epoch);
    if (epoch->begin_ns >= rank->promoted_until_ns || epoch->metrics[JSI_SAMPLES]) return;
    epoch->flags |= JSI_EPOCH_PROMOTED;
    write_window(rank,
                 (jsi_window_record){.begin_ns = epoch->begin_ns,
                                     .end_ns = epoch->end_ns,
                                     .number = rank->promotions,
                                     .reason = JSI_WINDOW_PROMOTED,
                                     .chance = 1},
                 0, epoch);
}

static void write_traffic(player *rank, uint64_t now_ns) {
    uint64_t steps = rank->steps - rank->sent_steps, bytes = rank->job->message_bytes;
    jsi_peer_sum peers[JSI_SIDES];
    jsi_traffic traffic = {.begin_ns = rank->sent_ns, .end_ns = now_ns, .peers = {.items = peers}};
    traffic.sizes[bytes ? JSI_MIN(64 - __builtin_clzll(bytes), JSI_SIZE_CLASSES - 1) : 0] = JSI_SIDES * steps;
    for (unsigned side = 0; side < JSI_SIDES; side++) {
        int32_t peer = (int32_t)jsi_neighbour(rank->timeline, rank->number, side);
        size_t at = 0;
        while (at < traffic.peers.count && peers[at].peer != peer) at++;
        if (at == traffic.peers.count) peers[traffic.peers.count++] = (jsi_peer_sum){.peer = peer};
        peers[at].messages += steps;
        peers[at].bytes += steps * bytes;
    }
    if (steps) jsi_write_traffic(&rank->out.summary, &traffic, rank->number);
    rank->sent_steps = rank->steps;
    rank->sent_ns = now_ns;
}

static void end_record(player *rank) {
    if (!jsi_epoch_sum_is_empty(&rank->open)) jsi_write_epoch(&rank->out.summary, &rank->open.epoch);
    jsi_epoch_sum_clear(&rank->open);
}

static void keep(player *rank, jsi_epoch *epoch, double departure) {
    bool merging = !jsi_epoch_sum_is_empty(&rank->open);
    uint64_t since_ns = merging ? rank->open.epoch.begin_ns : epoch->begin_ns;
    jsi_cuts cuts = jsi_pace_epoch(&rank->pace, since_ns, epoch->begin_ns, epoch->end_ns, departure);
    if (departure > 0) epoch->flags |= JSI_EPOCH_UNUSUAL;
    if (cuts.before) end_record(rank);
    if (cuts.after && !merging) {
        jsi_write_epoch(&rank->out.summary, epoch);
    } else {
        rank->out.failed |= !jsi_epoch_sum_add(&rank->open, epoch);
        if (cuts.after) end_record(rank);
    }
}

/* What the recorder does about once a second. */
static void save(player *rank, uint64_t now_ns) {
    if (now_ns - rank->sent_ns >= now_ns / TRAFFIC_FRACTION) write_traffic(rank, now_ns);
    if (rank->out.summary.count < SUMMARY_CHUNK_BYTES && rank->out.detail.count < DETAIL_CHUNK_BYTES &&
        now_ns < EARLY_CHUNK_GROWTH * rank->logged_ns)
        return;
    jsi_hand_flush(&rank->out, now_ns);
    rank->logged_ns = now_ns;
}

static void play(player *rank) {
    const jsi_schedule *timeline = rank->timeline;
    bool has_windows = jsi_selection_rotates(&timeline->settings) ||
                       jsi_rank_is_selected(&timeline->settings, rank->number, rank->job->rank_count, 0) ||
                       partner_sides(rank, 0);
    jsi_edge_sum edges[MAX_EDGES];
    enter_beat(rank, 0);
    for (uint64_t now_ns = 0; now_ns < timeline->end_ns; now_ns += JSI_EPOCH_NS) {
        jsi_epoch epoch = {
            .begin_ns = now_ns, .end_ns = JSI_MIN(now_ns + JSI_EPOCH_NS, timeline->end_ns), .edges = {.items = edges}};
        uint64_t computing_ns = play_steps(rank, &epoch);
        observe_machine(rank, &epoch);
        trace(rank, &epoch, has_windows);
        jsi_verdict verdict = jsi_watch_epoch(&rank->watch, &epoch, computing_ns);
        if (verdict.promote && timeline->settings.promote) {
            rank->promoted_until_ns = epoch.end_ns + JSI_PROMOTION_NS;
            rank->promotions++;
        }
        keep(rank, &epoch, verdict.departure);
        if (epoch.end_ns % JSI_S == 0 && epoch.end_ns < timeline->end_ns) save(rank, epoch.end_ns);
    }
    end_record(rank);
    write_traffic(rank, timeline->end_ns);
}

static void write_hung_state(player *rank) {
    const jsi_schedule *timeline = rank->timeline;
    bool culprit = rank->number == timeline->hang->first_rank;
    uint64_t still_ns = timeline->end_ns - jsi_beat_end_ns(&timeline->beats.items[timeline->beats.count - 1]);
    jsi_state state = {.time_ns = timeline->end_ns,
                       .in_call = !culprit,
                       .site = culprit ? JSI_AT_WAIT : JSI_AT_REDUCE,
                       .path = culprit ? rank->paths[STALLED_WRITE] : JSI_PATH_WHOLE,
                       .for_ns = still_ns,
                       .idle_ns = still_ns,
                       .world_collectives = rank->steps + !culprit,
                       .communicator = culprit ? 0 : JSI_WORLD_COMMUNICATOR};
    jsi_write_state(&rank->out.summary, &state);
}

bool jsi_synthetic_write_rank(const jsi_schedule *timeline, const char *folder, uint32_t number) {
    const jsi_synthetic_job *job = timeline->job;
    player rank = {.timeline = timeline, .job = job, .number = number};
    uint32_t host = number / job->ranks_per_host;
    char name[32];
    jsi_print(name, sizeof name, "node%u", host);
    jsi_hand_open(&rank.out, folder, name, number, job->rank_count);
    rank.out.header.origin_unix_ns += (uint64_t)(1e9 * job->skew_s * jsi_chance(job->seed << 8 | FOR_SKEW, host, 0));
    write_names(&rank);
    play(&rank);
    if (timeline->hang) write_hung_state(&rank);
    jsi_watch_free(&rank.watch);
    jsi_epoch_sum_free(&rank.open);
    return jsi_hand_close(&rank.out, timeline->hang ? JSI_ENDED_UNKNOWN : JSI_ENDED_FINALIZED, timeline->end_ns);
}
