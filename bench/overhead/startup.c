/* Each rank prints what a tool added to its MPI_Init and MPI_Finalize. */
#include "stopwatch.h"

#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    jsi_stopwatch outside = {0}, began = jsi_stopwatch_now();
    MPI_Init(&argc, &argv);
    jsi_stopwatch_add_since(&outside, began);
    MPI_Barrier(MPI_COMM_WORLD);
    began = jsi_stopwatch_now();
    MPI_Finalize();
    jsi_stopwatch_add_since(&outside, began);
    jsi_stopwatch inside = jsi_time_inside_mpi();
    printf("added_ms=%.3f added_cpu_ms=%.3f\n", (double)(outside.wall_ns - inside.wall_ns) / JSI_MS,
           (double)(outside.cpu_ns - inside.cpu_ns) / JSI_MS);
    return 0;
}
