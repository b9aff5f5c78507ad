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
    MAX_TICKETS = 1 << 16, /* 13 MB */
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
} letter;

struct jsi_ticket {
    jsi_ticket *next;
    MPI_Request request; /* of an exchange, or of a letter that is leaving */
    MPI_Comm comm;
    jsi_channel channel;
    bool arrived, due, dropped, answers;
    jsi_lengths own, ceiling; /* when it fell due */
    letter outgoing;          /* or the answer to send */
    int count;
    jsi_lengths clocks[];
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static MPI_Comm own_comm;
static MPI_Request listening;
static letter incoming;
static uint64_t letters_sent, letters_received;
static bool closing;

/* Queues are rings, known by their last ticket. A channel's holds either unclaimed letters or claims, never both. */
static jsi_map queues;
static jsi_ticket *in_flight;
static uint64_t ticket_count, overdue, followed, missed;

void jsi_post_lock(void) {
    if (jsi_threads_call_at_once) pthread_mutex_lock(&lock);
}

void jsi_post_unlock(void) {
    if (jsi_threads_call_at_once) pthread_mutex_unlock(&lock);
}

/* ---- Tickets ---- */

/* These two return the ring's new last ticket. */
static jsi_ticket *append(jsi_ticket *last, jsi_ticket *ticket) {
    ticket->next = last ? last->next : ticket;
    if (last) last->next = ticket;
    return ticket;
}

static jsi_ticket *without_first(jsi_ticket *last) {
    if (last->next == last) return NULL;
    last->next = last->next->next;
    return last;
}

static jsi_ticket *allocate_ticket(int count) {
    jsi_ticket *ticket = malloc(sizeof *ticket + (size_t)count * sizeof *ticket->clocks);
    if (!ticket) return NULL;
    *ticket = (jsi_ticket){.request = MPI_REQUEST_NULL, .comm = MPI_COMM_NULL, .count = count};
    memset(ticket->clocks, 0, (size_t)count * sizeof *ticket->clocks);
    ticket_count++;
    return ticket;
}

static jsi_ticket *new_ticket(void) {
    jsi_ticket *ticket = ticket_count < MAX_TICKETS ? allocate_ticket(1) : NULL;
    if (ticket) return ticket;
    jsi_path_count(followed, ++missed);
    jsi_take_note(0, "--critical-path ran out of room for messages under way, so the path may be wrong");
    return NULL;
}

static void free_ticket(jsi_ticket *ticket) {
    ticket_count--;
    free(ticket);
}

static void send_letter(jsi_channel to, const jsi_lengths *clock, bool asks) {
    jsi_ticket *ticket = closing ? NULL : new_ticket();
    int done = 0;
    if (!ticket) return;
    ticket->outgoing = (letter){to.communicator, to.tag, to.of_answers, asks, *clock};
    if (PMPI_Isend(&ticket->outgoing, sizeof(letter), MPI_BYTE, to.peer, 0, own_comm, &ticket->request) == MPI_SUCCESS)
        letters_sent++;
    PMPI_Test(&ticket->request, &done, MPI_STATUS_IGNORE);
    if (done) return free_ticket(ticket);
    ticket->due = ticket->dropped = true;
    overdue++;
    in_flight = append(in_flight, ticket);
}

/* An answer is often late, and often does not matter. */
static bool is_missed_when_late(const jsi_ticket *ticket) { return !ticket->dropped && !ticket->channel.of_answers; }

static void settle(jsi_ticket *ticket) {
    for (int i = 0; i < ticket->count && !ticket->dropped; i++) {
        for (int kind = 0; ticket->channel.of_answers && kind < JSI_MEASURES; kind++)
            ticket->clocks[i].ns[kind] = JSI_MIN(ticket->clocks[i].ns[kind], ticket->ceiling.ns[kind]);
        jsi_path_join(&ticket->clocks[i], &ticket->own);
    }
    followed += is_missed_when_late(ticket);
    jsi_path_count(followed, missed);
    if (ticket->answers && ticket->outgoing.is_answer) {
        ticket->channel.of_answers = true;
        send_letter(ticket->channel, &ticket->outgoing.clock, false);
    }
    free_ticket(ticket);
}

static void arrive(jsi_ticket *ticket) {
    ticket->arrived = true;
    if (!ticket->due) return;
    overdue--;
    missed -= is_missed_when_late(ticket);
    settle(ticket);
}

/* ---- Letters ---- */

static uint64_t key_of(jsi_channel channel) {
    return jsi_hash_pair((uint64_t)channel.peer << 32 | channel.communicator,
                         (uint64_t)(uint32_t)channel.tag << 1 | channel.of_answers);
}

/* The first ticket of the other sort on the channel, or else a new one at the end of its queue. */
static jsi_ticket *meet(jsi_channel channel, bool is_letter) {
    uint64_t key = key_of(channel);
    jsi_ticket *last = (jsi_ticket *)jsi_map_get(&queues, key), *ticket = last ? last->next : NULL;
    if (last && last->arrived != is_letter) {
        if (!without_first(last)) jsi_map_remove(&queues, key);
        return ticket;
    }
    if (!(ticket = new_ticket())) return NULL;
    ticket->channel = channel;
    if (jsi_map_put(&queues, key, (uintptr_t)ticket)) return append(last, ticket);
    free_ticket(ticket);
    return NULL;
}

static bool take_letter(void) {
    MPI_Status status;
    int done = 0;
    if (PMPI_Test(&listening, &done, &status) != MPI_SUCCESS || !done || status.MPI_SOURCE < 0) return false;
    letter taken = incoming;
    letters_received++;
    PMPI_Start(&listening);
    jsi_ticket *ticket = meet((jsi_channel){status.MPI_SOURCE, taken.communicator, taken.tag, taken.is_answer}, true);
    if (!ticket) return true;
    ticket->clocks[0] = taken.clock;
    ticket->answers |= taken.asks;
    arrive(ticket);
    return true;
}

/* One that is not done goes to the back, so that it holds up no other. */
static bool land_first(void) {
    int done = 0;
    if (!in_flight) return false;
    jsi_ticket *first = in_flight->next;
    in_flight = without_first(in_flight);
    if (PMPI_Test(&first->request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
        in_flight = append(in_flight, first);
        return false;
    }
    arrive(first);
    return true;
}

static void collect(void) {
    while (land_first() || take_letter()) {
    }
}

/* The rank's clock, with all late ones that have come by now. */
static jsi_lengths present_clock(void) {
    if (overdue) collect();
    return jsi_path_length();
}

void jsi_post_letter(jsi_channel to, bool asks) {
    if (to.peer < 0) return;
    jsi_lengths clock = present_clock();
    send_letter(to, &clock, asks);
}

jsi_ticket *jsi_claim_letter(jsi_channel from) { return from.peer < 0 ? NULL : meet(from, false); }

void jsi_answer_with(jsi_ticket *ticket, const jsi_lengths *posted, bool anyway) {
    if (!ticket) return;
    ticket->outgoing = (letter){.is_answer = true, .clock = *posted};
    ticket->answers |= anyway;
}

void jsi_peek_at_letter(jsi_channel from) {
    if (from.peer < 0) return;
    collect();
    const jsi_ticket *last = (const jsi_ticket *)jsi_map_get(&queues, key_of(from));
    jsi_lengths own = jsi_path_own();
    if (last && last->arrived && jsi_is_measuring()) jsi_path_join(last->next->clocks, &own);
}

/* ---- Waiting ---- */

/* Lets other threads in, and after a while other processes. False once the time is up. */
static bool keep_waiting(uint64_t *began_ns, uint64_t patience_ns) {
    uint64_t now_ns = jsi_now_ns();
    if (!*began_ns) *began_ns = now_ns;
    if (now_ns - *began_ns >= patience_ns) return false;
    jsi_post_unlock();
    if (now_ns - *began_ns > SPINNING_NS) sched_yield();
    jsi_post_lock();
    return true;
}

static void fall_due(jsi_ticket *ticket) {
    ticket->due = true;
    if (ticket->arrived) return settle(ticket);
    overdue++;
    missed += is_missed_when_late(ticket);
    jsi_path_count(followed, missed);
}

static void redeem_within(jsi_ticket *ticket, uint64_t patience_ns) {
    for (uint64_t began_ns = 0; !ticket->arrived;) {
        bool moved = land_first() || (ticket->comm == MPI_COMM_NULL && take_letter());
        if (!moved && !keep_waiting(&began_ns, patience_ns)) break;
    }
    ticket->own = jsi_path_own();
    ticket->dropped = !jsi_is_measuring();
    fall_due(ticket);
}

void jsi_redeem(jsi_ticket *ticket) {
    if (ticket) redeem_within(ticket, missed < MAX_AWAITED_MISSES ? PATIENCE_NS : 0);
}

void jsi_redeem_soon(jsi_ticket *ticket, uint64_t *spent_ns) {
    if (!ticket) return;
    /* A send depends on its receiver only as far as it has waited for it. */
    uint64_t waited_ns = jsi_path_waited_ns();
    ticket->ceiling = jsi_path_length();
    for (int i = 0; i < JSI_MEASURES; i++) ticket->ceiling.ns[i] += i == JSI_OUTSIDE_OPENMP ? 0 : waited_ns;
    redeem_within(ticket, jsi_minus_or_zero(JSI_MIN(waited_ns / SOON_FRACTION, PATIENCE_NS), *spent_ns));
    *spent_ns += jsi_minus_or_zero(jsi_path_waited_ns(), waited_ns);
}

void jsi_drop_ticket(jsi_ticket *ticket) {
    if (!ticket) return;
    ticket->dropped = true;
    fall_due(ticket);
}

/* ---- Collectives ---- */

/* The other members count on this one, so there is no limit here, and without memory the result goes nowhere. */
jsi_ticket *jsi_claim_exchange(MPI_Comm comm, int gathered_count, jsi_exchange *exchange) {
    static jsi_lengths nothing, nowhere[JSI_MAX_MEMBERS];
    static MPI_Request forgotten;
    jsi_lengths clock = present_clock();
    jsi_ticket *ticket = allocate_ticket(gathered_count);
    if (!ticket) {
        *exchange = (jsi_exchange){&nothing, gathered_count <= JSI_MAX_MEMBERS ? nowhere : NULL, &forgotten};
        return NULL;
    }
    ticket->comm = comm;
    ticket->outgoing.clock = clock;
    *exchange = (jsi_exchange){&ticket->outgoing.clock, ticket->clocks, &ticket->request};
    in_flight = append(in_flight, ticket);
    return ticket;
}

static bool is_in_flight_on(MPI_Comm comm) {
    for (const jsi_ticket *ticket = in_flight; ticket; ticket = ticket->next == in_flight ? NULL : ticket->next)
        if (ticket->comm == comm) return true;
    return false;
}

void jsi_finish_exchanges(MPI_Comm comm) {
    for (uint64_t began_ns = 0; is_in_flight_on(comm) && (land_first() || keep_waiting(&began_ns, LAST_PATIENCE_NS));) {
    }
}

/* ---- Opening and closing ---- */

bool jsi_post_open(void) {
    int all_ready = 0;
    if (PMPI_Comm_dup(MPI_COMM_WORLD, &own_comm) != MPI_SUCCESS) return false;
    PMPI_Comm_set_errhandler(own_comm, MPI_ERRORS_RETURN);
    int ready =
        PMPI_Recv_init(&incoming, sizeof incoming, MPI_BYTE, MPI_ANY_SOURCE, 0, own_comm, &listening) == MPI_SUCCESS;
    PMPI_Allreduce(&ready, &all_ready, 1, MPI_INT, MPI_MIN, own_comm);
    if (all_ready) PMPI_Start(&listening);
    return all_ready;
}

/* Whether to go on collecting. No rank sends once it has come here, so equal totals mean that all letters have arrived.
 * Every rank gets the same answer. */
static bool letters_are_under_way(bool patient) {
    enum { UNRECEIVED, SENDING, IMPATIENT, SUMS };
    int64_t own[SUMS] = {(int64_t)(letters_sent - letters_received), in_flight != 0, !patient}, all[SUMS] = {0};
    MPI_Request counting = MPI_REQUEST_NULL;
    PMPI_Iallreduce(own, all, SUMS, MPI_INT64_T, MPI_SUM, own_comm, &counting);
    for (int done = 0; PMPI_Test(&counting, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done; collect())
        usleep(CLOSING_PAUSE_US);
    return (all[UNRECEIVED] || all[SENDING]) && !all[IMPATIENT];
}

/* Some MPIs complain of messages that were never received, so every letter is. Like MPI_Finalize itself, from which it
 * is called, this waits for all ranks. */
void jsi_post_close(void) {
    closing = true;
    uint64_t began_ns = 0;
    for (bool patient = true; letters_are_under_way(patient); patient = keep_waiting(&began_ns, LAST_PATIENCE_NS))
        collect();
    PMPI_Cancel(&listening);
    PMPI_Wait(&listening, MPI_STATUS_IGNORE);
    PMPI_Request_free(&listening);
    PMPI_Comm_free(&own_comm);
}
