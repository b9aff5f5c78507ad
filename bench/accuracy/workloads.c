/* Four small MPI programs of different habits, each running for a given time.
 *
 *     workloads stencil|solver|particles|farm SECONDS
 */
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEEP __attribute__((noinline))

static int rank, size;
static double end_s;
static volatile double sink;

static bool all_go_on(void) {
    int over = MPI_Wtime() > end_s;
    MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return !over;
}

/* ---- A regular, memory-bound sweep with blocking exchanges ---- */

enum { SIDE = 768 };
static double grids[2][SIDE][SIDE];

KEEP static void sweep(double (*from)[SIDE], double (*to)[SIDE]) {
    for (int y = 1; y < SIDE - 1; y++)
        for (int x = 1; x < SIDE - 1; x++)
            to[y][x] = 0.01 + 0.24 * (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]);
}

static void stencil(void) {
    for (int step = 0; step % 8 || all_go_on(); step++) {
        double(*grid)[SIDE] = grids[step % 2];
        MPI_Request request;
        MPI_Irecv(grid[0], SIDE, MPI_DOUBLE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &request);
        MPI_Send(grid[SIDE - 2], SIDE, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        sweep(grid, grids[1 - step % 2]);
    }
}

/* ---- Short sparse products, with a polling loop for the exchange ---- */

enum { ROWS = 20000, PER_ROW = 12, HALO = 256 };
static int columns[ROWS][PER_ROW];
static double vector[ROWS + HALO], product[ROWS];

KEEP static double multiply(void) {
    double norm = 0;
    for (int row = 0; row < ROWS; row++) {
        product[row] = 1;
        for (int i = 0; i < PER_ROW; i++) product[row] += vector[columns[row][i]];
        norm += product[row] * product[row];
    }
    return norm;
}

KEEP static void normalise(double norm) {
    for (int row = 0; row < ROWS; row++) vector[row] = product[row] / sqrt(norm);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that MPI_Testall completes requests */
static void exchange_by_polling(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(vector + ROWS, HALO, MPI_DOUBLE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(vector, HALO, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
    sink = multiply();
    for (int done = 0; !done;) MPI_Testall(2, requests, &done, statuses);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void solver(void) {
    for (int row = 0; row < ROWS; row++)
        for (int i = 0; i < PER_ROW; i++) columns[row][i] = (int)(drand48() * ROWS);
    for (int step = 0; step % 50 || all_go_on(); step++) {
        normalise(multiply());
        exchange_by_polling();
    }
}

/* ---- Steps of random size, a heavier phase on all ranks, and checkpoints ---- */

enum { PARTICLES = 600, CHECKPOINT_STEPS = 250 };
static double positions[4 * PARTICLES];

KEEP static double forces(int count) {
    double energy = 0;
    for (int i = 0; i < count; i++)
        for (int k = 0; k < PARTICLES; k++) energy += 1 / sqrt(0.1 + fabs(positions[i] - positions[k]));
    return energy;
}

KEEP static void write_checkpoint(void) {
    FILE *file = tmpfile();
    for (int i = 0; file && i < 400; i++) fwrite(positions, sizeof positions, 1, file);
    if (file) fclose(file);
    nanosleep(&(struct timespec){0, 60000000}, NULL);
}

static void particles(double seconds) {
    for (int i = 0; i < 4 * PARTICLES; i++) positions[i] = drand48();
    for (int step = 1; all_go_on(); step++) {
        double left = (end_s - MPI_Wtime()) / seconds, load = left > 0.3 && left < 0.6 ? 2.4 : 1.6;
        double energy = forces((int)(PARTICLES * load * (0.7 + 0.6 * drand48())));
        MPI_Reduce(&energy, (double *)&sink, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
        if (step % CHECKPOINT_STEPS == 0) write_checkpoint();
    }
}

/* ---- A manager that hands out tasks of random length. Workers mostly sleep, so that they fit on few cores. ---- */

KEEP static void do_task(double length) {
    struct timespec left = {0, (long)(length * 4e6)};
    while (nanosleep(&left, &left) != 0) continue;
    sink = forces((int)(length * 100));
}

static void manage(void) {
    for (int working = size - 1; working > 0;) {
        MPI_Status status;
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        double length = MPI_Wtime() < end_s ? 0.3 + 1.4 * drand48() : 0;
        MPI_Send(&length, 1, MPI_DOUBLE, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
        working -= length == 0;
    }
}

static void work(void) {
    for (double length = 1; length > 0;) {
        do_task(length);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(&length, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    double seconds = argc == 3 ? strtod(argv[2], NULL) : 0;
    if (seconds <= 0) {
        fputs("usage: workloads stencil|solver|particles|farm SECONDS\n", stderr);
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    srand48(rank + 1);
    end_s = MPI_Wtime() + seconds;
    if (strcmp(argv[1], "stencil") == 0) stencil();
    if (strcmp(argv[1], "solver") == 0) solver();
    if (strcmp(argv[1], "particles") == 0) particles(seconds);
    if (strcmp(argv[1], "farm") == 0) (rank == 0 ? manage : work)();
    MPI_Finalize();
    return 0;
}
