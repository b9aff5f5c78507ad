/* Stands in for CUDA's runtime and its driver, on a host with four devices. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

atomic_int pretend_pending;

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
/* NOLINTEND(misc-unused-parameters) */
