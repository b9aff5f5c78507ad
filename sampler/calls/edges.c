#include "sampler/calls/edges.h"

#include "base/hash.h"
#include "sampler/calls/measuring.h"
#include "sampler/calls/python.h"
#include "sampler/calls/trace.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/unwind/here.h"
#include "sampler/unwind/unwind.h"

#include <errno.h>
#include <unistd.h>

enum {
    INDEX_BITS = 12,
    /* Recursion and alloca reach one call at endless depths. Past this many edges, depth is no longer told apart. */
    MAX_EDGES_PER_CALL = 256,
    CALL_BITS = 12,
    NESTED_BITS = 8,
};
/* Far above a call that is too frequent to time, and below a time slice. */
static const double LONG_INTERVAL_NS = 100e3;

static jsi_edge no_edge;
static jsi_place nowhere = {.likely_next = {&no_edge, &no_edge}};
static jsi_thread no_thread = {.place = &nowhere};

__thread jsi_thread_locals jsi_locals __attribute__((tls_model("initial-exec"))) = {.thread = &no_thread};

static bool started, counted;
static uint64_t long_ticks;
static pthread_key_t thread_end;
static jsi_thread *threads;
static jsi_edge edges[JSI_MAX_EDGES];
static uint16_t positions[1 << INDEX_BITS]; /* in `edges`, from 1 */
static size_t edge_count;
static uint16_t edges_per_call[1 << CALL_BITS];
static jsi_spill spills[JSI_MAX_FUNCTIONS];
static unsigned live_threads;
static bool full, spilled, overflowed;

jsi_thread *jsi_overflow_entry;
__thread uintptr_t jsi_overflow_frame __attribute__((tls_model("initial-exec")));

bool jsi_edges_are_counted(void) { return JSI_ACQUIRE(counted); }
jsi_thread *jsi_first_thread(void) { return JSI_ACQUIRE(threads); }
size_t jsi_edge_count(void) { return JSI_ACQUIRE(edge_count); }
jsi_edge *jsi_edge_at(size_t index) { return &edges[index]; }
jsi_spill *jsi_spills(void) { return JSI_ACQUIRE(spilled) ? spills : NULL; }

jsi_edge *jsi_edge_of(const jsi_place *place) {
    if (place->kind == JSI_AFTER_CALL && !JSI_LOAD(place->site)) return NULL;
    return (jsi_edge *)((uintptr_t)(place - place->kind) - offsetof(jsi_edge, places));
}

static void release_thread(void *argument) {
    jsi_thread *thread = argument;
    jsi_locals.thread = &no_thread;
    jsi_trace_thread_ends(thread);
    JSI_RELEASE(thread->place, &thread->start);
    JSI_RELEASE(thread->in_use, false);
    __atomic_fetch_sub(&live_threads, 1, __ATOMIC_RELEASE);
}

void jsi_edges_start(const jsi_wrappers *wrappers) {
    if (wrappers) JSI_RELEASE(jsi_mpi_wrappers, wrappers);
    if (JSI_LOAD(started) || __atomic_exchange_n(&started, true, __ATOMIC_ACQ_REL)) return;
    long_ticks = (uint64_t)(LONG_INTERVAL_NS / jsi_ns_per_tick());
    jsi_look_for_python();
    if (pthread_key_create(&thread_end, release_thread) == 0) JSI_RELEASE(counted, true);
}

static void set_places(jsi_edge *edge, uint32_t site) {
    for (int kind = 0; kind < JSI_PLACES; kind++)
        edge->places[kind] = (jsi_place){{&no_edge, &no_edge}, site, (jsi_place_kind)kind};
}

