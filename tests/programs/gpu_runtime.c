/* Stands in for CUDA's runtime, its driver and NVML, on a host with four devices. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

atomic_int pretend_pending, pretend_too_hot;

/* It spins, as the real one does. */
int cudaStreamSynchronize(void *stream) {
    while (pretend_pending) {
    }
    return stream ? 400 : 0;
}

/* NOLINTBEGIN(misc-unused-parameters): the signatures are the vendor's */
int cuDeviceGetCount(int *count) { return *count = 4, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Fast 9000"), 0; }
int cuDeviceGetPCIBusId(char *bus, int size, int device) { return snprintf(bus, size, "0000:b%d:00.0", device), 0; }

int cuDeviceGetUuid(char *bytes, int device) {
    for (int i = 0; i < 16; i++) bytes[i] = (char)(i * 16 + device);
    return 0;
}

int nvmlInit_v2(void) { return 0; }

int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    return strcmp(uuid, "GPU-03132333-4353-6373-8393-a3b3c3d3e3f3") == 0 ? *device = &pretend_too_hot, 0 : 6;
}

int nvmlDeviceGetClockInfo(void *device, int clock, unsigned *mhz) { return *mhz = pretend_too_hot ? 600 : 1800, 0; }
int nvmlDeviceGetMaxClockInfo(void *device, int clock, unsigned *mhz) { return *mhz = 1800, 0; }
int nvmlDeviceGetTemperature(void *device, int sensor, unsigned *c) { return *c = pretend_too_hot ? 91 : 60, 0; }
int nvmlDeviceGetPowerUsage(void *device, unsigned *mw) { return *mw = 300000, 0; }
int nvmlDeviceGetTotalEnergyConsumption(void *device, unsigned long long *mj) { return 3; /* not supported */ }

int nvmlDeviceGetCurrentClocksThrottleReasons(void *device, unsigned long long *reasons) {
    return *reasons = pretend_too_hot ? 0x48 : 0x1, 0;
}
/* NOLINTEND(misc-unused-parameters) */
