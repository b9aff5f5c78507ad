// Throws through frames with destructors, and leaves threads by pthread_exit. Exits 9 unless every destructor ran.
#include <atomic>
#include <ctime>
#include <mpi.h>
#include <pthread.h>
#include <stdexcept>

namespace solver {
std::atomic<long> alive;

struct Guard {
    Guard() { alive++; }
    ~Guard() { alive--; }
};

template <int depth> __attribute__((noinline)) void descend() {
    Guard guard;
    descend<depth - 1>();
}

template <> void descend<0>() { throw std::runtime_error("bottom"); }

inline __attribute__((always_inline)) void inlined_kernel() {
    for (volatile int turn = 0; turn < 20000; turn = turn + 1) continue;
}

template <typename Number> struct Grid {
    __attribute__((noinline)) static void sweep() { inlined_kernel(); }
};
} // namespace solver

static void *leave_early(void *) {
    solver::Guard guard;
    pthread_exit(nullptr);
}

int main(int count, char **arguments) {
    int given, caught = 0;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &given);
    for (std::clock_t end = std::clock() + CLOCKS_PER_SEC / 2; std::clock() < end;) {
        pthread_t other;
        pthread_create(&other, nullptr, leave_early, nullptr);
        try {
            solver::Grid<double>::sweep();
            solver::descend<10>();
        } catch (const std::runtime_error &) {
            caught++;
        }
        pthread_join(other, nullptr);
    }
    MPI_Finalize();
    return caught > 0 && solver::alive == 0 ? 0 : 9;
}
