#include "report/listing/listing.h"

#include "aggregate/symbols/symbols.h"
#include "report/listing/devices.h"
#include "report/listing/openmp.h"

#include <inttypes.h>

typedef struct {
    FILE *out;
    jsi_stream *stream;
    bool backtrace;
} listing;

static double seconds(uint64_t ns) { return jsi_seconds((double)ns); }

static const char *printable(const listing *to, const char *text) {
    return jsi_job_text(to->stream->job, jsi_stream_text_key(to->stream, text));
}

/* `names` has a word for each bit from the lowest, and ends with null. */
static void end_with_flags(const listing *to, uint32_t flags, const char *const *names) {
    for (; *names; names++, flags >>= 1)
        if (flags & 1) fprintf(to->out, " %s", *names);
    fputc('\n', to->out);
}

static void print_number(const listing *to, const char *name, int32_t value) {
    if (value >= 0) fprintf(to->out, " %s=%d", name, value);
    if (value < JSI_NO_PEER) fprintf(to->out, " %s=%s", name, value == JSI_ANY_PEER ? "any" : "unknown");
}

static void list_stack(const listing *to, uint32_t path, size_t most_frames) {
    jsi_stack stack;
    jsi_stack_of(to->stream->job, jsi_stream_path_key(to->stream, path), &stack);
    for (size_t i = 0; i < stack.count && i < most_frames; i++) {
        const jsi_frame *frame = stack.frames[i];
        fprintf(to->out, "      %s", frame->function);
        if (frame->file) fprintf(to->out, " at %s:%d", frame->file, frame->line);
        fprintf(to->out, " (%s+0x%" PRIx64 "%s)\n", frame->module, frame->offset, frame->inlined ? ", inlined" : "");
    }
    if (stack.partial && most_frames > stack.count) fputs("      (outer frames are missing)\n", to->out);
}

static void list_names(const listing *to) {
    const jsi_names *names = jsi_stream_names(to->stream);
    JSI_EACH_ROW (jsi_named_attribute, attribute, names->attributes)
        fprintf(to->out, "attribute %s: %s\n", jsi_names_text(names, attribute->name),
                jsi_names_text(names, attribute->value));
    JSI_EACH_ROW (jsi_named_module, module, names->modules)
        fprintf(to->out, "module %" PRIu64 " address=0x%" PRIx64 " build_id=%s %s\n", module->key, module->load_address,
                jsi_names_text(names, module->build_id), printable(to, jsi_names_text(names, module->path)));
    for (uint32_t id = 0; id < names->sites.count; id++) {
        if (!names->sites.items[id].defined) continue;
        jsi_site site = jsi_stream_site(to->stream, id);
        fprintf(to->out, "site %u %s", id, site.function);
        end_with_flags(to, site.flags, (const char *const[]){"nonblocking", "shared", "spilled", NULL});
        list_stack(to, site.path, to->backtrace ? SIZE_MAX : 1);
    }
}

static void list_epoch(const listing *to, const jsi_epoch *epoch) {
    fprintf(to->out, "epoch %.6f %.6f", seconds(epoch->begin_ns), seconds(epoch->end_ns));
    for (int i = 0; i < JSI_METRICS; i++) {
        if (!epoch->metrics[i] || !jsi_observed(epoch, (jsi_metric)i)) continue;
        if (jsi_metrics[i].name)
            fprintf(to->out, " %s=%" PRIu64, jsi_metrics[i].name, epoch->metrics[i]);
        else
            fprintf(to->out, " " JSI_KEY_COUNTER "%d=%" PRIu64, i - JSI_FIRST_COUNTER, epoch->metrics[i]);
    }
    static const char *const flags[] = {"selected", "promoted", "timing_thinned", "detail_thinned", "unusual",
                                        "halted",   NULL};
    end_with_flags(to, epoch->flags, flags);
    JSI_EACH (edge, epoch->edges) {
        fprintf(to->out, "  edge %u>%u %s count=%" PRIu64 " bytes=%" PRIu64 " call_ns=%.0f compute_ns=%.0f", edge->from,
                edge->site, jsi_stream_site(to->stream, edge->site).function, edge->count, edge->bytes, edge->call_ns,
                edge->compute_ns);
        if (edge->timed < edge->count) fprintf(to->out, " timed=%" PRIu64, edge->timed);
        end_with_flags(to, edge->flags, (const char *const[]){"after_failed_poll", "waiting", NULL});
    }
    jsi_list_omp_edges(to->out, epoch);
}