static jsi_thread *unused_thread(void) {
    JSI_EACH_THREAD(thread)
    if (!JSI_ACQUIRE(thread->in_use)) return thread;
    size_t size = sizeof(jsi_thread) + JSI_WRAPPERS_STATE_BYTES;
    void *memory = aligned_alloc(_Alignof(jsi_thread), size);
    if (!memory) return NULL;
    jsi_thread *thread = memset(memory, 0, size);
    thread->start = nowhere;
    thread->place = &thread->start;
    thread->long_ticks = long_ticks;
    thread->short_cycles = jsi_ticks_are_cycles ? long_ticks : 0;
    thread->number = threads ? threads->number + 1 : 0;
    thread->random = jsi_hash_pair(jsi_self.rank, thread->number) | 1;
    thread->spill = (jsi_edge){.thread = thread}; /* always due for a check, so it enters slowly */
    set_places(&thread->spill, 0);
    thread->next = threads;
    JSI_RELEASE(threads, thread);
    return thread;
}

static bool lock_or_leave_uncounted(void) {
    if (jsi_names_lock_for_program()) return true;
    jsi_take_note(JSI_NOTE_DATA_LOST, "some calls were not counted, because they came while the recorder was held up");
    return false;
}

/* The next two need the names' lock. */
static void start_overflow(void) {
    jsi_thread *shared = overflowed || !jsi_mpi_wrappers ? NULL : unused_thread();
    if (!shared) return;
    JSI_STORE(shared->in_use, true);
    JSI_RELEASE(jsi_overflow_entry, shared);
    jsi_mpi_wrappers->start_overflow();
    JSI_RELEASE(overflowed, true);
    jsi_take_note(0, "more than %d live threads called MPI; the calls of further ones are counted by function only",
                  JSI_MAX_THREADS);
}

static jsi_thread *claim_thread(void) {
    jsi_thread *thread = unused_thread();
    if (!thread) {
        jsi_take_note(JSI_NOTE_DATA_LOST, "memory ran out, and the calls of some threads were not counted");
        return NULL;
    }
    JSI_SHARED_ADD(live_threads, 1);
    JSI_STORE(thread->in_use, true);
    JSI_STORE(thread->id, (uint32_t)jsi_thread_id());
    jsi_trace_thread_begins(thread);
    return thread;
}

static bool has_room_for_thread(void) { return JSI_ACQUIRE(live_threads) < JSI_MAX_THREADS; }

static jsi_thread *adopt_thread(void) {
    if ((JSI_ACQUIRE(overflowed) && !has_room_for_thread()) || !lock_or_leave_uncounted()) return NULL;
    jsi_thread *thread = has_room_for_thread() ? claim_thread() : NULL;
    if (!thread) start_overflow();
    jsi_names_unlock();
    if (!thread) return NULL;
    if (jsi_locals.region_calls) thread->short_cycles = 0;
    jsi_find_stack(&thread->stack_low, &thread->stack_high);
    pthread_setspecific(thread_end, thread);
    JSI_STORE(thread->stamp, jsi_ticks());
    return jsi_locals.thread = thread;
}

const jsi_frames *jsi_frames_of_call(const jsi_thread *thread, uintptr_t return_address) {
    static jsi_frames frames; /* too large for a small stack */
    if (jsi_python_frames(return_address, &frames)) return &frames;
    jsi_unwind_here(return_address, thread->stack_low, thread->stack_high, &frames);
    return &frames;
}

/* The position that holds the edge, or else the empty one where it belongs. */
static uint16_t *position_of(const jsi_thread *thread, uint64_t key) {
    const jsi_place *from = thread->place;
    bool after_failed_poll = from->kind == JSI_AFTER_FAILED_POLL;
    for (uint32_t at = jsi_slot(key + from->site + ((uint64_t)thread->number << 40), INDEX_BITS);; at++) {
        uint16_t *position = &positions[at % JSI_COUNT(positions)], found = JSI_ACQUIRE(*position);
        const jsi_edge *edge = &edges[found ? found - 1 : 0];
        if (!found || (edge->key == key && edge->from == from->site && edge->after_failed_poll == after_failed_poll &&
                       edge->thread == thread))
            return position;
    }
}

static jsi_edge *known_edge(const jsi_thread *thread, uint64_t key) {
    uint16_t found = JSI_ACQUIRE(*position_of(thread, key));
    /* Another thread may just have filled the empty position. */
    return found && edges[found - 1].thread == thread ? &edges[found - 1] : NULL;
}

