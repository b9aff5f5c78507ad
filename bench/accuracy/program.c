#include "program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int rank, size;
double length_s, end_s;
volatile double sink;

bool all_go_on(void) {
    int over = MPI_Wtime() > end_s;
    MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return !over;
}

int main(int argc, char **argv) {
    const program *chosen = programs;
    while (argc == 3 && chosen->name && strcmp(chosen->name, argv[1]) != 0) chosen++;
    length_s = argc == 3 ? strtod(argv[2], NULL) : 0;
    if (!chosen->name || length_s <= 0) {
        fprintf(stderr, "usage: %s NAME SECONDS, where NAME is one of:", argv[0]);
        for (chosen = programs; chosen->name; chosen++) fprintf(stderr, " %s", chosen->name);
        fputc('\n', stderr);
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    srand48(rank + 1);
    end_s = MPI_Wtime() + length_s;
    chosen->run();
    MPI_Finalize();
    return 0;
}