static void list_traffic(const listing *to, const jsi_traffic *traffic) {
    fprintf(to->out, "traffic %.6f %.6f\n", seconds(traffic->begin_ns), seconds(traffic->end_ns));
    JSI_EACH (peer, traffic->peers) {
        fputs("  sent", to->out);
        print_number(to, "peer", peer->peer);
        fprintf(to->out, " messages=%" PRIu64 " bytes=%" PRIu64 "\n", peer->messages, peer->bytes);
    }
    for (int i = 0; i < JSI_SIZE_CLASSES; i++)
        if (traffic->sizes[i])
            fprintf(to->out, "  size below=%" PRIu64 " messages=%" PRIu64 "\n", UINT64_C(1) << i, traffic->sizes[i]);
}

static void list_state(const listing *to, const jsi_state *state) {
    fprintf(to->out, "state %.6f ended=%s code=%u %s=%s site=%u for_s=%.3f idle_s=%.3f world_collectives=%" PRIu64,
            seconds(state->time_ns), jsi_ending_name(state->ending), state->ending_code,
            state->in_call ? "in" : "after", jsi_stream_site(to->stream, state->site).function, state->site,
            seconds(state->for_ns), seconds(state->idle_ns), state->world_collectives);
    if (state->communicator) fprintf(to->out, " communicator=%" PRIx64, state->communicator);
    for (uint32_t i = 0; i < state->awaited_count; i++) {
        print_number(to, "peer", state->awaited[i].peer);
        print_number(to, "tag", state->awaited[i].tag);
    }
    end_with_flags(to, state->stopped | state->sleep_can_end << 1 | state->awaits_thread << 2 | state->calls_go_on << 3,
                   (const char *const[]){"stopped", "sleep_can_end", "awaits_thread", "calls_go_on", NULL});
    if (state->path != JSI_PATH_WHOLE) list_stack(to, state->path, to->backtrace ? SIZE_MAX : 1);
}

static void list_window(const listing *to, const jsi_window_record *window) {
    static const char *const reasons[JSI_WINDOW_REASONS] = {"planned", "promoted", "partner"};
    static const char *const sources[JSI_SOURCES] = {"none", "perf", "perf_user", "cpu_timer", "trigger"};
    fprintf(to->out,
            "window %.6f %.6f number=%" PRIu64 " %s source=%s chance=%g events_until=%.6f lost_samples=%" PRIu64
            " lost_events=%" PRIu64 "\n",
            seconds(window->begin_ns), seconds(window->end_ns), window->number, reasons[window->reason],
            sources[window->source], window->chance, seconds(window->events_end_ns), window->lost_samples,
            window->lost_events);
}

static void list_sample(const listing *to, const jsi_sample *sample) {
    fprintf(to->out, "  sample %.6f thread=%u weight_ns=%" PRIu64, seconds(sample->time_ns), sample->thread,
            sample->weight_ns);
    if (sample->region) fprintf(to->out, " region=%u", sample->region);
    end_with_flags(to, sample->flags, (const char *const[]){"main", "in_mpi", "blocked", "kernel", "idle", NULL});
    list_stack(to, sample->path, to->backtrace ? SIZE_MAX : 1);
}

static void list_lock_wait(const listing *to, const jsi_lock_wait *wait) {
    fprintf(to->out, "  lock_wait %.6f thread=%u weight_ns=%" PRIu64 "%s\n", seconds(wait->time_ns), wait->thread,
            wait->weight_ns, wait->is_join ? " join" : "");
    list_stack(to, wait->path, to->backtrace ? SIZE_MAX : 1);
}

