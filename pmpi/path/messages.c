#include "pmpi/path/messages.h"

#include "base/clock.h"
#include "base/map.h"
#include "pmpi/comms.h"
#include "sampler/calls/regions.h"
#include "sampler/core/notes.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

enum {
    MAX_SLOTS = 1 << 16, /* 13 MB */
    /* With this many clocks overdue, some never come, and waiting for more would only slow the job. */
    MAX_AWAITED_MISSES = 8,
    /* A call that waits for a clock that may be long in coming is lengthened by at most one part in this many. */
    SOON_FRACTION = 8,
    CLOSING_PAUSE_US = 50,
};
/* A few time slices, for a sender that has lost its core. */
static const uint64_t PATIENCE_NS = 20 * JSI_MS, LAST_PATIENCE_NS = JSI_S, SPINNING_NS = 50 * JSI_US;

typedef struct {
    uint32_t communicator;
    int32_t tag;
    uint32_t is_answer, asks;
    jsi_lengths clock;
} timestamp;

struct jsi_clock_slot {
    jsi_clock_slot *next;
    MPI_Request request; /* of an exchange, or of a timestamp that is leaving */
    MPI_Comm comm;
    jsi_channel channel;
    bool arrived, due, dropped, answers;
    jsi_lengths own, ceiling; /* when it fell due */
    timestamp outgoing;       /* or the answer to send */
    int count;
    jsi_lengths clocks[];
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static MPI_Comm own_comm;
static MPI_Request listening;
static timestamp incoming;
static uint64_t timestamps_sent, timestamps_received;
static bool closing;

/* Queues are rings, known by their last slot. A channel's holds either unclaimed timestamps or claims, never both. */
static jsi_map queues;
static jsi_clock_slot *in_flight;
static uint64_t slot_count, overdue, followed, missed;

void jsi_timestamps_lock(void) {
    if (jsi_threads_call_at_once) pthread_mutex_lock(&lock);
}

void jsi_timestamps_unlock(void) {
    if (jsi_threads_call_at_once) pthread_mutex_unlock(&lock);
}

/* ---- Slots ---- */

/* These two return the ring's new last slot. */
static jsi_clock_slot *append(jsi_clock_slot *last, jsi_clock_slot *slot) {
    slot->next = last ? last->next : slot;
    if (last) last->next = slot;
    return slot;
}

static jsi_clock_slot *without_first(jsi_clock_slot *last) {
    if (last->next == last) return NULL;
    last->next = last->next->next;
    return last;
}

static jsi_clock_slot *allocate_slot(int count) {
    jsi_clock_slot *slot = malloc(sizeof *slot + (size_t)count * sizeof *slot->clocks);
    if (!slot) return NULL;
    *slot = (jsi_clock_slot){.request = MPI_REQUEST_NULL, .comm = MPI_COMM_NULL, .count = count};
    memset(slot->clocks, 0, (size_t)count * sizeof *slot->clocks);
    slot_count++;
    return slot;
}

static jsi_clock_slot *new_slot(void) {
    jsi_clock_slot *slot = slot_count < MAX_SLOTS ? allocate_slot(1) : NULL;
    if (slot) return slot;
    jsi_path_count(followed, ++missed);
    jsi_take_note(0, "--critical-path ran out of room for messages under way, so the path may be wrong");
    return NULL;
}

static void free_slot(jsi_clock_slot *slot) {
    slot_count--;
    free(slot);
}

static void send_timestamp(jsi_channel to, const jsi_lengths *clock, bool asks) {
    jsi_clock_slot *slot = closing ? NULL : new_slot();
    int done = 0;
    if (!slot) return;
    slot->outgoing = (timestamp){to.communicator, to.tag, to.of_answers, asks, *clock};
    if (PMPI_Isend(&slot->outgoing, sizeof(timestamp), MPI_BYTE, to.peer, 0, own_comm, &slot->request) == MPI_SUCCESS)
        timestamps_sent++;
    PMPI_Test(&slot->request, &done, MPI_STATUS_IGNORE);
    if (done) return free_slot(slot);
    slot->due = slot->dropped = true;
    overdue++;
    in_flight = append(in_flight, slot);
}

/* An answer is often late, and often does not matter. */
static bool is_missed_when_late(const jsi_clock_slot *slot) { return !slot->dropped && !slot->channel.of_answers; }

static void settle(jsi_clock_slot *slot) {
    for (int i = 0; i < slot->count && !slot->dropped; i++) {
        for (int kind = 0; slot->channel.of_answers && kind < JSI_MEASURES; kind++)
            slot->clocks[i].ns[kind] = JSI_MIN(slot->clocks[i].ns[kind], slot->ceiling.ns[kind]);
        jsi_path_join(&slot->clocks[i], &slot->own);
    }
    followed += is_missed_when_late(slot);
    jsi_path_count(followed, missed);
    if (slot->answers && slot->outgoing.is_answer) {
        slot->channel.of_answers = true;
        send_timestamp(slot->channel, &slot->outgoing.clock, false);
    }
    free_slot(slot);
}

static void arrive(jsi_clock_slot *slot) {
    slot->arrived = true;
    if (!slot->due) return;
    overdue--;
    missed -= is_missed_when_late(slot);
    settle(slot);
}

/* ---- Timestamps ---- */

static uint64_t key_of(jsi_channel channel) {
    return jsi_hash_pair((uint64_t)channel.peer << 32 | channel.communicator,
                         (uint64_t)(uint32_t)channel.tag << 1 | channel.of_answers);
}

/* The first slot of the other sort on the channel, or else a new one at the end of its queue. */
static jsi_clock_slot *meet(jsi_channel channel, bool is_timestamp) {
    uint64_t key = key_of(channel);
    jsi_clock_slot *last = (jsi_clock_slot *)jsi_map_get(&queues, key), *slot = last ? last->next : NULL;
    if (last && last->arrived != is_timestamp) {
        if (!without_first(last)) jsi_map_remove(&queues, key);
        return slot;
    }
    if (!(slot = new_slot())) return NULL;
    slot->channel = channel;
    if (jsi_map_put(&queues, key, (uintptr_t)slot)) return append(last, slot);
    free_slot(slot);
    return NULL;
}

static bool take_timestamp(void) {
    MPI_Status status;
    int done = 0;
    if (PMPI_Test(&listening, &done, &status) != MPI_SUCCESS || !done || status.MPI_SOURCE < 0) return false;
    timestamp taken = incoming;
    timestamps_received++;
    PMPI_Start(&listening);
    jsi_clock_slot *slot = meet((jsi_channel){status.MPI_SOURCE, taken.communicator, taken.tag, taken.is_answer}, true);
    if (!slot) return true;
    slot->clocks[0] = taken.clock;
    slot->answers |= taken.asks;
    arrive(slot);
    return true;
}

/* One that is not done goes to the back, so that it holds up no other. */
static bool land_first(void) {
    int done = 0;
    if (!in_flight) return false;
    jsi_clock_slot *first = in_flight->next;
    in_flight = without_first(in_flight);
    if (PMPI_Test(&first->request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
        in_flight = append(in_flight, first);
        return false;
    }
    arrive(first);
    return true;
}

static void collect(void) {
    while (land_first() || take_timestamp()) {
    }
}

/* The rank's clock, with all late ones that have come by now. */
static jsi_lengths present_clock(void) {
    if (overdue) collect();
    return jsi_path_length();
}

void jsi_send_timestamp(jsi_channel to, bool asks) {
    if (to.peer < 0) return;
    jsi_lengths clock = present_clock();
    send_timestamp(to, &clock, asks);
}

jsi_clock_slot *jsi_claim_timestamp(jsi_channel from) { return from.peer < 0 ? NULL : meet(from, false); }

void jsi_answer_with(jsi_clock_slot *slot, const jsi_lengths *posted, bool anyway) {
    if (!slot) return;
    slot->outgoing = (timestamp){.is_answer = true, .clock = *posted};
    slot->answers |= anyway;
}

void jsi_peek_at_timestamp(jsi_channel from) {
    if (from.peer < 0) return;
    collect();
    const jsi_clock_slot *last = (const jsi_clock_slot *)jsi_map_get(&queues, key_of(from));
    jsi_lengths own = jsi_path_own();
    if (last && last->arrived && jsi_is_measuring()) jsi_path_join(last->next->clocks, &own);
}

/* ---- Waiting ---- */

/* Lets other threads in, and after a while other processes. False once the time is up. */
static bool keep_waiting(uint64_t *began_ns, uint64_t patience_ns) {
    uint64_t now_ns = jsi_now_ns();
    if (!*began_ns) *began_ns = now_ns;
    if (now_ns - *began_ns >= patience_ns) return false;
    jsi_timestamps_unlock();
    if (now_ns - *began_ns > SPINNING_NS) sched_yield();
    jsi_timestamps_lock();
    return true;
}

static void fall_due(jsi_clock_slot *slot) {
    slot->due = true;
    if (slot->arrived) return settle(slot);
    overdue++;
    missed += is_missed_when_late(slot);
    jsi_path_count(followed, missed);
}

static void redeem_within(jsi_clock_slot *slot, uint64_t patience_ns) {
    for (uint64_t began_ns = 0; !slot->arrived;) {
        bool moved = land_first() || (slot->comm == MPI_COMM_NULL && take_timestamp());
        if (!moved && !keep_waiting(&began_ns, patience_ns)) break;
    }
    slot->own = jsi_path_own();
    slot->dropped = !jsi_is_measuring();
    fall_due(slot);
}

void jsi_await_slot(jsi_clock_slot *slot) {
    if (slot) redeem_within(slot, missed < MAX_AWAITED_MISSES ? PATIENCE_NS : 0);
}

void jsi_await_slot_soon(jsi_clock_slot *slot, uint64_t *spent_ns) {
    if (!slot) return;
    /* A send depends on its receiver only as far as it has waited for it. */
    uint64_t waited_ns = jsi_path_waited_ns();
    slot->ceiling = jsi_path_length();
    for (int i = 0; i < JSI_MEASURES; i++) slot->ceiling.ns[i] += i == JSI_OUTSIDE_OPENMP ? 0 : waited_ns;
    redeem_within(slot, jsi_minus_or_zero(JSI_MIN(waited_ns / SOON_FRACTION, PATIENCE_NS), *spent_ns));
    *spent_ns += jsi_minus_or_zero(jsi_path_waited_ns(), waited_ns);
}

void jsi_drop_slot(jsi_clock_slot *slot) {
    if (!slot) return;
    slot->dropped = true;
    fall_due(slot);
}

/* ---- Collectives ---- */

/* The other members count on this one, so there is no limit here, and without memory the result goes nowhere. */
jsi_clock_slot *jsi_claim_exchange(MPI_Comm comm, int gathered_count, jsi_exchange *exchange) {
    static jsi_lengths nothing, nowhere[JSI_MAX_MEMBERS];
    static MPI_Request forgotten;
    jsi_lengths clock = present_clock();
    jsi_clock_slot *slot = allocate_slot(gathered_count);
    if (!slot) {
        *exchange = (jsi_exchange){&nothing, gathered_count <= JSI_MAX_MEMBERS ? nowhere : NULL, &forgotten};
        return NULL;
    }
    slot->comm = comm;
    slot->outgoing.clock = clock;
    *exchange = (jsi_exchange){&slot->outgoing.clock, slot->clocks, &slot->request};
    in_flight = append(in_flight, slot);
    return slot;
}

static bool is_in_flight_on(MPI_Comm comm) {
    for (const jsi_clock_slot *slot = in_flight; slot; slot = slot->next == in_flight ? NULL : slot->next)
        if (slot->comm == comm) return true;
    return false;
}

void jsi_finish_exchanges(MPI_Comm comm) {
    for (uint64_t began_ns = 0; is_in_flight_on(comm) && (land_first() || keep_waiting(&began_ns, LAST_PATIENCE_NS));) {
    }
}

/* ---- Opening and closing ---- */

bool jsi_timestamps_open(void) {
    int all_ready = 0;
    if (PMPI_Comm_dup(MPI_COMM_WORLD, &own_comm) != MPI_SUCCESS) return false;
    PMPI_Comm_set_errhandler(own_comm, MPI_ERRORS_RETURN);
    int ready =
        PMPI_Recv_init(&incoming, sizeof incoming, MPI_BYTE, MPI_ANY_SOURCE, 0, own_comm, &listening) == MPI_SUCCESS;
    PMPI_Allreduce(&ready, &all_ready, 1, MPI_INT, MPI_MIN, own_comm);
    if (all_ready) PMPI_Start(&listening);
    return all_ready;
}

/* Whether to go on collecting. No rank sends once it has come here, so equal totals mean that all timestamps have
 * arrived. Every rank gets the same answer. */
static bool timestamps_are_under_way(bool patient) {
    enum { UNRECEIVED, SENDING, IMPATIENT, SUMS };
    int64_t own[SUMS] = {(int64_t)(timestamps_sent - timestamps_received), in_flight != 0, !patient}, all[SUMS] = {0};
    MPI_Request counting = MPI_REQUEST_NULL;
    PMPI_Iallreduce(own, all, SUMS, MPI_INT64_T, MPI_SUM, own_comm, &counting);
    for (int done = 0; PMPI_Test(&counting, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done; collect())
        usleep(CLOSING_PAUSE_US);
    return (all[UNRECEIVED] || all[SENDING]) && !all[IMPATIENT];
}

/* Some MPIs complain of messages that were never received, so every timestamp is. Like MPI_Finalize itself, from which
 * it is called, this waits for all ranks. */
void jsi_timestamps_close(void) {
    closing = true;
    uint64_t began_ns = 0;
    for (bool patient = true; timestamps_are_under_way(patient); patient = keep_waiting(&began_ns, LAST_PATIENCE_NS))
        collect();
    PMPI_Cancel(&listening);
    PMPI_Wait(&listening, MPI_STATUS_IGNORE);
    PMPI_Request_free(&listening);
    PMPI_Comm_free(&own_comm);
}