static jsi_site site_of(unsigned function, uint32_t flags) {
    const jsi_function *called = jsi_function_at(function);
    return (jsi_site){.flags = flags | called->site_flags, .kind = called->kind, .function = called->name};
}

static jsi_edge *add_edge(jsi_thread *thread, unsigned function, uintptr_t return_address, uintptr_t frame) {
    uint16_t *seen = &edges_per_call[jsi_slot(jsi_call_key(function, return_address, thread->number), CALL_BITS)];
    bool any_depth = *seen >= MAX_EDGES_PER_CALL;
    jsi_site site = site_of(function, any_depth ? JSI_SITE_SHARED : 0);
    if (edge_count < JSI_MAX_EDGES) site.id = jsi_name_site(&site, jsi_frames_of_call(thread, return_address));
    if (!site.id) {
        JSI_STORE(full, true);
        jsi_take_note(0, "the table of call sites filled up; calls from further sites are counted by function only");
        return NULL;
    }
    ++*seen;

    const jsi_place *from = thread->place;
    jsi_edge *edge = &edges[edge_count];
    *edge = (jsi_edge){.key = jsi_call_key(function, return_address, any_depth ? 0 : frame),
                       .call.least = UINT64_MAX,
                       .compute.least = UINT64_MAX,
                       .check_at = 1,
                       .thread = thread,
                       .return_address = return_address,
                       .frame = frame,
                       .from = from->site,
                       .function = (uint16_t)function,
                       .after_failed_poll = from->kind == JSI_AFTER_FAILED_POLL};
    edge->polls_again = edge->after_failed_poll && site.kind == JSI_CALL_POLL;
    set_places(edge, site.id);
    JSI_RELEASE(*position_of(thread, edge->key), (uint16_t)(edge_count + 1));
    JSI_RELEASE(edge_count, edge_count + 1);
    return edge;
}

static jsi_edge *stand_in(jsi_thread *thread, uint32_t site, unsigned function, uintptr_t return_address,
                          uintptr_t frame) {
    jsi_edge *edge = &thread->spill;
    edge->polls_again = thread->place->kind == JSI_AFTER_FAILED_POLL;
    edge->return_address = return_address;
    edge->frame = frame;
    JSI_STORE(edge->function, (uint16_t)function);
    for (int kind = 0; kind < JSI_PLACES; kind++) JSI_STORE(edge->places[kind].site, site);
    return edge;
}

jsi_spill *jsi_spill_for(unsigned function) {
    static const jsi_frames no_frames;
    if (JSI_ACQUIRE(spills[function].site)) return &spills[function];
    jsi_site site = site_of(function, JSI_SITE_SPILLED | (JSI_IS_NCCL(function) ? JSI_SITE_UNTIMED : 0));
    if (!lock_or_leave_uncounted()) return NULL;
    site.id = jsi_name_site(&site, &no_frames);
    jsi_names_unlock();
    if (!site.id) return NULL;
    JSI_RELEASE(spilled, true); /* first, since another thread that finds the site counts on jsi_spills */
    JSI_RELEASE(spills[function].site, site.id);
    return &spills[function];
}

static jsi_edge *new_edge(jsi_thread *thread, unsigned function, uintptr_t return_address, uintptr_t frame) {
    int saved_errno = errno;
    jsi_edge *edge = NULL;
    bool held_up = false;
    if (!JSI_LOAD(full)) {
        uint64_t began = jsi_ticks();
        held_up = !lock_or_leave_uncounted();
        if (!held_up) {
            edge = add_edge(thread, function, return_address, frame);
            jsi_names_unlock();
        }
        uint64_t spent = jsi_minus_or_zero(jsi_ticks(), began);
        JSI_ADD(thread->tool_ticks, spent);
        if (thread->stamp)
            JSI_ADD(thread->stamp, spent);
        else
            JSI_ADD(thread->untimed_since, spent);
    }
    const jsi_spill *spill = edge || held_up ? NULL : jsi_spill_for(function);
    if (spill) edge = stand_in(thread, JSI_LOAD(spill->site), function, return_address, frame);
    errno = saved_errno;
    return edge;
}

