/* Opens and closes windows within the budget, and gathers their samples and events into a payload. For the helper. */
#pragma once

#include "sampler/calls/trace.h"
#include "sampler/stacks/sampling.h"
#include "selector/budget.h"

typedef struct {
    jsi_budget *budget;
    const char *trigger;
    bool has_calls;
    bool joined;            /* selected by --select similar */
    bool stopped;           /* by --max-size */
    bool resting;           /* while measuring is stopped */
    uint64_t first_unix_ns; /* when the first interval, which is traced whole, begins */

    bool open;
    jsi_window_record window; /* the part being gathered */
    uint64_t opened_ns, events_since_ns;
    uint64_t review_at_ns, drain_at_ns, planned_until_ns, promoted_until_ns, windows_opened;

    jsi_sampling sampling;
    uint64_t described_period_ns;
    jsi_event_writer batch;
    jsi_trace_extras extras;
    jsi_buffer events, payload;

    /* Costs. */
    uint64_t helper_cpu_ns, uncharged_events, partner_events, promoted_events;
    double window_cost_ns, cost_share;
    /* Of the present epoch. */
    uint32_t epoch_flags;
    uint64_t epoch_samples, epoch_events;
    double epoch_cost_ns;
} jsi_detail;

/* Events are traced from this moment if the rank is selected; samples follow with the first tending. */
void jsi_detail_begin(jsi_detail *detail, jsi_budget *budget, const char *trigger, bool has_calls);

/* Does what is due, and returns when to come again. */
uint64_t jsi_detail_tend(jsi_detail *detail, uint64_t now_ns);

/* Keeps no window open from the first call to the second. */
void jsi_detail_rest(jsi_detail *detail, uint64_t since_ns);
void jsi_detail_resume(jsi_detail *detail, uint64_t now_ns);

/* The second is for the user's own request, which is not rationed as promotions are. */
void jsi_detail_promote(jsi_detail *detail, uint64_t now_ns, uint64_t length_ns);
void jsi_detail_trace_for(jsi_detail *detail, uint64_t now_ns, uint64_t length_ns);

/* Adds the epoch's flags, counts of samples and events, and their cost on the program's threads. */
void jsi_detail_close_epoch(jsi_detail *detail, jsi_epoch *epoch);

/* Whether there is a chunk's worth. */
bool jsi_detail_is_full(const jsi_detail *detail);

/* All that has been gathered. The caller clears it. */
jsi_buffer *jsi_detail_take(jsi_detail *detail, uint64_t now_ns);

/* Appends an attribute if the real period has changed. */
void jsi_detail_describe(jsi_detail *detail, jsi_buffer *out);

/* Stops for good once the rank's chunks near --max-size. */
void jsi_detail_mind_size(jsi_detail *detail, uint64_t logged_bytes, uint64_t now_ns);

void jsi_detail_end(jsi_detail *detail, uint64_t now_ns);
void jsi_detail_free(jsi_detail *detail);
