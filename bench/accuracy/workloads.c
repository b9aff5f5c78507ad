/* Small MPI programs of different habits, on which the diagnosis was tuned. */
#include "program.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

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

static void particles(void) {
    for (int i = 0; i < 4 * PARTICLES; i++) positions[i] = drand48();
    for (int step = 1; all_go_on(); step++) {
        double left = (end_s - MPI_Wtime()) / length_s, load = left > 0.3 && left < 0.6 ? 2.4 : 1.6;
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

static void farm(void) { (rank == 0 ? manage : work)(); }

static bool first_rank_goes_on(void) {
    int going = MPI_Wtime() < end_s;
    MPI_Bcast(&going, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return going;
}

/* ---- A pipeline that fills and drains in both directions, so that each rank has calls of its own ---- */

enum { FACE = 512, DEPTH = 120, PLANES = 24 };
static double face[FACE];

KEEP static void transport(void) {
    for (int layer = 0; layer < DEPTH; layer++)
        for (int i = 1; i < FACE; i++) face[i] = (1 + face[i] + face[i - 1]) / (2.5 + layer);
}

static void pass_along(int from, int to) {
    for (int plane = 0; plane < PLANES; plane++) {
        if (from >= 0 && from < size) MPI_Recv(face, FACE, MPI_DOUBLE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        transport();
        if (to >= 0 && to < size) MPI_Send(face, FACE, MPI_DOUBLE, to, 0, MPI_COMM_WORLD);
    }
}

static void wavefront(void) {
    while (first_rank_goes_on()) {
        pass_along(rank - 1, rank + 1);
        pass_along(rank + 1, rank - 1);
    }
}

/* ---- Grids of many sizes behind one call site, and a varying number of sweeps ---- */

enum { FINEST = 1 << 17, COARSEST = 1 << 8, POINTS_PER_GHOST = 256 };
static double points[FINEST], ghosts[FINEST / POINTS_PER_GHOST];

KEEP static void relax(int count) {
    for (int i = 1; i < count - 1; i++) points[i] = 0.1 + 0.4 * (points[i - 1] + points[i + 1]);
}

static void multigrid(void) {
    for (int cycle = 0; first_rank_goes_on(); cycle++) {
        for (int count = FINEST; count >= COARSEST; count /= 2) {
            int width = count / POINTS_PER_GHOST;
            for (int sweep = 0; sweep < 2 + cycle % 3; sweep++) relax(count);
            MPI_Sendrecv(points, width, MPI_DOUBLE, (rank + 1) % size, 0, ghosts, width, MPI_DOUBLE,
                         (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
}

/* ---- Long batches of random length, after a start-up on one rank, which also writes the results ---- */

enum { BINS = 4096, HISTORIES = 300000, BATCHES_PER_OUTPUT = 20 };
static double bins[BINS], totals[BINS];

KEEP static void follow(long histories) {
    while (histories-- > 0) {
        double depth = 0;
        while (drand48() < 0.8) depth -= log(1 - drand48());
        bins[(long)(100 * depth) % BINS]++;
    }
}

KEEP static void write_totals(void) {
    FILE *file = tmpfile();
    for (int i = 0; file && i < BINS; i++) fprintf(file, "%d %g\n", i, totals[i]);
    if (file) fclose(file);
}

static void tally(void) {
    if (rank == 0) follow(8L * HISTORIES);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int batch = 1; first_rank_goes_on(); batch++) {
        follow((long)(HISTORIES * (0.8 + 0.4 * drand48())));
        MPI_Reduce(bins, totals, BINS, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
        if (rank == 0 && batch % BATCHES_PER_OUTPUT == 0) write_totals();
    }
}

const program programs[] = {
    {"stencil", stencil},     {"solver", solver},       {"particles", particles}, {"farm", farm},
    {"wavefront", wavefront}, {"multigrid", multigrid}, {"tally", tally},         {0}};
