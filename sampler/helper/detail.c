#include "sampler/helper/detail.h"

#include "base/text.h"
#include "format/writer.h"
#include "sampler/calls/edges.h"
#include "sampler/calls/peers.h"
#include "sampler/calls/regions.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/extension.h"
#include "selector/ranks.h"
#include "selector/windows.h"

#include <inttypes.h>
#include <math.h>

enum { CHUNK_BYTES = 64 << 10, BATCH_EVENTS = 2048, SAMPLE_BYTES = 10 };
/* Of --max-size. The rest is for summaries. */
static const double DETAIL_SHARE = 0.55;
/* What a traced call costs the program's thread on top of timing, and in all, in readings of the clock. */
static const double TRACING_READS = 2, EVENT_READS = 8;
/* The same for unwinding a call, or reading counters around it; and for unwinding a sample. */
static const double SLOW_EVENT_NS = 3000, UNWINDING_NS = 3000;
/* Planned cost is taken to be this much higher, which leaves something for events. */
static const double MARGIN = 1.1;
/* A window's record and chunk take the room of so many events, and a partner opens none for fewer than the least. */
static const uint64_t WINDOW_EVENTS = 40, MIN_PARTNER_EVENTS = 500;

typedef struct {
    bool open;
    jsi_window_reason reason;
    uint64_t close_ns;
    double chance;
} plan;

static size_t within_size(size_t usual, uint64_t fraction) {
    return JSI_MIN(usual, jsi_self.settings.max_size_bytes / fraction);
}

static void drain_thread(jsi_detail *detail, jsi_thread *thread) {
    jsi_event_writer *batch = &detail->batch;
    size_t most = JSI_MAX(within_size(BATCH_EVENTS, 128), 1);
    if (batch->thread != thread->number) jsi_end_events(batch, &detail->events);
    /* A thread that refills its ring as fast as it is emptied must not keep the helper here. */
    for (bool filled = true; filled && detail->events.count < 4 * (size_t)CHUNK_BYTES;) {
        size_t before = batch->count;
        if (!before && !jsi_begin_events(batch, thread->number, jsi_self.rank, most)) return;
        filled = jsi_trace_drain(thread, detail->events_since_ns, most, batch, &detail->extras);
        detail->uncharged_events += batch->count - before;
        if (filled) jsi_end_events(batch, &detail->events);
    }
}

static void drain_events(jsi_detail *detail) {
    JSI_EACH_THREAD(thread) {
        if (jsi_trace_is_waiting(thread)) drain_thread(detail, thread);
    }
    if (!detail->extras.exhausted_at) return;
    detail->window.events_end_ns =
        JSI_MIN(detail->window.events_end_ns, jsi_time_of_ticks(JSI_TAKE(detail->extras.exhausted_at)));
    if (detail->window.reason != JSI_WINDOW_PARTNER) detail->epoch_flags |= JSI_EPOCH_DETAIL_THINNED;
    jsi_trace_switch(JSI_TRACE_NOTHING, 0);
}

/* The helper's own time is already among the epoch's metrics, so only the budget hears of it. */
static void charge(jsi_detail *detail, uint64_t now_ns) {
    uint64_t cpu_ns = jsi_clock_ns(CLOCK_THREAD_CPUTIME_ID), events = JSI_TAKE(detail->uncharged_events);
    double samples_ns = (double)JSI_TAKE(detail->sampling.taken) * detail->sampling.sample_cost_ns;
    double events_ns = (double)events * TRACING_READS * jsi_self.clock_read_ns +
                       (double)JSI_TAKE(detail->extras.slow_ticks) * jsi_ns_per_tick();
    double helper_ns = detail->open ? (double)(cpu_ns - detail->helper_cpu_ns) : 0;
    detail->helper_cpu_ns = cpu_ns;
    detail->epoch_cost_ns += samples_ns + events_ns;
    detail->epoch_events += events;
    if (detail->window.reason == JSI_WINDOW_PARTNER) detail->partner_events += events;
    if (detail->window.reason == JSI_WINDOW_PROMOTED) detail->promoted_events += events;
    detail->window_cost_ns +=
        samples_ns + fmax(helper_ns - (double)events * (EVENT_READS - TRACING_READS) * jsi_self.clock_read_ns, 0);
    jsi_budget_update(detail->budget, now_ns, samples_ns + events_ns + helper_ns);
}

