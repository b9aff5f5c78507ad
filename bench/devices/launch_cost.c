/* What `jsirun --gpu` adds to an OpenCL launch, from the call to the reading of its times. Short blocks of launches
 * through the loader take turns with blocks that go straight to the driver, on a queue that the tool has not seen. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include "../median.h"
#include "base/clock.h"

#include <stdio.h>

enum { ROUNDS = 401, LAUNCHES = 200 };

typedef struct {
    cl_command_queue queue;
    __typeof__(clEnqueueNDRangeKernel) *launch;
    __typeof__(clFinish) *finish;
} route;

/* The CPU time of all threads, since the driver's and the tool's own do part of the work. */
static double time_launch_ns(route by, cl_kernel kernel) {
    uint64_t began_ns = jsi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < LAUNCHES; i++) by.launch(by.queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL);
    by.finish(by.queue);
    return (double)(jsi_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began_ns) / LAUNCHES;
}

int main(void) {
    const char *source = "kernel void nothing(void) {}";
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return fputs("There is no OpenCL device.\n", stderr), 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 1, &device, NULL, NULL, NULL)) return fputs("The kernel did not build.\n", stderr), 1;
    cl_kernel kernel = clCreateKernel(program, "nothing", NULL);

    /* Every OpenCL object begins with its driver's table. */
    const cl_icd_dispatch *driver = *(const cl_icd_dispatch *const *)context;
    route plain = {driver->clCreateCommandQueueWithProperties(context, device, NULL, NULL),
                   driver->clEnqueueNDRangeKernel, driver->clFinish};
    route recorded = {clCreateCommandQueueWithProperties(context, device, NULL, NULL), clEnqueueNDRangeKernel,
                      clFinish};
    double plain_ns[ROUNDS], added_ns[ROUNDS];
    for (size_t i = 0; i < ROUNDS; i++) {
        plain_ns[i] = time_launch_ns(plain, kernel);
        added_ns[i] = time_launch_ns(recorded, kernel) - plain_ns[i];
    }
    median added = median_of(added_ns, ROUNDS);
    printf("%.0f ns a launch, and %.0f ns added (%.0f to %.0f)\n", median_of(plain_ns, ROUNDS).value, added.value,
           added.low, added.high);
    return 0;
}
