/* Carries clocks between ranks. Each message of the program has a timestamp with its sender's clock, which goes ahead
 * of it on a communicator of our own, so the program's buffers, counts and statuses are never touched. Nothing here
 * waits without a limit: a clock that is late is joined when it comes. */
#pragma once

#include "sampler/calls/path_clock.h"

#include "abi/mpi.h"

#pragma GCC visibility push(hidden)

/* The messages that MPI keeps in order, or the answers to them. The nth timestamp belongs to the nth message. */
typedef struct {
    int32_t peer; /* in the world; negative where there is none, or it cannot be reached */
    uint32_t communicator;
    int32_t tag;
    uint32_t of_answers;
} jsi_channel;

/* The claim to one clock. */
typedef struct jsi_clock_slot jsi_clock_slot;

/* Both are collective over the world. */
bool jsi_timestamps_open(void);
void jsi_timestamps_close(void);

/* All that follows needs the lock, which costs nothing unless threads call at once. */
void jsi_timestamps_lock(void);
void jsi_timestamps_unlock(void);

/* With `asks`, the receiver is to answer with its clock. */
void jsi_send_timestamp(jsi_channel to, bool asks);

/* For the next timestamp on a channel. Null, which all these functions accept, where there will be none. */
jsi_clock_slot *jsi_claim_timestamp(jsi_channel from);
/* Has `posted` sent back if the timestamp asks for an answer, or else if `anyway`. */
void jsi_answer_with(jsi_clock_slot *slot, const jsi_lengths *posted, bool anyway);
/* Joins the next timestamp's clock, if it is here, and leaves the timestamp. */
void jsi_peek_at_timestamp(jsi_channel from);

/* For clocks that a collective of ours brings. The caller starts that with these three. */
typedef struct {
    const jsi_lengths *given;
    jsi_lengths *gathered;
    MPI_Request *request;
} jsi_exchange;

jsi_clock_slot *jsi_claim_exchange(MPI_Comm comm, int gathered_count, jsi_exchange *exchange);
/* Gives the exchanges on a communicator time to finish. */
void jsi_finish_exchanges(MPI_Comm comm);

/* Each of these uses a slot up. The first is for a clock that is sure to be under way. The second is for one that
 * may take until its sender next calls MPI, and waits only for a small part of what the call has waited itself,
 * less what it has `spent_ns` on other slots. */
void jsi_await_slot(jsi_clock_slot *slot);
void jsi_await_slot_soon(jsi_clock_slot *slot, uint64_t *spent_ns);
void jsi_drop_slot(jsi_clock_slot *slot);

#pragma GCC visibility pop