static void drain(jsi_detail *detail, uint64_t now_ns, bool samples_too) {
    size_t before = detail->sampling.samples.count;
    if (samples_too)
        detail->drain_at_ns = jsi_sampling_drain(&detail->sampling, now_ns, now_ns >= detail->review_at_ns);
    detail->epoch_samples += detail->sampling.samples.count - before;
    drain_events(detail);
    if (detail->window.reason != JSI_WINDOW_PARTNER)
        jsi_budget_update(detail->budget, now_ns, jsi_extensions_drain(&detail->events));
    charge(detail, now_ns);
}

static void write_part(jsi_detail *detail, uint64_t now_ns) {
    jsi_window_record part = detail->window;
    jsi_buffer *out = &detail->payload;
    jsi_end_events(&detail->batch, &detail->events);
    part.end_ns = JSI_MAX(now_ns, part.begin_ns);
    part.events_end_ns = (uint64_t)jsi_clamp((double)part.events_end_ns, (double)part.begin_ns, (double)part.end_ns);
    part.source = part.reason == JSI_WINDOW_PARTNER ? JSI_SOURCE_NONE : detail->sampling.source;
    part.lost_samples = JSI_TAKE(detail->sampling.lost);
    part.lost_events = JSI_TAKE(detail->extras.lost_events);
    jsi_write_window(out, &part);
    uint64_t previous_ns = 0;
    JSI_EACH (sample, detail->sampling.samples) {
        sample->time_ns = JSI_MIN(sample->time_ns, part.end_ns);
        jsi_write_sample(out, sample, previous_ns);
        previous_ns = sample->time_ns;
    }
    JSI_EACH (wait, detail->sampling.locks.waits) jsi_write_lock_wait(out, wait);
    jsi_put_bytes(out, detail->events.items, detail->events.count);
    out->failed |= detail->events.failed;
    JSI_EACH (counters, detail->extras.counters) jsi_write_edge_counters(out, counters);
    jsi_buffer_clear(&detail->events);
    detail->sampling.samples.count = detail->sampling.locks.waits.count = detail->extras.counters.count = 0;
    detail->window.begin_ns = part.end_ns;
}

static bool is_selected(const jsi_detail *detail, uint64_t interval) {
    return detail->joined || jsi_rank_is_selected(&jsi_self.settings, jsi_self.rank, jsi_self.rank_count, interval);
}

static double sampling_share(jsi_detail *detail) {
    jsi_sampling_prepare(&detail->sampling, detail->trigger);
    if (detail->cost_share > 0) return detail->cost_share;
    return (detail->sampling.sample_cost_ns + UNWINDING_NS) / (double)jsi_sampling_period_ns(&detail->sampling);
}

static double partner_allowance(const jsi_detail *detail, uint64_t now_ns) {
    return jsi_budget_partner_events(detail->budget, now_ns) - (double)detail->partner_events;
}

static bool has_selected_partner(const jsi_detail *detail, const jsi_window *window) {
    /* In the first window the peers are not known yet. */
    bool first = window->open_ns == detail->first_unix_ns;
    return detail->has_calls && jsi_selected_count(&jsi_self.settings, jsi_self.rank_count) > 0 &&
           (jsi_select_peers(window->interval) || first);
}

static plan plan_selected(jsi_detail *detail, uint64_t now_ns, uint64_t close_ns, uint64_t stands_for_ns) {
    uint64_t length_ns =
        jsi_budget_window_ns(detail->budget, false, close_ns - now_ns, MARGIN * sampling_share(detail));
    detail->epoch_flags |= JSI_EPOCH_SELECTED | (length_ns < close_ns - now_ns ? JSI_EPOCH_DETAIL_THINNED : 0);
    bool always = jsi_self.settings.window_ns == jsi_self.settings.interval_ns && now_ns + length_ns == close_ns;
    double chance = always ? 1 : fmin((double)length_ns / (double)JSI_MAX(stands_for_ns, 1), 1);
    return (plan){length_ns > 0, JSI_WINDOW_PLANNED, now_ns + length_ns, chance};
}

