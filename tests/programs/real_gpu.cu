/* What tests/gpu runs on a real device. It prints what CUDA's own events and clock say, as JSON. */
#include <chrono>
#include <cstdio>
#include <string>
#include <unistd.h>

__global__ void spin(long long cycles) {
    for (long long began = clock64(); clock64() - began < cycles;) {
    }
}

__global__ void nothing() {}

static const long long STEP_CYCLES = 10000000;

static double now_s() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

static void time_kernels() {
    cudaEvent_t begin, end;
    float ms = 0;
    cudaEventCreate(&begin), cudaEventCreate(&end);
    nothing<<<1, 1>>>();
    cudaEventRecord(begin);
    for (int i = 0; i < 100; i++) spin<<<1, 32>>>(STEP_CYCLES);
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    cudaEventElapsedTime(&ms, begin, end);
    printf("{\"spin_s\": %g}\n", ms / 1e3);
}

static void launch_graph() {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 5; i++) nothing<<<1, 1, 0, stream>>>();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&ready, graph, 0);
    for (int i = 0; i < 20; i++) cudaGraphLaunch(ready, stream);
}

static void time_launches() {
    const int count = 300000;
    nothing<<<1, 1>>>();
    double began_s = now_s();
    for (int i = 0; i < count; i++) nothing<<<1, 1>>>();
    printf("{\"launch_us\": %g}\n", (now_s() - began_s) / count * 1e6);
}

static void launch_for(double length_s) {
    long count = 0;
    for (double began_s = now_s(); now_s() - began_s < length_s; count++) {
        spin<<<1, 32>>>(STEP_CYCLES / 200);
        if (count % 100 == 0) cudaDeviceSynchronize();
    }
    printf("{\"launches\": %ld}\n", count);
}

int main(int, char **arguments) {
    std::string mode = arguments[1];
    if (mode == "time") time_kernels();
    if (mode == "graph") launch_graph();
    if (mode == "cost") time_launches();
    if (mode == "many") launch_for(std::stod(arguments[2]));
    for (int i = 0; mode == "slow" && i < 600; i++) {
        spin<<<1, 32>>>(i >= 300 && i < 450 ? 3 * STEP_CYCLES : STEP_CYCLES);
        cudaDeviceSynchronize();
    }
    for (int i = 0; mode == "hang" && i <= 10; i++) spin<<<1, 32>>>(i < 10 ? STEP_CYCLES : 10000 * STEP_CYCLES);
    return cudaDeviceSynchronize() != cudaSuccess;
}
