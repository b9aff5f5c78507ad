/* Three small MPI programs on which no threshold of the diagnosis is to be set.
 *
 *     held_out wavefront|multigrid|tally SECONDS
 */
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

static int rank, size;
static double end_s;
static volatile double sink;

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

int main(int argc, char **argv) {
    double seconds = argc == 3 ? strtod(argv[2], NULL) : 0;
    if (seconds <= 0) {
        fputs("usage: held_out wavefront|multigrid|tally SECONDS\n", stderr);
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    srand48(rank + 1);
    end_s = MPI_Wtime() + seconds;
    if (strcmp(argv[1], "wavefront") == 0) wavefront();
    if (strcmp(argv[1], "multigrid") == 0) multigrid();
    if (strcmp(argv[1], "tally") == 0) tally();
    sink = face[1] + points[1] + totals[1];
    MPI_Finalize();
    return 0;
}
