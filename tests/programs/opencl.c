/* Gives the first OpenCL device known work. The first argument names which. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ITEMS = 4096, STEPS = 20 };

static const char *source = "kernel void relax(global float *x, int rounds) {"
                            "  for (int k = 0; k < rounds; k++) x[get_global_id(0)] = x[get_global_id(0)] / 2 + 1; }"
                            "kernel void shift(global float *x) { x[get_global_id(0)] += 1; }";

static float values[ITEMS];
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel relax, shift;
static cl_mem buffer, spare;

static void set_up(void) {
    cl_platform_id platform;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        exit(77);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 1, &device, NULL, NULL, NULL)) exit(1);
    relax = clCreateKernel(program, "relax", NULL);
    shift = clCreateKernel(program, "shift", NULL);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    spare = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof values, NULL, NULL);
    clSetKernelArg(relax, 0, sizeof(cl_mem), &buffer);
    clSetKernelArg(relax, 1, sizeof(int), &(int){200});
    clSetKernelArg(shift, 0, sizeof(cl_mem), &buffer);
}

static __attribute__((noinline)) void launch(cl_command_queue on, cl_kernel kernel, size_t items, cl_event *event) {
    if (clEnqueueNDRangeKernel(on, kernel, 1, NULL, &items, &(size_t){64}, 0, NULL, event)) exit(1);
}

static void count(void) {
    const size_t origin[] = {0, 0, 0}, box[] = {16, 4, 2};
    for (int step = 0; step < STEPS; step++) {
        clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof values, values, 0, NULL, NULL);
        launch(queue, relax, ITEMS, NULL);
        launch(queue, shift, ITEMS, NULL);
        launch(queue, shift, ITEMS / 2, NULL);
        clEnqueueCopyBuffer(queue, buffer, spare, 0, 0, 1000, 0, NULL, NULL);
        clEnqueueReadBufferRect(queue, buffer, CL_TRUE, origin, origin, box, 0, 0, 0, 0, values, 0, NULL, NULL);
    }
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 2 * sizeof values, values, 0, NULL, NULL); /* is refused */
    clFinish(queue);
}

/* Prints what the runtime says about a queue and an event, and the time that the kernel took if that is to be had. */
static void ask_about(cl_command_queue own) {
    cl_command_queue_properties flags = 0;
    size_t listed_bytes = 0;
    cl_ulong begin_ns = 0, end_ns = 0;
    cl_event event;
    launch(own, relax, ITEMS, &event);
    clWaitForEvents(1, &event);
    clGetCommandQueueInfo(own, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL);
    clGetCommandQueueInfo(own, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &listed_bytes);
    cl_int status = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof begin_ns, &begin_ns, NULL);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end_ns, &end_ns, NULL);
    printf("flags %d, listed %zu, profiling %d\n", (int)flags, listed_bytes, status);
    if (!status) fprintf(stderr, "{\"relax_s\": %.9f}\n", (double)(end_ns - begin_ns) / 1e9);
    clReleaseEvent(event);
}

/* Any wait that the tool added would hang on the gate. */
static void ask(void) {
    const cl_queue_properties plain[] = {CL_QUEUE_PROPERTIES, 0, 0};
    ask_about(queue);
    ask_about(clCreateCommandQueueWithProperties(context, device, plain, NULL));
    cl_event gate = clCreateUserEvent(context, NULL), held;
    cl_uint references = 0;
    clEnqueueNDRangeKernel(queue, shift, 1, NULL, &(size_t){ITEMS}, NULL, 1, &gate, &held);
    for (int i = 0; i < 200; i++) launch(queue, shift, ITEMS, NULL);
    clGetEventInfo(held, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, NULL);
    clSetUserEventStatus(gate, CL_COMPLETE);
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL);
    printf("references %u, result %g\n", references, values[0]);
}

/* From 1 s to 2.2 s the last rank's kernel takes ten times as long, in the same shape. */
static void slow_down(void) {
    int rank, size, going = 1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    launch(queue, relax, ITEMS, NULL);
    clFinish(queue);
    MPI_Barrier(MPI_COMM_WORLD);
    for (double began_s = MPI_Wtime(); going;) {
        double now_s = MPI_Wtime() - began_s;
        clSetKernelArg(relax, 1, sizeof(int), &(int){rank == size - 1 && now_s > 1 && now_s < 2.2 ? 2000 : 200});
        launch(queue, relax, ITEMS, NULL);
        clFinish(queue);
        going = now_s < 3;
        MPI_Allreduce(MPI_IN_PLACE, &going, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
}

/* Measures 0.1 s of launches, and is idle for ten times as long after that. */
static void stop_early(void) {
    launch(queue, relax, ITEMS, NULL);
    clFinish(queue);
    MPI_Pcontrol(1);
    for (double began_s = MPI_Wtime(); MPI_Wtime() < began_s + 0.1; clFinish(queue)) launch(queue, relax, ITEMS, NULL);
    MPI_Pcontrol(0);
    sleep(1);
}

int main(int argc, char **argv) {
    const cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    bool uses_mpi = strcmp(argv[1], "count") == 0 || strcmp(argv[1], "slow") == 0 || strcmp(argv[1], "stop") == 0;
    set_up();
    if (uses_mpi) MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "count") == 0) count();
    if (strcmp(argv[1], "slow") == 0) slow_down();
    if (strcmp(argv[1], "stop") == 0) stop_early();
    if (strcmp(argv[1], "ask") == 0) ask();
    if (strcmp(argv[1], "time") == 0) ask_about(clCreateCommandQueueWithProperties(context, device, profiling, NULL));
    return uses_mpi ? MPI_Finalize() : 0;
}
