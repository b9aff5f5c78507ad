/* An MPI program whose ranks differ, for the reconstruction benchmark: mixture SECONDS
 *
 * Twelve kernels run in three stages. Every fourth rank spends its time in other stages than the rest, each rank has
 * its own leaning among the kernels of a stage, and the stages' weights drift over the run. No rank waits for
 * another, so that many ranks can share few cores. */
#include <math.h>
#include <mpi.h>
#include <stdlib.h>

enum { STAGES = 3, PER_STAGE = 4, UNIT = 8000 };

static volatile double sink;

#define KERNEL(name, factor)                                                                                           \
    __attribute__((noinline)) static void name(long rounds) {                                                          \
        double value = sink;                                                                                           \
        while (rounds-- > 0) value = value * (factor) + 1;                                                             \
        sink = value;                                                                                                  \
    }

KERNEL(gather, 0.50)
KERNEL(assemble, 0.51)
KERNEL(limit, 0.52)
KERNEL(scatter, 0.53)
KERNEL(smooth, 0.54)
KERNEL(coarsen, 0.55)
KERNEL(solve, 0.56)
KERNEL(prolong, 0.57)
KERNEL(react, 0.58)
KERNEL(radiate, 0.59)
KERNEL(diffuse, 0.60)
KERNEL(tabulate, 0.61)

static void (*const kernels[STAGES][PER_STAGE])(long) = {
    {gather, assemble, limit, scatter}, {smooth, coarsen, solve, prolong}, {react, radiate, diffuse, tabulate}};

static void run_stage(int stage, double weight, const double *leanings) {
    for (int i = 0; i < PER_STAGE; i++)
        kernels[stage][i]((long)(UNIT * weight * (i + 1) * leanings[i] * (0.5 + drand48())));
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    srand48(rank);
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1, begin_s = MPI_Wtime(), leanings[PER_STAGE];
    for (int i = 0; i < PER_STAGE; i++) leanings[i] = 0.8 + 0.4 * drand48();
    double chemistry = rank % 4 == 3 ? 3 : 0.5;
    for (double done; (done = (MPI_Wtime() - begin_s) / seconds) < 1;) {
        run_stage(0, 1 + done, leanings);
        MPI_Barrier(MPI_COMM_SELF);
        run_stage(1, 1.5 + sin(10 * done), leanings);
        MPI_Barrier(MPI_COMM_SELF);
        run_stage(2, chemistry, leanings);
        MPI_Barrier(MPI_COMM_SELF);
    }
    MPI_Finalize();
    return 0;
}
