/* As a library, an MPI that JSI was not built for, or with -DSTUB a serial stand-in with no PMPI. With -DPROGRAM, a
 * program that uses it and exits 0 if its arguments arrived. */
int MPI_Init(int *count, char ***arguments);
int MPI_Sendrecv_replace(int a, int b, int c, int d, int e, int f, int g, int h, int i);

#ifdef PROGRAM
int main(void) { return MPI_Init(0, 0) != 7 || MPI_Sendrecv_replace(1, 2, 3, 4, 5, 6, 7, 8, 9) != 123456789; }
#else
int MPI_Init(int *count, char ***arguments) { return count || arguments ? 0 : 7; }

int MPI_Sendrecv_replace(int a, int b, int c, int d, int e, int f, int g, int h, int i) {
    const int digits[] = {a, b, c, d, e, f, g, h, i};
    int number = 0;
    for (int at = 0; at < 9; at++) number = 10 * number + digits[at];
    return number;
}

#ifndef STUB
int PMPI_Init(int *count, char ***arguments) __attribute__((alias("MPI_Init")));
#endif
#endif
