/* Writes jobs pass by pass, for shapes that the generator does not have. */
#pragma once

#include "diagnosing.h"

/* Gives the time that a rank computes and then waits in the pass that begins at `now_s`, and may change its site. */
typedef struct {
    double compute_s, call_s, asleep_s, delay_s;
    uint32_t site;
    uint64_t bytes;
    double probe_slowdown;
    double unseen_s; /* of the call: an epoch before, asleep and not known to be in it */
    double kernel_s, recorder_s;
    double polling_s;        /* of the call */
    uint64_t sleeps, faults; /* by default a fault for each microsecond in the kernel */
    bool halted;
    const char *cpus;               /* of the rank, in its first pass */
    unsigned samples, rare_samples; /* all, and those of them in a second function */
    double io_s, throttled_s;
    const char *launcher; /* like `cpus` */
} hand_pass;

enum { LOOP = 1, OTHER_LOOP, ONCE, LAST };
typedef hand_pass (*script)(uint32_t rank, double now_s, uint64_t number);

static inline void add_pass(jsi_epoch *epoch, hand_pass pass, uint32_t from) {
    jsi_edge_sum one =
        jsi_hand_edge(from, pass.site, 1, 1e9 * pass.compute_s, 1e9 * (pass.call_s - pass.polling_s + pass.unseen_s));
    one.bytes = pass.bytes;
    JSI_PUSH(epoch->edges, one);
    if (pass.polling_s > 0) {
        jsi_edge_sum polls = jsi_hand_edge(pass.site, pass.site, 1, 1e9 * pass.polling_s, 0);
        polls.flags = JSI_EDGE_AFTER_FAILED_POLL | JSI_EDGE_WAITING;
        JSI_PUSH(epoch->edges, polls);
    }
    if (pass.halted) epoch->flags |= JSI_EPOCH_HALTED;
    epoch->metrics[JSI_MPI_NS] = (uint64_t)(1e9 * pass.call_s);
    epoch->metrics[JSI_RUN_DELAY_NS] = (uint64_t)(1e9 * pass.delay_s);
    epoch->metrics[JSI_MAIN_CPU_NS] = (uint64_t)(1e9 * (pass.compute_s + pass.call_s - pass.asleep_s - pass.delay_s));
    epoch->metrics[JSI_PROBE_NS] = (uint64_t)(8000 * (1 + pass.probe_slowdown));
    epoch->metrics[JSI_PROBES] = 1;
    epoch->metrics[JSI_SLEEPS] = pass.sleeps;
    epoch->metrics[JSI_SYSTEM_NS] = (uint64_t)(1e9 * pass.kernel_s);
    epoch->metrics[JSI_MINOR_FAULTS] = pass.faults ? pass.faults : (uint64_t)(1e6 * pass.kernel_s);
    epoch->metrics[JSI_TOOL_NS] = (uint64_t)(1e9 * pass.recorder_s);
    epoch->metrics[JSI_IO_NS] = (uint64_t)(1e9 * pass.io_s);
    epoch->metrics[JSI_THROTTLED_NS] = (uint64_t)(1e9 * pass.throttled_s);
    epoch->metrics[JSI_SAMPLES] = pass.samples;
}

static volatile int sink;
static inline void baseline_function(void) { sink = 1; }
static inline void rare_function(void) { sink = 2; }

static inline void add_samples(jsi_hand_rank *rank, const jsi_epoch *epoch, hand_pass pass, uint64_t number) {
    if (!pass.samples) return;
    uint32_t baseline = jsi_hand_frame(rank, JSI_PATH_WHOLE, baseline_function),
             rare = jsi_hand_frame(rank, JSI_PATH_WHOLE, rare_function);
    jsi_write_window(&rank->detail, &(jsi_window_record){.begin_ns = epoch->begin_ns,
                                                         .end_ns = epoch->end_ns,
                                                         .events_end_ns = epoch->begin_ns,
                                                         .number = number,
                                                         .reason = JSI_WINDOW_PLANNED,
                                                         .source = JSI_SOURCE_PERF_USER,
                                                         .chance = 1});
    for (uint64_t i = 0, previous_ns = 0; i < pass.samples; i++) {
        jsi_sample sample = {epoch->begin_ns + i * JSI_MS, JSI_MS, 0, i < pass.rare_samples ? rare : baseline,
                             .flags = JSI_SAMPLE_MAIN};
        jsi_write_sample(&rank->detail, &sample, previous_ns);
        previous_ns = sample.time_ns;
    }
}

/* Each pass is an epoch of its own. */
static inline void write_script(lab *in, uint32_t rank_count, double length_s, script next, uint32_t unobserved) {
    start_afresh(in);
    for (uint32_t number = 0; number < rank_count; number++) {
        jsi_hand_rank rank;
        jsi_hand_open(&rank, in->folder, "node0", number, rank_count);
        jsi_hand_site(&rank, "MPI_Recv", JSI_CALL_RECEIVE, JSI_PATH_WHOLE);
        jsi_hand_site(&rank, "MPI_Send", JSI_CALL_SEND, JSI_PATH_WHOLE);
        jsi_hand_site(&rank, "MPI_Bcast", JSI_CALL_ONE_TO_ALL, JSI_PATH_WHOLE);
        jsi_hand_site(&rank, "MPI_Barrier", JSI_CALL_BARRIER, JSI_PATH_WHOLE);
        uint64_t now_ns = 0;
        for (uint32_t from = 0, count = 0; from != LAST && now_ns < (uint64_t)(1e9 * length_s); count++) {
            hand_pass pass = next(number, jsi_seconds((double)now_ns), count);
            if (pass.cpus && !count) jsi_write_attribute(&rank.names, JSI_KEY_CPUS, pass.cpus);
            if (pass.launcher && !count) {
                jsi_write_attribute(&rank.names, JSI_KEY_LAUNCHER, pass.launcher);
                jsi_write_attribute(&rank.names, JSI_KEY_HOST_CPUS, "8");
            }
            uint64_t unseen_ns = (uint64_t)(1e9 * pass.unseen_s);
            if (unseen_ns)
                jsi_write_epoch(&rank.summary, &(jsi_epoch){.begin_ns = now_ns, .end_ns = now_ns + unseen_ns});
            now_ns += unseen_ns;
            jsi_epoch epoch = {now_ns, now_ns + (uint64_t)(1e9 * (pass.compute_s + pass.call_s)),
                               .unobserved = unobserved};
            add_pass(&epoch, pass, from);
            jsi_write_epoch(&rank.summary, &epoch);
            add_samples(&rank, &epoch, pass, count);
            free(epoch.edges.items);
            now_ns = epoch.end_ns;
            from = pass.site;
        }
        assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, now_ns));
    }
}

/* Rank 1 computes for `own_s` where the rest do for `others_s`, and all wait for the slowest. */
static inline hand_pass in_step(uint32_t rank, double own_s, double others_s, uint32_t site) {
    double compute_s = rank == 1 ? own_s : others_s;
    return (hand_pass){compute_s, 0.001 + fmax(own_s, others_s) - compute_s, .site = site};
}