/* A planned window comes before a promotion, so that promotions do not bias the plan. */
static plan choose(jsi_detail *detail, uint64_t now_ns) {
    uint64_t origin_ns = jsi_self.origin_unix_ns, from_ns = JSI_MAX(now_ns, detail->planned_until_ns);
    jsi_window next = jsi_window_at(&jsi_self.settings, detail->first_unix_ns, origin_ns + from_ns);
    uint64_t open_ns = next.open_ns - origin_ns, close_ns = next.close_ns - origin_ns;
    bool due = now_ns >= open_ns, selected = is_selected(detail, next.interval);
    if (detail->stopped || detail->resting) return (plan){.close_ns = UINT64_MAX};
    if (due) detail->planned_until_ns = close_ns;
    plan chosen = due && selected ? plan_selected(detail, now_ns, close_ns, next.stands_for_ns) : (plan){0};
    if (!chosen.open && now_ns < detail->promoted_until_ns) {
        uint64_t length_ns = detail->promoted_until_ns - now_ns;
        if (selected && !due) length_ns = JSI_MIN(length_ns, open_ns - now_ns);
        length_ns = jsi_budget_window_ns(detail->budget, true, length_ns, sampling_share(detail));
        chosen = (plan){length_ns > 0, JSI_WINDOW_PROMOTED, now_ns + length_ns, 1};
    }
    if (!chosen.open && due && !selected && partner_allowance(detail, now_ns) >= (double)MIN_PARTNER_EVENTS &&
        has_selected_partner(detail, &next))
        chosen = (plan){true, JSI_WINDOW_PARTNER, close_ns,
                        (double)(close_ns - now_ns) / (double)JSI_MAX(next.stands_for_ns, 1)};
    if (chosen.open) return chosen;
    bool ever_due = selected || jsi_selection_rotates(&jsi_self.settings) || jsi_self.settings.policy == JSI_SIMILAR ||
                    (detail->has_calls && jsi_selected_count(&jsi_self.settings, jsi_self.rank_count) > 0);
    uint64_t review_ns = !ever_due ? UINT64_MAX : due ? now_ns : open_ns;
    /* A promotion that the budget has cut off goes on as that fills again. */
    return (plan){.close_ns =
                      now_ns < detail->promoted_until_ns ? JSI_MIN(review_ns, now_ns + JSI_EPOCH_NS) : review_ns};
}

static double events_allowance_ns(jsi_detail *detail, const plan *window, uint64_t now_ns) {
    const double promoted_share = 0.25; /* what a promotion is after is stacks */
    bool partner = window->reason == JSI_WINDOW_PARTNER, promoted = window->reason == JSI_WINDOW_PROMOTED;
    double available_ns = jsi_budget_available_ns(detail->budget, promoted);

    double samples_ns = partner ? 0 : sampling_share(detail) * (double)(window->close_ns - now_ns);
    return fmax(available_ns - samples_ns, (1 - 1 / MARGIN) * available_ns) * (promoted ? promoted_share : 1);
}

static uint64_t event_allowance(jsi_detail *detail, const plan *window, uint64_t now_ns) {
    bool partner = window->reason == JSI_WINDOW_PARTNER;
    double available_ns = events_allowance_ns(detail, window, now_ns);
    if (isinf(available_ns)) return UINT64_MAX;
    double each_ns = EVENT_READS * jsi_self.clock_read_ns;
    if (!partner) each_ns += SLOW_EVENT_NS * (jsi_self.settings.backtrace + (jsi_self.settings.events[0] != 0));
    double threads = jsi_first_thread() ? jsi_first_thread()->number + 1 : 1, events = available_ns / each_ns;
    if (partner) events = fmin(events, partner_allowance(detail, now_ns));
    if (window->reason == JSI_WINDOW_PROMOTED)
        events = fmin(events, jsi_budget_promoted_events(detail->budget) - (double)detail->promoted_events);
    return (uint64_t)fmax(events / threads, 1);
}

static void close_window(jsi_detail *detail, uint64_t now_ns) {
    const uint64_t telling_ns = 20 * JSI_MS;
    drain(detail, now_ns, true);
    write_part(detail, now_ns);
    if (detail->window.reason != JSI_WINDOW_PARTNER && now_ns - detail->opened_ns >= telling_ns)
        detail->cost_share = detail->window_cost_ns / (double)(now_ns - detail->opened_ns);
    detail->open = false;
}

