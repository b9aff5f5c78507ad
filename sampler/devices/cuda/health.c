/* Names the devices through the driver, and reads their clocks, heat and power through NVML. Both are opened at run
 * time, and NVML's header does not come with the rest of the toolkit. */
#include "sampler/devices/cuda/cuda.h"

#include "base/hash.h"
#include "base/text.h"
#include "sampler/core/process.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { SM_CLOCK = 1, DIE_SENSOR = 0 };
static const uint64_t READ_EVERY_NS = JSI_S;

static struct {
    char name[JSI_DEVICE_NAME_BYTES], uuid[48];
    uint32_t number; /* from 1, once it has had work */
    bool was_claimed;
    void *handle; /* NVML's, where this rank reads it */
    unsigned long long energy_mj;
} devices[JSI_MAX_DEVICES];
static int named_count;

static struct {
    int (*nvmlInit_v2)(void);
    int (*nvmlDeviceGetHandleByUUID)(const char *, void **);
    int (*nvmlDeviceGetClockInfo)(void *, int, unsigned *);
    int (*nvmlDeviceGetMaxClockInfo)(void *, int, unsigned *);
    int (*nvmlDeviceGetTemperature)(void *, int, unsigned *);
    int (*nvmlDeviceGetPowerUsage)(void *, unsigned *);
    int (*nvmlDeviceGetTotalEnergyConsumption)(void *, unsigned long long *);
    int (*nvmlDeviceGetCurrentClocksThrottleReasons)(void *, unsigned long long *);
} nvml;

#define DRIVER(name) ((__typeof__(name) *)dlsym(driver, #name))

static void name_device(void *driver, int ordinal) {
    char model[64] = "", bus[32] = "", *uuid = stpcpy(devices[ordinal].uuid, "GPU");
    CUuuid bytes = {{0}};
    CUdevice device = 0;
    DRIVER(cuDeviceGet)(&device, ordinal);
    DRIVER(cuDeviceGetName)(model, sizeof model - 1, device);
    DRIVER(cuDeviceGetPCIBusId)(bus, sizeof bus - 1, device);
    /* The first version of this gives the whole GPU's, also for a part of one. */
    ((CUresult(*)(CUuuid *, CUdevice))dlsym(driver, "cuDeviceGetUuid"))(&bytes, device);
    for (int i = 0; i < (int)sizeof bytes.bytes; i++) {
        jsi_print(uuid, sizeof "-00", "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
                  (uint8_t)bytes.bytes[i]);
        uuid += strlen(uuid);
    }
    jsi_print(devices[ordinal].name, sizeof devices[ordinal].name, "%s (%s, %s)", model, bus, devices[ordinal].uuid);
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

static bool open_nvml(void) {
    static bool tried, works;
    if (tried) return works;
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    tried = true;
#define FIND(name) (nvml.name = dlsym(library, #name))
    return works = library && FIND(nvmlInit_v2) && FIND(nvmlDeviceGetHandleByUUID) && FIND(nvmlDeviceGetClockInfo) &&
                   FIND(nvmlDeviceGetMaxClockInfo) && FIND(nvmlDeviceGetTemperature) && FIND(nvmlDeviceGetPowerUsage) &&
                   FIND(nvmlDeviceGetTotalEnergyConsumption) && FIND(nvmlDeviceGetCurrentClocksThrottleReasons) &&
                   nvml.nvmlInit_v2() == 0;
}

/* Of the job's ranks on a device, the first to take this name reads it. The socket stays for the life of the process.
 */
static bool is_first_on(const char *uuid) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    jsi_print(address.sun_path + 1, sizeof address.sun_path - 1, "jsi-%u-%016" PRIx64 "-%s", geteuid(),
              jsi_hash_text(jsi_self.job_mark, 0), uuid);
    int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(claim, (const struct sockaddr *)&address, sizeof address) == 0) return true;
    close(claim);
    return false;
}

static uint32_t reasons_of(unsigned long long nvmls) {
    enum { APPLICATION = 0x2, POWER_CAP = 0x4, HARDWARE = 0x8, HEAT = 0x20 | 0x40, BRAKE = 0x80 };
    return (nvmls & APPLICATION ? JSI_CLOCK_SETTING : 0) | (nvmls & POWER_CAP ? JSI_POWER_CAP : 0) |
           (nvmls & HEAT ? JSI_TOO_HOT : 0) | (nvmls & BRAKE ? JSI_POWER_BRAKE : 0) |
           (nvmls & HARDWARE && !(nvmls & (HEAT | BRAKE)) ? JSI_HARDWARE_SLOWDOWN : 0);
}

static void read_device(__typeof__(*devices) *device) {
    jsi_device_health now = {0};
    unsigned long long reasons = 0, energy_mj = 0;
    nvml.nvmlDeviceGetClockInfo(device->handle, SM_CLOCK, &now.clock_mhz);
    nvml.nvmlDeviceGetMaxClockInfo(device->handle, SM_CLOCK, &now.highest_clock_mhz);
    nvml.nvmlDeviceGetTemperature(device->handle, DIE_SENSOR, &now.temperature_c);
    nvml.nvmlDeviceGetPowerUsage(device->handle, &now.power_mw);
    nvml.nvmlDeviceGetTotalEnergyConsumption(device->handle, &energy_mj);
    nvml.nvmlDeviceGetCurrentClocksThrottleReasons(device->handle, &reasons);
    now.throttle_reasons = reasons_of(reasons);
    now.energy_mj = device->energy_mj ? jsi_minus_or_zero(energy_mj, device->energy_mj) : 0;
    device->energy_mj = energy_mj;
    jsi_device_was_read(device->number - 1, &now);
}

void jsi_cuda_read_health(void) {
    static uint64_t due_ns;
    bool is_due = jsi_now_ns() >= due_ns;
    if (is_due) due_ns = jsi_now_ns() + READ_EVERY_NS;
    for (__typeof__(*devices) *device = devices; device < devices + named_count; device++) {
        bool is_new = JSI_LOAD(device->number) && !device->was_claimed;
        device->was_claimed |= is_new;
        if (is_new && is_first_on(device->uuid) && open_nvml())
            nvml.nvmlDeviceGetHandleByUUID(device->uuid, &device->handle);
        if (device->handle && (is_due || is_new)) read_device(device);
    }
}
