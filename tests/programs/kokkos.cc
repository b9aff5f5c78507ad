// Three kernels in a region, with no word of JSI.
#include <Kokkos_Core.hpp>
#include <cstdio>

int main(int count, char **arguments) {
    Kokkos::initialize(count, arguments);
    long sum = 0;
    Kokkos::Profiling::pushRegion("steps");
    for (int step = 0; step < 3; step++)
        Kokkos::parallel_reduce(
            "add up", 1000, [](int i, long &part) { part += i; }, sum);
    Kokkos::Profiling::popRegion();
    Kokkos::finalize();
    std::printf("%ld\n", sum);
}