/* One window may follow another with no gap, and then neither samples nor events stop. */
static void change_to(jsi_detail *detail, plan next, uint64_t now_ns) {
    bool was_open = detail->open, samples = next.open && next.reason != JSI_WINDOW_PARTNER;
    if (!samples) {
        jsi_sampling_stop(&detail->sampling);
        jsi_extensions_trace(0);
    }
    if (was_open && !next.open) jsi_trace_switch(JSI_TRACE_NOTHING, 0);
    if (was_open) close_window(detail, now_ns);
    if (!samples && !is_selected(detail, 0)) jsi_sampling_release(&detail->sampling);
    detail->review_at_ns = next.close_ns;
    if (!next.open) return;

    detail->open = true;
    detail->opened_ns = now_ns;
    detail->window_cost_ns = 0;
    if (!was_open && detail->windows_opened) detail->events_since_ns = now_ns;
    detail->window = (jsi_window_record){.begin_ns = detail->windows_opened ? now_ns : 0,
                                         .events_end_ns = UINT64_MAX,
                                         .number = detail->windows_opened,
                                         .reason = next.reason,
                                         .chance = next.chance};
    detail->windows_opened++;
    if (next.reason == JSI_WINDOW_PARTNER) detail->partner_events += WINDOW_EVENTS;
    if (next.reason == JSI_WINDOW_PROMOTED) detail->epoch_flags |= JSI_EPOCH_PROMOTED;
    jsi_trace_switch(samples ? JSI_TRACE_ALL : JSI_TRACE_PARTNERS, event_allowance(detail, &next, now_ns));
    if (samples) jsi_extensions_trace(fmax(events_allowance_ns(detail, &next, now_ns), 1));
    if (samples && !detail->sampling.on) jsi_sampling_start(&detail->sampling, now_ns);
    detail->drain_at_ns = samples ? now_ns + detail->sampling.pause_ns : UINT64_MAX;
}

void jsi_detail_begin(jsi_detail *detail, jsi_budget *budget, const char *trigger, bool has_calls) {
    *detail = (jsi_detail){.budget = budget, .trigger = trigger, .has_calls = has_calls};
    detail->described_period_ns = jsi_self.settings.period_ns;
    detail->resting = !jsi_is_measuring();
    if (detail->resting) return;
    detail->first_unix_ns = jsi_self.origin_unix_ns;
    jsi_window first = jsi_window_at(&jsi_self.settings, jsi_self.origin_unix_ns, jsi_self.origin_unix_ns);
    uint64_t allowance = budget->share == 0 ? UINT64_MAX : BATCH_EVENTS * 8;
    if (is_selected(detail, first.interval)) {
        detail->epoch_flags = JSI_EPOCH_SELECTED;
        jsi_trace_switch(JSI_TRACE_ALL, allowance);
    } else if (has_selected_partner(detail, &first)) {
        jsi_trace_switch(JSI_TRACE_PARTNERS, allowance);
    }
}

uint64_t jsi_detail_tend(jsi_detail *detail, uint64_t now_ns) {
    if (detail->open) {
        drain(detail, now_ns, now_ns >= JSI_MIN(detail->drain_at_ns, detail->review_at_ns));
        bool spent = jsi_budget_available_ns(detail->budget, true) == 0;
        if (spent && now_ns < detail->review_at_ns) {
            detail->epoch_flags |= JSI_EPOCH_DETAIL_THINNED;
            detail->review_at_ns = now_ns;
        }
    }
    while (now_ns >= detail->review_at_ns) {
        bool first = !detail->planned_until_ns;
        charge(detail, now_ns);
        plan next = choose(detail, now_ns);
        if (first && !next.open) jsi_trace_switch(JSI_TRACE_NOTHING, 0);
        change_to(detail, next, now_ns);
        detail->windows_opened += first && !next.open;
    }
    return JSI_MIN(detail->review_at_ns, detail->open ? detail->drain_at_ns : UINT64_MAX);
}

void jsi_detail_rest(jsi_detail *detail, uint64_t since_ns) {
    detail->resting = true;
    since_ns = JSI_MAX(since_ns, JSI_MAX(detail->window.begin_ns, detail->opened_ns));
    change_to(detail, choose(detail, since_ns), since_ns);
}

void jsi_detail_resume(jsi_detail *detail, uint64_t now_ns) {
    if (!detail->first_unix_ns) detail->first_unix_ns = jsi_self.origin_unix_ns + now_ns;
    detail->resting = false;
    detail->windows_opened += !detail->windows_opened;
    detail->planned_until_ns = detail->review_at_ns = now_ns;
    jsi_detail_tend(detail, now_ns);
}