static void list_events(const listing *to, const jsi_events *batch) {
    static const char *const directions[JSI_DIRECTIONS] = {"sent",   "received",      "joined", "posted",
                                                           "probed", "send_finished", "left"};
    JSI_EACH (event, batch->events) {
        jsi_site site = jsi_stream_site(to->stream, event->site);
        fprintf(to->out, "  call %.7f %.7f %s site=%u thread=%u%s\n", seconds(event->begin_ns), seconds(event->end_ns),
                site.function, event->site, batch->thread, event->failed_poll ? " failed_poll" : "");
        for (uint32_t i = 0; i < event->message_count; i++) {
            const jsi_message *message = &batch->messages.items[event->first_message + i];
            fprintf(to->out, "    %s", directions[message->direction]);
            print_number(to, "peer", message->peer);
            print_number(to, "tag", message->tag);
            fprintf(to->out, " bytes=%" PRIu64 " communicator=%" PRIx64 " number=%u\n", message->bytes,
                    message->communicator, message->number);
        }
        if (to->backtrace) list_stack(to, event->path == JSI_PATH_WHOLE ? site.path : event->path, SIZE_MAX);
    }
}

static void list_counters(const listing *to, const jsi_edge_counters *counters) {
    fprintf(to->out, "  counters %u>%u passes=%" PRIu64 " compute_ns=%" PRIu64, counters->from, counters->site,
            counters->passes, counters->compute_ns);
    for (uint32_t i = 0; i < counters->counter_count; i++)
        fprintf(to->out, " " JSI_KEY_COUNTER "%u=%" PRIu64, i, counters->values[i]);
    fputc('\n', to->out);
}

static void list_heap(const listing *to, const jsi_heap_record *heap) {
    fprintf(to->out, "heap %.6f %.6f peak=%.6f level=%u\n", seconds(heap->begin_ns), seconds(heap->end_ns),
            seconds(heap->peak_ns), heap->level);
    JSI_EACH (site, heap->sites) {
        fprintf(to->out, "  %s blocks=%.0f bytes=%.0f live_bytes=%.0f at_peak_bytes=%.0f\n",
                site->mapped ? "mapped" : "allocated", site->blocks, site->allocated.bytes, site->live.bytes,
                site->at_peak.bytes);
        list_stack(to, site->path, to->backtrace ? SIZE_MAX : 1);
    }
}

static void list_path_clock(const listing *to, const jsi_path_clock *clock) {
    static const char *const measures[JSI_MEASURES] = {"outside_mpi", "useful", "outside_openmp"};
    fprintf(to->out, "path_clock %.6f", seconds(clock->time_ns));
    for (int i = 0; i < JSI_MEASURES; i++)
        fprintf(to->out, " %s_s=%.6f own_%s_s=%.6f", measures[i], seconds(clock->path_ns[i]), measures[i],
                seconds(clock->own_ns[i]));
    fprintf(to->out, " followed=%" PRIu64 " missed=%" PRIu64 "\n", clock->followed, clock->missed);
}

static void list_file_use(const listing *to, const jsi_file_use *use) {
    static const char *const calls[JSI_FILE_CALLS] = {"read", "write", "open", "stat", "sync"};
    fprintf(to->out, "file %.6f %.6f", seconds(use->begin_ns), seconds(use->end_ns));
    for (int i = 0; i < JSI_FILE_CALLS; i++)
        fprintf(to->out, " %ss=%" PRIu64 " %s_ns=%" PRIu64, calls[i], use->sums.counts[i], calls[i],
                use->sums.times_ns[i]);
    fprintf(to->out, " bytes_read=%" PRIu64 " bytes_written=%" PRIu64 " %s\n", use->sums.bytes[JSI_FILE_READ],
            use->sums.bytes[JSI_FILE_WRITE], printable(to, use->path));
}

