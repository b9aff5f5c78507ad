/* relay ROUNDS MILLISECONDS WAY...: the ranks work in turn, and hand a token on in each of the named ways, or in all.
 * No two ever work at once, so the critical path holds all the work. Each rank checks what it receives, and prints
 * the time that it worked. With the way `apart` they all work at once, and with `threads` they also chatter. */
#include "common.h"

#include <mpi.h>
#include <pthread.h>

enum { TAG = 7, LARGE = 50000, MANY = 20, CHATTERS = 2 };

static MPI_Comm comm;
static int rank, size, from, to, token;

static void check_status(const MPI_Status *status, int got) {
    int count;
    MPI_Get_count(status, MPI_INT, &count);
    CHECK(got == token && count == 1 && status->MPI_SOURCE == from && status->MPI_TAG == TAG);
}

static void send_token(void) {
    if (rank == from) MPI_Send(&token, 1, MPI_INT, to, TAG, comm);
}

static void by_wildcard(void) {
    MPI_Status status;
    int got[4];
    send_token();
    if (rank != to) return;
    MPI_Recv(got, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
    check_status(&status, got[0]);
}

static void by_polling(void) {
    MPI_Request request;
    MPI_Status status;
    int got;
    if (rank == from) MPI_Isend(&token, 1, MPI_INT, to, TAG, comm, &request);
    if (rank == to) MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, TAG, comm, &request);
    for (int done = rank != from && rank != to; !done;) MPI_Test(&request, &done, &status);
    if (rank == to) check_status(&status, got);
}

static void by_many_requests(void) {
    MPI_Request requests[MANY];
    int got[MANY];
    if (rank != from && rank != to) return;
    for (int i = 0; i < MANY; i++) {
        if (rank == from) MPI_Isend(&token, 1, MPI_INT, to, MANY - 1 - i, comm, &requests[i]);
        if (rank == to) MPI_Irecv(&got[i], 1, MPI_INT, from, i, comm, &requests[i]);
    }
    int which;
    MPI_Waitany(MANY, requests, &which, MPI_STATUS_IGNORE);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; rank == to && i < MANY; i++) CHECK(got[i] == token);
}

static void by_persistent_request(void) {
    MPI_Request request;
    MPI_Status status;
    int got;
    if (rank != from && rank != to) return;
    if (rank == from) MPI_Send_init(&token, 1, MPI_INT, to, TAG, comm, &request);
    if (rank == to) MPI_Recv_init(&got, 1, MPI_INT, from, MPI_ANY_TAG, comm, &request);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&request);
        MPI_Wait(&request, &status);
        if (rank == to) check_status(&status, got);
        MPI_Wait(&request, &status);
    }
    MPI_Request_free(&request);
}

static void by_matched_probe(void) {
    MPI_Message message;
    MPI_Status status;
    int got;
    send_token();
    if (rank != to) return;
    MPI_Mprobe(MPI_ANY_SOURCE, TAG, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&got, 1, MPI_INT, &message, &status);
    check_status(&status, got);
}

