/* Measures the time that is taken from a program, without asking the tool. Its computing is a loop that reads the
 * clock, so every interrupt, signal and thread that takes the core shows as a gap. Between stretches it exchanges a
 * message with itself, through MPI_ and through PMPI_, and the difference is what the wrappers took. All of this
 * happens under DEPTH frames of virtual calls and templates.
 *
 *     detours SECONDS DEPTH     on one rank, bound to a core */
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <mpi.h>

namespace {

using namespace std::chrono_literals;
using steady = std::chrono::steady_clock;

/* A turn of the loop takes a tenth of this. */
constexpr auto SHORTEST_GAP = 400ns;
/* A longer one is another process' time slice, or the hypervisor's. */
constexpr auto LONGEST_GAP = 2ms;
/* Three calls this often are the rate of LAMMPS' melt example on two ranks. */
constexpr auto STRETCH = 120us;

steady::duration lost;

void count_loss(steady::duration length) {
    if (std::chrono::abs(length) < LONGEST_GAP) lost += length;
}

__attribute__((noinline)) void compute() {
    auto before = steady::now();
    for (auto until = before + STRETCH; before < until;) {
        auto now = steady::now();
        if (now - before > SHORTEST_GAP) count_loss(now - before);
        before = now;
    }
}

template <auto post, auto send, auto wait> __attribute__((noinline)) steady::duration exchange() {
    double out = 0, in = 0;
    MPI_Request request;
    auto began = steady::now();
    post(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
    send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    wait(&request, MPI_STATUS_IGNORE);
    return steady::now() - began;
}

/* The first exchange after computing finds the caches cold, so the two take turns at it. */
void two_steps() {
    compute();
    auto seen = exchange<MPI_Irecv, MPI_Send, MPI_Wait>();
    auto unseen = exchange<PMPI_Irecv, PMPI_Send, PMPI_Wait>();
    compute();
    unseen += exchange<PMPI_Irecv, PMPI_Send, PMPI_Wait>();
    seen += exchange<MPI_Irecv, MPI_Send, MPI_Wait>();
    count_loss(seen - unseen);
}

struct layer {
    virtual ~layer() = default;
    virtual void descend(long depth, const std::function<void()> &bottom) = 0;
};

/* Each kind has a frame of its own size and a destructor to run, so each has rules of its own for unwinding. */
template <int kind> struct layer_of : layer {
    static constexpr int KINDS = 24;
    __attribute__((noinline)) void descend(long depth, const std::function<void()> &bottom) override {
        std::array<volatile char, 16 * (kind + 1)> locals{};
        std::unique_ptr<layer> next = std::make_unique<layer_of<(kind + 1) % KINDS>>();
        if (depth > 1)
            next->descend(depth - 1, bottom);
        else
            bottom();
        locals[0] = 1;
    }
};

} // namespace

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    std::chrono::duration<double> length(argc == 3 ? std::strtod(argv[1], nullptr) : 0);
    if (!(length > 0s)) {
        std::fputs("usage: detours SECONDS DEPTH\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    layer_of<0>().descend(std::strtol(argv[2], nullptr, 10), [&] {
        for (auto until = steady::now() + length; steady::now() < until;) two_steps();
    });
    std::printf("lost_share=%.6f\n", lost / length);
    MPI_Finalize();
    return 0;
}