static void list_region_use(const listing *to, const jsi_region_use *use) {
    fprintf(to->out, "region %.6f %.6f path=%u site=%u count=%" PRIu64 " time_ns=%" PRIu64 " main_ns=%" PRIu64 "%s\n",
            seconds(use->begin_ns), seconds(use->end_ns), use->region, use->site, use->count, use->time_ns,
            use->main_ns, use->is_open ? " open" : "");
    if (use->region) list_stack(to, use->region, to->backtrace ? SIZE_MAX : 1);
}

static void list_record(const listing *to, const jsi_record *record) {
    switch (record->type) {
    case JSI_RECORD_EPOCH: list_epoch(to, &record->epoch); break;
    case JSI_RECORD_TRAFFIC: list_traffic(to, &record->traffic); break;
    case JSI_RECORD_STATE: list_state(to, &record->state); break;
    case JSI_RECORD_WINDOW: list_window(to, &record->window); break;
    case JSI_RECORD_SAMPLE: list_sample(to, &record->sample); break;
    case JSI_RECORD_LOCK_WAIT: list_lock_wait(to, &record->lock_wait); break;
    case JSI_RECORD_EVENTS: list_events(to, &record->events); break;
    case JSI_RECORD_EDGE_COUNTERS: list_counters(to, &record->edge_counters); break;
    case JSI_RECORD_FILE_USE: list_file_use(to, &record->file_use); break;
    case JSI_RECORD_REGION_USE: list_region_use(to, &record->region_use); break;
    case JSI_RECORD_HEAP: list_heap(to, &record->heap); break;
    case JSI_RECORD_PATH_CLOCK: list_path_clock(to, &record->path_clock); break;
    case JSI_RECORD_OMP_COUNTERS: jsi_list_omp_counters(to->out, &record->omp_counters); break;
    case JSI_RECORD_OMP_EVENTS: jsi_list_omp_events(to->out, &record->omp_events); break;
    case JSI_RECORD_OPERATION:
        jsi_list_device_record(to->out, to->stream, record);
        list_stack(to, record->operation.path, to->backtrace ? SIZE_MAX : 1);
        break;
    case JSI_RECORD_COMMUNICATOR:
    case JSI_RECORD_DEVICE_HEALTH:
    case JSI_RECORD_DEVICE_SUMS:
    case JSI_RECORD_DEVICE_EVENT: jsi_list_device_record(to->out, to->stream, record); break;
    case JSI_RECORD_MARK:
        fprintf(to->out, "mark %.9f number=%" PRIu64 "\n", seconds(record->mark.time_ns), record->mark.number);
        break;
    case JSI_RECORD_COMPETITOR:
        fprintf(to->out, "rival %.6f pid=%u%s %s\n", seconds(record->competitor.time_ns), record->competitor.pid,
                record->competitor.in_job ? " in_job" : "", printable(to, record->competitor.name));
        break;
    case JSI_RECORD_NOTE:
        fprintf(to->out, "note%s: %s\n", record->note.data_lost ? " data_lost" : "", printable(to, record->note.text));
        break;
    default: break;
    }
}

void jsi_list_rank(FILE *out, jsi_stream *stream, bool backtrace) {
    const listing to = {out, stream, backtrace};
    const jsi_rank *rank = stream->rank;
    fprintf(out,
            "# Times are seconds from the job's start. Metrics that are zero or were not observed are left out.\n"
            "rank %u of %u host=%s start=%.6f end=%.6f ended=%s lost_chunks=%u job_start_unix=%.6f\n",
            rank->rank, stream->job->rank_count, jsi_host_name(stream->job, rank), seconds(rank->start_ns),
            seconds(rank->end_ns), jsi_ending_name(rank->ending), rank->index.lost_chunks,
            seconds(stream->job->start_unix_ns));
    list_names(&to);
    jsi_stream_rewind(stream, JSI_WANT_ALL);
    for (const jsi_record *record; !ferror(out) && (record = jsi_stream_next(stream));) list_record(&to, record);
}