static void set_likely(jsi_place *place, jsi_edge *first, jsi_edge *second) {
    JSI_STORE(place->likely_next[0], first);
    JSI_STORE(place->likely_next[1], second);
}

void jsi_forget_likely_edges(void) {
    JSI_EACH_THREAD(thread) set_likely(&thread->start, &no_edge, &no_edge);
    for (size_t i = 0, count = jsi_edge_count(); i < count; i++)
        for (int kind = 0; kind < JSI_IN_CALL; kind++) set_likely(&edges[i].places[kind], &no_edge, &no_edge);
}

/* Takes the time for which measuring was stopped out of the interval that the thread is in. */
static void skip_stopped_time(jsi_thread *thread, uint64_t until) {
    if (!thread->stamp) {
        if (thread->untimed_since >= until) return;
        JSI_ADD(thread->untimed_ticks, jsi_minus_or_zero(jsi_stopped_at_ticks(), thread->untimed_since));
    }
    if (thread->stamp < until) JSI_STORE(thread->stamp, until);
}

/* False while measuring is stopped. */
static bool enter_region(jsi_thread *thread) {
    bool measuring = jsi_is_measuring();
    skip_stopped_time(thread, measuring ? jsi_started_at_ticks() : jsi_stopped_at_ticks());
    if (measuring && !thread->place->site) JSI_RELEASE(thread->place, &thread->start);
    if (!measuring) JSI_STORE(thread->ping, jsi_stopped_at_ticks()); /* so that the call enters and leaves slowly */
    return measuring;
}

/* An error handler may have left the outer call by longjmp or an exception, which only the stack can tell. */
static bool is_nested(const jsi_thread *thread, const jsi_edge *outer, uintptr_t return_address, uintptr_t frame) {
    static uint64_t known_nested[1 << NESTED_BITS];
    if (!jsi_lies_below(frame, outer->frame)) return false;
    uint64_t key = jsi_call_key(outer->function, return_address, outer->frame - frame);
    uint64_t *known = &known_nested[jsi_slot(key, NESTED_BITS)];
    if (JSI_LOAD(*known) == key || !jsi_names_lock_for_program()) return true;
    int saved_errno = errno;
    bool nested = jsi_may_be_under_wrapper(return_address, thread->stack_low, thread->stack_high);
    jsi_names_unlock();
    errno = saved_errno;
    if (nested) JSI_STORE(*known, key);
    return nested;
}

jsi_edge *jsi_find_edge(unsigned function, uintptr_t return_address, uintptr_t frame) {
    jsi_thread *thread = jsi_locals.thread;
    if (function < JSI_MAX_MPI_FUNCTIONS && !JSI_ACQUIRE(jsi_mpi_wrappers)) return NULL;
    if (thread == &no_thread) {
        int saved_errno = errno;
        thread = jsi_edges_are_counted() && !jsi_lies_below(frame, jsi_overflow_frame) ? adopt_thread() : NULL;
        errno = saved_errno;
        if (!thread) return NULL;
    }
    if (thread->place->kind == JSI_IN_CALL) {
        jsi_edge *outer = jsi_edge_of(thread->place);
        if (is_nested(thread, outer, return_address, frame)) return NULL;
        jsi_leave(&(jsi_call){.thread = thread, .edge = outer});
    }
    return_address = jsi_python_caller(return_address);
    if (!enter_region(thread)) return stand_in(thread, 0, function, return_address, frame);
    jsi_edge *edge = known_edge(thread, jsi_call_key(function, return_address, frame));
    if (!edge) edge = known_edge(thread, jsi_call_key(function, return_address, 0));
    if (!edge) edge = new_edge(thread, function, return_address, frame);
    if (!edge || edge == &thread->spill) return edge;
    edge->frame = frame;
    /* The stand-in's places change their site from call to call, so nothing is likely after them. */
    if (jsi_edge_of(thread->place) != &thread->spill)
        set_likely(thread->place, edge, JSI_LOAD(thread->place->likely_next[0]));
    return edge;
}
