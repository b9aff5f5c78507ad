/* traffic SCENE: uses one corner of MPI on three ranks. What it amounts to is worked out in test_calls.py. */
#include "common.h"

#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>

enum { RANKS = 3 };
#define WORLD MPI_COMM_WORLD

static int rank, next, previous, out[1000], in[1000];
static char *self;

static void wildcards(void) {
    MPI_Request request;
    MPI_Irecv(in, 1000, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    MPI_Send(out, 5 + rank, MPI_INT, next, 70 + rank, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Sendrecv(out, 2, MPI_INT, previous, 9, in, 1000, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, MPI_STATUS_IGNORE);
}

static void no_messages(void) {
    MPI_Request requests[2];
    MPI_Send(out, 4, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(in, 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Irecv(in, 4, MPI_INT, next, 0, WORLD, &requests[1]);
    MPI_Cancel(&requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* In the reversed world, rank 0 sends to rank 1: world rank 2 to world rank 1. Across the bridge, 0 sends to 2. */
static void communicators(void) {
    MPI_Comm reversed, side, bridge;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    if (rank == 2) MPI_Send(out, 1, MPI_INT, 1, 0, reversed);
    if (rank == 1) MPI_Recv(in, 1, MPI_INT, 0, 0, reversed, MPI_STATUS_IGNORE);
    MPI_Comm_free(&reversed);
    MPI_Comm_split(WORLD, rank > 0, rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 0, 0, &bridge);
    if (rank == 0) MPI_Send(out, 2, MPI_INT, 1, 0, bridge);
    if (rank == 2) MPI_Recv(in, 2, MPI_INT, 0, 0, bridge, MPI_STATUS_IGNORE);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&side);
}

/* Round n sends n integers from rank 0 to rank 1 + n % 2, as one item of a type and through a communicator that both
 * get the handles of the round before. */
static void reused_handles(void) {
    for (int round = 1; round <= 10; round++) {
        MPI_Datatype type;
        MPI_Comm pair;
        MPI_Type_contiguous(round, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Comm_split(WORLD, rank == 0 || rank == 1 + round % 2 ? 0 : MPI_UNDEFINED, rank, &pair);
        if (pair != MPI_COMM_NULL) {
            if (rank == 0)
                MPI_Send(out, 1, type, 1, 0, pair);
            else
                MPI_Recv(in, 1, type, 0, 0, pair, MPI_STATUS_IGNORE);
            MPI_Comm_free(&pair);
        }
        MPI_Type_free(&type);
    }
}

/* Both MPIs give small sends that are already complete one shared request. */
static void shared_requests(void) {
    MPI_Request requests[RANKS];
    for (int peer = 0; peer < RANKS; peer++) MPI_Isend(out, 1 + peer, MPI_INT, peer, 0, WORLD, &requests[peer]);
    for (int peer = 0; peer < RANKS; peer++) MPI_Recv(in, RANKS, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(RANKS, requests, MPI_STATUSES_IGNORE);
}

static void persistent_and_matched(void) {
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Send_init(out, 25, MPI_INT, next, 1, WORLD, &requests[0]);
    MPI_Recv_init(in, 50, MPI_INT, previous, 1, WORLD, &requests[1]);
    for (int round = 0; round < 4; round++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Start(&requests[0]);
    MPI_Mprobe(MPI_ANY_SOURCE, 1, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 50, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* the second is inactive */
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void collectives(void) {
    const int counts[RANKS] = {1, 2, 3}, offsets[RANKS] = {0, 10, 20}, own[RANKS] = {rank + 1, rank + 1, rank + 1};
    const bool root = rank == 1;
    MPI_Request request;
    MPI_Bcast(out, 10, MPI_INT, 1, WORLD);
    MPI_Reduce(root ? MPI_IN_PLACE : out, root ? in : NULL, 10, MPI_INT, MPI_SUM, 1, WORLD);
    MPI_Gatherv(root ? MPI_IN_PLACE : out, root ? -1 : rank + 1, root ? MPI_DATATYPE_NULL : MPI_INT, root ? in : NULL,
                root ? counts : NULL, root ? offsets : NULL, root ? MPI_INT : MPI_DATATYPE_NULL, 1, WORLD);
    MPI_Scatterv(root ? out : NULL, root ? counts : NULL, root ? offsets : NULL, root ? MPI_INT : MPI_DATATYPE_NULL, in,
                 rank + 1, MPI_INT, 1, WORLD);
    MPI_Scatter(root ? out : NULL, 2, root ? MPI_INT : MPI_DATATYPE_NULL, in, 2, MPI_INT, 1, WORLD);
    MPI_Allgather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, in, 5, MPI_INT, WORLD);
    MPI_Alltoall(out, 4, MPI_INT, in, 4, MPI_INT, WORLD);
    MPI_Alltoallv(out, counts, offsets, MPI_INT, in, own, offsets, MPI_INT, WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    MPI_Iallreduce(out, in, 7, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm ring;
    MPI_Cart_create(WORLD, 1, (int[]){RANKS}, (int[]){1}, 0, &ring);
    MPI_Neighbor_alltoall(out, 3, MPI_INT, in, 3, MPI_INT, ring);
    MPI_Comm_free(&ring);
}

static void windows_and_files(void) {
    MPI_Win window;
    MPI_File file;
    int *memory;
    MPI_Win_allocate(400, 4, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 6, MPI_INT, next, 0, 6, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, (MPI_Offset)rank * 400, out, 100, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* A type of 4 GiB, which nothing is moved through. */
static void huge_type(void) {
    MPI_Datatype mebibyte, huge;
    MPI_Type_contiguous(1 << 20, MPI_BYTE, &mebibyte);
    MPI_Type_contiguous(1 << 12, mebibyte, &huge);
    MPI_Type_commit(&huge);
    MPI_Send(out, 1, huge, MPI_PROC_NULL, 0, WORLD);
}

static int class_of(int code) {
    int class = MPI_SUCCESS;
    MPI_Error_class(code, &class);
    return class;
}

static jmp_buf escape;

static void jump_out(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    longjmp(escape, 1);
}

KEPT void deeper_barrier(void) {
    volatile char frame[256] = {0};
    MPI_Barrier(WORLD);
    frame[0] = frame[1];
}

static void wrong_arguments(void) {
    MPI_Errhandler handler;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(class_of(MPI_Send(out, 1, MPI_INT, RANKS, 0, WORLD)) == MPI_ERR_RANK);
    CHECK(class_of(MPI_Send(out, -1, MPI_INT, 0, 0, WORLD)) == MPI_ERR_COUNT);
    CHECK(class_of(MPI_Send(out, 1, MPI_DATATYPE_NULL, 0, 0, WORLD)) == MPI_ERR_TYPE);
    CHECK(class_of(MPI_Send(out, 1, MPI_INT, 0, 0, MPI_COMM_NULL)) == MPI_ERR_COMM);
    CHECK(class_of(MPI_Bcast(out, 1, MPI_INT, RANKS, WORLD)) == MPI_ERR_ROOT);
    CHECK(MPI_Waitall(1, NULL, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
    CHECK(MPI_Iprobe(RANKS, 0, WORLD, in, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!setjmp(escape)) MPI_Ssend(out, 1, MPI_INT, RANKS, 0, WORLD);
    deeper_barrier();
}

static void *exchange_often(void *tag) {
    int got = 0;
    for (int round = 0; round < 100; round++) {
        MPI_Request requests[2];
        MPI_Irecv(&got, 1, MPI_INT, round % 2 ? rank : MPI_ANY_SOURCE, *(int *)tag, WORLD, &requests[0]);
        MPI_Isend(out, 1, MPI_INT, rank, *(int *)tag, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

/* Five generations of four threads. */
static void threads(void) {
    static int tags[] = {0, 1, 2, 3};
    pthread_t started[4];
    for (int generation = 0; generation < 5; generation++) {
        for (int i = 0; i < 4; i++) pthread_create(&started[i], NULL, exchange_often, &tags[i]);
        for (int i = 0; i < 4; i++) pthread_join(started[i], NULL);
    }
}

static void *wait_for_many(void *unused) {
    enum { MANY = 3000 };
    static MPI_Request requests[MANY];
    for (int i = 0; i < MANY; i++) MPI_Irecv(NULL, 0, MPI_INT, rank, 0, WORLD, &requests[i]);
    for (int i = 0; i < MANY; i++) MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    return unused;
}

static void large_wait_among_threads(void) {
    pthread_t second;
    pthread_create(&second, NULL, wait_for_many, NULL);
    pthread_join(second, NULL);
}

enum { CROWD = 200 };
static pthread_barrier_t crowd;

/* Each waits for its neighbour, so that many are inside a call at once. */
static void *pass_along(void *argument) {
    int tag = (int)(size_t)argument, got = 0, found = 0;
    MPI_Request request;
    MPI_Message message;
    MPI_Send(out, 2, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Improbe(0, CROWD, WORLD, &found, &message, &(MPI_Status){.MPI_TAG = CROWD}); /* finds nothing */
    pthread_barrier_wait(&crowd);
    MPI_Isend(&tag, 1, MPI_INT, 0, (tag + 1) % CROWD, WORLD, &request);
    if (tag % 2) MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
    for (; tag % 2 == 0 && !found; usleep(1000)) MPI_Improbe(0, tag, WORLD, &found, &message, MPI_STATUS_IGNORE);
    if (found) MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(got == (tag + CROWD - 1) % CROWD);
    pthread_barrier_wait(&crowd);
    return NULL;
}

static void many_threads(void) {
    pthread_t started[CROWD];
    pthread_barrier_init(&crowd, NULL, CROWD);
    for (size_t i = 0; i < CROWD; i++) CHECK(pthread_create(&started[i], NULL, pass_along, (void *)i) == 0);
    for (size_t i = 0; i < CROWD; i++) pthread_join(started[i], NULL);
    MPI_Sendrecv(out, 1, MPI_INT, 0, CROWD, in, 1, MPI_INT, 0, CROWD, WORLD, MPI_STATUS_IGNORE);
}

static MPI_Datatype doomed_type;
static MPI_Comm doomed_comm;

static void *free_then_receive(void *unused) {
    MPI_Message message;
    MPI_Mprobe(0, 0, doomed_comm, &message, MPI_STATUS_IGNORE);
    MPI_Type_free(&doomed_type);
    MPI_Comm_free(&doomed_comm);
    MPI_Mrecv(in, 1000, MPI_INT, &message, MPI_STATUS_IGNORE);
    return unused;
}

/* Round n sends n integers, as one item of a type that is freed during the call, as is the communicator. */
static void threads_that_free(void) {
    for (int round = 1; round <= 10; round++) {
        pthread_t other;
        MPI_Type_contiguous(round, MPI_INT, &doomed_type);
        MPI_Type_commit(&doomed_type);
        MPI_Comm_dup(MPI_COMM_SELF, &doomed_comm);
        pthread_create(&other, NULL, free_then_receive, NULL);
        MPI_Ssend(out, 1, doomed_type, 0, 0, doomed_comm);
        pthread_join(other, NULL);
    }
}

/* 2^depth different call paths. */
KEPT void branch(int depth) {
    if (!depth) {
        MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
        return;
    }
    branch(depth - 1);
    volatile char *deeper = __builtin_alloca((size_t)16 << depth % 14);
    deeper[0] = 0;
    branch(depth - 1);
    NO_TAIL_CALL();
}

#define TEN(statement)                                                                                                 \
    statement statement statement statement statement statement statement statement statement statement

/* 8,192 calls at as many depths, then 5,000 at as many sites. */
static void many_sites(void) {
    branch(13);
    TEN(TEN(TEN(MPI_Barrier(MPI_COMM_SELF); MPI_Barrier(MPI_COMM_SELF); MPI_Barrier(MPI_COMM_SELF);
                MPI_Barrier(MPI_COMM_SELF); MPI_Barrier(MPI_COMM_SELF);)))
}

/* More at once than the table holds, each used once. */
static void many_communicators(void) {
    static MPI_Comm copies[1500];
    for (int i = 0; i < 1500; i++) MPI_Comm_dup(MPI_COMM_SELF, &copies[i]);
    for (int i = 0; i < 1500; i++)
        MPI_Sendrecv(out, 1, MPI_INT, 0, 0, in, 1, MPI_INT, 0, 0, copies[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < 1500; i++) MPI_Comm_free(&copies[i]);
}

KEPT void shared_call(void) {
    MPI_Barrier(MPI_COMM_SELF);
    NO_TAIL_CALL();
}

KEPT void first_caller(void) {
    shared_call();
    NO_TAIL_CALL();
}

KEPT void second_caller(void) {
    shared_call();
    __asm__ volatile("nop");
}

static void two_callers(void) {
    for (int round = 0; round < 3000; round++) (round < 500 ? first_caller : second_caller)();
}

/* Millions of calls, too quick to time, with one that lasts a second among them. */
static void long_call_among_quick_ones(void) {
    for (int round = 0; round < 3000000; round++) {
        if (rank == 0) MPI_Recv(in, 1, MPI_INT, round == 2900000 ? 1 : MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 0 && round == 2899990) MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
    }
    if (rank != 1) return;
    MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    nanosleep(&(struct timespec){1, 0}, NULL);
    MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
}

static void polling(void) {
    if (rank == 1) nanosleep(&(struct timespec){1, 0}, NULL);
    MPI_Request request;
    long polls = 0;
    MPI_Ibarrier(WORLD, &request);
    for (int done = 0; !done; polls++) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    dprintf(1, "{\"rank\": %d, \"polls\": %ld}\n", rank, polls);
}

static void spawn(void) {
    MPI_Comm children;
    MPI_Comm_spawn(self, (char *[]){"spawned", NULL}, 2, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
    if (rank == 0) MPI_Send(out, 1, MPI_INT, 0, 0, children);
    MPI_Comm_disconnect(&children);
}

static void spawned(void) {
    MPI_Comm parents;
    MPI_Comm_get_parent(&parents);
    if (rank == 0) MPI_Recv(in, 1, MPI_INT, 0, 0, parents, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&parents);
}

int main(int count, char **arguments) {
    static const scene scenes[] = {SCENE(wildcards),
                                   SCENE(no_messages),
                                   SCENE(communicators),
                                   SCENE(reused_handles),
                                   SCENE(shared_requests),
                                   SCENE(persistent_and_matched),
                                   SCENE(collectives),
                                   SCENE(windows_and_files),
                                   SCENE(huge_type),
                                   SCENE(wrong_arguments),
                                   SCENE(threads),
                                   SCENE(large_wait_among_threads),
                                   SCENE(threads_that_free),
                                   SCENE(many_threads),
                                   SCENE(many_sites),
                                   SCENE(many_communicators),
                                   SCENE(two_callers),
                                   SCENE(long_call_among_quick_ones),
                                   SCENE(polling),
                                   SCENE(spawn),
                                   SCENE(spawned)};
    int level = count > 1 && strstr(arguments[1], "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, given;
    self = arguments[0];
    MPI_Init_thread(&count, &arguments, level, &given);
    CHECK(given >= level);
    MPI_Comm_rank(WORLD, &rank);
    next = (rank + 1) % RANKS;
    previous = (rank + RANKS - 1) % RANKS;
    play(scenes, sizeof scenes, count, arguments);
    MPI_Finalize();
    return 0;
}