void jsi_detail_promote(jsi_detail *detail, uint64_t now_ns, uint64_t length_ns) {
    length_ns = jsi_budget_take_promotion(detail->budget, now_ns, length_ns);
    if (length_ns) jsi_detail_trace_for(detail, now_ns, length_ns);
}

void jsi_detail_trace_for(jsi_detail *detail, uint64_t now_ns, uint64_t length_ns) {
    detail->promoted_until_ns = JSI_MAX(detail->promoted_until_ns, now_ns + length_ns);
    if (!detail->open || detail->window.reason == JSI_WINDOW_PARTNER) detail->review_at_ns = now_ns;
}

/* In the middle of a window, whose part so far keeps the source that it had. */
static void change_source(jsi_detail *detail, uint64_t now_ns) {
    jsi_sampling_stop(&detail->sampling);
    drain(detail, now_ns, true);
    write_part(detail, now_ns);
    jsi_sampling_prepare(&detail->sampling, detail->trigger);
    jsi_sampling_start(&detail->sampling, now_ns);
    detail->drain_at_ns = now_ns + detail->sampling.pause_ns;
}

void jsi_detail_close_epoch(jsi_detail *detail, jsi_epoch *epoch) {
    uint64_t interval = (jsi_self.origin_unix_ns + epoch->begin_ns) / jsi_self.settings.interval_ns;
    epoch->flags |= JSI_TAKE(detail->epoch_flags);
    if (!jsi_selection_rotates(&jsi_self.settings) && is_selected(detail, interval)) epoch->flags |= JSI_EPOCH_SELECTED;
    if (detail->open && detail->window.reason == JSI_WINDOW_PROMOTED) detail->epoch_flags |= JSI_EPOCH_PROMOTED;
    epoch->metrics[JSI_SAMPLES] = JSI_TAKE(detail->epoch_samples);
    epoch->metrics[JSI_EVENTS] = JSI_TAKE(detail->epoch_events);
    epoch->metrics[JSI_TOOL_NS] += (uint64_t)detail->epoch_cost_ns;
    detail->epoch_cost_ns = 0;
    jsi_sampling_review(&detail->sampling, epoch);
    if (detail->sampling.on && detail->sampling.kernel_matters && detail->sampling.source == JSI_SOURCE_PERF_USER)
        change_source(detail, epoch->end_ns);
}

bool jsi_detail_is_full(const jsi_detail *detail) {
    return detail->payload.count + detail->events.count +
               SAMPLE_BYTES * (detail->sampling.samples.count + detail->sampling.locks.waits.count) >=
           within_size(CHUNK_BYTES, 16);
}

jsi_buffer *jsi_detail_take(jsi_detail *detail, uint64_t now_ns) {
    if (detail->open) write_part(detail, now_ns);
    return &detail->payload;
}

void jsi_detail_describe(jsi_detail *detail, jsi_buffer *out) {
    char text[24];
    if (jsi_sampling_period_ns(&detail->sampling) == detail->described_period_ns) return;
    detail->described_period_ns = jsi_sampling_period_ns(&detail->sampling);
    jsi_print(text, sizeof text, "%" PRIu64, detail->described_period_ns);
    jsi_write_attribute(out, JSI_KEY_PERIOD, text);
}

void jsi_detail_mind_size(jsi_detail *detail, uint64_t logged_bytes, uint64_t now_ns) {
    if (detail->stopped || (double)logged_bytes < DETAIL_SHARE * (double)jsi_self.settings.max_size_bytes) return;
    jsi_take_note(0, "tracing stopped early to stay within --max-size; counts are still exact");
    jsi_detail_end(detail, now_ns);
}

void jsi_detail_end(jsi_detail *detail, uint64_t now_ns) {
    detail->stopped = true;
    change_to(detail, choose(detail, now_ns), now_ns);
}

void jsi_detail_free(jsi_detail *detail) {
    jsi_trace_switch(JSI_TRACE_NOTHING, 0);
    jsi_extensions_trace(0);
    jsi_sampling_free(&detail->sampling);
    jsi_event_writer_free(&detail->batch);
    free(detail->extras.wrapped.items);
    free(detail->extras.counters.items);
    free(detail->events.items);
    free(detail->payload.items);
}
