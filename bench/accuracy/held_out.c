/* Small MPI programs on which no threshold of the diagnosis is to be set. */
#include "program.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Transforms along rows, with an all-to-all of large blocks and a work array allocated in each step ---- */

enum { ROW = 1024, ROWS = 96 };
static double rows[ROWS][ROW];

KEEP static void transform(double *row) {
    for (int span = 1; span < ROW; span *= 2)
        for (int first = 0; first < ROW; first += 2 * span)
            for (int i = first; i < first + span; i++) {
                double sum = row[i] + row[i + span];
                row[i + span] = (row[i] - row[i + span]) * M_SQRT1_2;
                row[i] = sum * M_SQRT1_2;
            }
}

KEEP static void damp(double *row) {
    for (int i = 0; i < ROW; i++) row[i] = 0.5 * row[i] + exp(-1e-3 * i);
}

static void spectral(void) {
    for (int step = 0; step % 10 || all_go_on(); step++) {
        double *turned = malloc(sizeof rows);
        if (!turned) abort();
        for (int i = 0; i < ROWS; i++) transform(rows[i]);
        MPI_Alltoall(rows, ROWS * ROW / size, MPI_DOUBLE, turned, ROWS * ROW / size, MPI_DOUBLE, MPI_COMM_WORLD);
        memcpy(rows, turned, sizeof rows);
        for (int i = 0; i < ROWS; i++) damp(rows[i]);
        free(turned);
    }
}

/* ---- A mesh that grows by half over the run and is sorted anew now and then, with overlapped exchanges ---- */

enum { FIRST_CELLS = 40000, MAX_CELLS = 60000, BORDER = 300, REGRID_STEPS = 150 };
static double cells[MAX_CELLS], incoming[BORDER], outgoing[BORDER];

KEEP static void advance(int first, int end) {
    for (int i = first; i < end; i++) cells[i] = 0.3 + 0.6 * sin(cells[i] + 1e-4 * i);
}

static int rising(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

KEEP static int regrid(void) {
    double done = fmin(1 - (end_s - MPI_Wtime()) / length_s, 1);
    int count = FIRST_CELLS + (int)(done * (MAX_CELLS - FIRST_CELLS));
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    qsort(cells, (size_t)count, sizeof *cells, rising);
    return count;
}

static void adaptive(void) {
    for (int step = 1, count = FIRST_CELLS; step % 5 || all_go_on(); step++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        memcpy(outgoing, cells, sizeof outgoing);
        MPI_Irecv(incoming, BORDER, MPI_DOUBLE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(outgoing, BORDER, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
        advance(BORDER, count);
        MPI_Waitall(2, requests, statuses);
        advance(0, BORDER);
        if (step % REGRID_STEPS == 0) count = regrid();
    }
}

const program programs[] = {{"spectral", spectral}, {"adaptive", adaptive}, {0}};