static void after_mistakes(void) {
    MPI_Request request;
    MPI_Status status;
    int got, cancelled;
    CHECK(MPI_Send(&token, 1, MPI_INT, size, TAG, comm) != MPI_SUCCESS);
    MPI_Sendrecv(&token, 1, MPI_INT, MPI_PROC_NULL, TAG, &got, 1, MPI_INT, MPI_PROC_NULL, TAG, comm, &status);
    MPI_Irecv(&got, 1, MPI_INT, from, TAG + MANY, comm, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    send_token();
    if (rank != to) return;
    MPI_Probe(from, TAG, comm, MPI_STATUS_IGNORE);
    MPI_Recv(&got, 1, MPI_INT, from, TAG, comm, &status);
    check_status(&status, got);
}

/* In these two the next rank is the sender, and is held up until its message is taken. */
static void by_late_receiver(void) {
    int got;
    if (rank == to) MPI_Ssend(&token, 1, MPI_INT, from, TAG, comm);
    if (rank == from) MPI_Recv(&got, 1, MPI_INT, to, TAG, comm, MPI_STATUS_IGNORE);
}

static void by_rendezvous(void) {
    static int block[LARGE];
    if (rank == to) MPI_Send(block, LARGE, MPI_INT, from, TAG, comm);
    if (rank == from) MPI_Recv(block, LARGE, MPI_INT, to, TAG, comm, MPI_STATUS_IGNORE);
}

static void by_broadcast(void) {
    int got = rank == from ? token : -1;
    MPI_Bcast(&got, 1, MPI_INT, from, comm);
    CHECK(got == token);
}

static void by_reduction(void) {
    int sum;
    MPI_Reduce(&token, &sum, 1, MPI_INT, MPI_SUM, to, comm);
    CHECK(rank != to || sum == token * size);
}

static void by_nonblocking_collective(void) {
    MPI_Request request;
    int sum;
    MPI_Iallreduce(&token, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == token * size);
}

static void by_neighbours(void) {
    MPI_Comm ring;
    int got[2], sum;
    MPI_Cart_create(comm, 1, &size, (int[]){1}, 0, &ring);
    MPI_Neighbor_allgather(&token, 1, MPI_INT, got, 1, MPI_INT, ring);
    MPI_Scan(&token, &sum, 1, MPI_INT, MPI_SUM, ring);
    CHECK(got[0] == token && got[1] == token && sum == token * (rank + 1));
    MPI_Comm_free(&ring);
}

static void by_barrier(void) { MPI_Barrier(comm); }

static const struct {
    const char *name;
    void (*hand_on)(void);
} ways[] = {{"wildcard", by_wildcard},
            {"polling", by_polling},
            {"many", by_many_requests},
            {"persistent", by_persistent_request},
            {"matched", by_matched_probe},
            {"mistakes", after_mistakes},
            {"late_receiver", by_late_receiver},
            {"rendezvous", by_rendezvous},
            {"broadcast", by_broadcast},
            {"reduction", by_reduction},
            {"nonblocking", by_nonblocking_collective},
            {"neighbours", by_neighbours},
            {"barrier", by_barrier}};

static double work(double length_s) {
    double began_s = MPI_Wtime(), end_s = began_s;
    while (end_s < began_s + length_s) end_s = MPI_Wtime();
    return end_s - began_s;
}

static void *chatter(void *tag) {
    for (int i = 0, got; i < 100; i++) {
        MPI_Request requests[2];
        MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, *(int *)tag, MPI_COMM_WORLD, &requests[0]);
        MPI_Issend(&i, 1, MPI_INT, rank, *(int *)tag, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(got == i);
    }
    return NULL;
}

static void chatter_on_threads(void) {
    pthread_t threads[CHATTERS];
    int tags[CHATTERS] = {1, 2};
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < CHATTERS; i++) pthread_create(&threads[i], NULL, chatter, &tags[i]);
    for (int i = 0; i < CHATTERS; i++) pthread_join(threads[i], NULL);
}

static int is_named(const char *name, int count, char **words) {
    for (int i = 3; i < count; i++)
        if (strcmp(words[i], name) == 0) return 1;
    return 0;
}

int main(int argc, char **argv) {
    int level, threaded = is_named("threads", argc, argv), apart = is_named("apart", argc, argv);
    MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    if (threaded) chatter_on_threads();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    double worked_s = 0;
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
        if (!is_named(ways[way].name, argc, argv) && !is_named("all", argc, argv)) continue;
        for (long left = strtol(argv[1], NULL, 10); left > 0; left--, token++) {
            from = token % size;
            to = (from + 1) % size;
            if (rank == from || apart) worked_s += work(strtod(argv[2], NULL) / 1000);
            ways[way].hand_on();
        }
    }
    printf("{\"worked_s\": %f}\n", worked_s);
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return 0;
}
