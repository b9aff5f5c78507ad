/* Names the devices through the driver, since their ordinals differ by CUDA_VISIBLE_DEVICES. */
#include "sampler/devices/cuda/cuda.h"

#include "base/text.h"

#include <dlfcn.h>
#include <inttypes.h>

static struct {
    char name[JSI_DEVICE_NAME_BYTES];
    uint32_t number; /* from 1, once it has had work */
} devices[JSI_MAX_DEVICES];
static int named_count;

#define DRIVER(name) ((__typeof__(name) *)dlsym(driver, #name))

static void name_device(void *driver, int ordinal) {
    char model[64] = "", bus[32] = "", uuid[48] = "GPU";
    CUuuid bytes = {{0}};
    CUdevice device = 0;
    DRIVER(cuDeviceGet)(&device, ordinal);
    DRIVER(cuDeviceGetName)(model, sizeof model - 1, device);
    DRIVER(cuDeviceGetPCIBusId)(bus, sizeof bus - 1, device);
    /* The first version of this gives the whole GPU's, also for a part of one. */
    ((CUresult(*)(CUuuid *, CUdevice))dlsym(driver, "cuDeviceGetUuid"))(&bytes, device);
    for (int i = 0; i < (int)sizeof bytes.bytes; i++) {
        jsi_print(strchr(uuid, '\0'), sizeof "-00", "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
                  (uint8_t)bytes.bytes[i]);
    }
    jsi_print(devices[ordinal].name, sizeof devices[ordinal].name, JSI_DEVICE_NAME_FORMAT, model, bus, uuid);
}

void jsi_cuda_name_devices(void) {
    void *driver = named_count ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    int count = 0;
    if (!driver || DRIVER(cuDeviceGetCount)(&count) != CUDA_SUCCESS) return;
    count = JSI_MIN(count, JSI_MAX_DEVICES);
    for (int ordinal = 0; ordinal < count; ordinal++) name_device(driver, ordinal);
    JSI_RELEASE(named_count, count);
}

uint32_t jsi_cuda_device_number(uint32_t ordinal) {
    char name[32];
    bool is_named = ordinal < (uint32_t)JSI_ACQUIRE(named_count);
    if (is_named && JSI_LOAD(devices[ordinal].number)) return devices[ordinal].number - 1;
    jsi_print(name, sizeof name, "CUDA device %" PRIu32, ordinal);
    uint32_t number = jsi_device_number(ordinal, is_named ? devices[ordinal].name : name);
    if (is_named) JSI_STORE(devices[ordinal].number, number + 1);
    return number;
}
