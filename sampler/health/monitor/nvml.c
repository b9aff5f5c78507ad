/* NVML comes with the driver, and its header does not come with the rest of the toolkit. */
#include "sampler/health/monitor/nvml.h"

#include "base/clock.h"
#include "base/text.h"

#include <dlfcn.h>

enum { SM_CLOCK = 1, DIE_SENSOR = 0, TEXT_BYTES = 96 };

typedef struct {
    unsigned pid;
    unsigned long long memory_bytes;
    unsigned instances[2];
} process;

typedef struct {
    char bus_id[16];
    unsigned numbers[5];
    char long_bus_id[32];
} pci_place;

typedef struct {
    unsigned kernels, memory;
} percentages;

/* Version 3 of these has other layouts in some drivers, and is missing from others. */
typedef int process_lister(void *, unsigned *, process *);

/* Each returns 0 for success. */
#define FUNCTIONS(X)                                                                                                   \
    X(nvmlInit_v2, void)                                                                                               \
    X(nvmlDeviceGetCount_v2, unsigned *)                                                                               \
    X(nvmlDeviceGetHandleByIndex_v2, unsigned, void **)                                                                \
    X(nvmlDeviceGetName, void *, char *, unsigned)                                                                     \
    X(nvmlDeviceGetUUID, void *, char *, unsigned)                                                                     \
    X(nvmlDeviceGetPciInfo_v3, void *, pci_place *)                                                                    \
    X(nvmlDeviceGetComputeRunningProcesses_v2, void *, unsigned *, process *)                                          \
    X(nvmlDeviceGetMPSComputeRunningProcesses_v2, void *, unsigned *, process *)                                       \
    X(nvmlDeviceGetClockInfo, void *, int, unsigned *)                                                                 \
    X(nvmlDeviceGetMaxClockInfo, void *, int, unsigned *)                                                              \
    X(nvmlDeviceGetTemperature, void *, int, unsigned *)                                                               \
    X(nvmlDeviceGetPowerUsage, void *, unsigned *)                                                                     \
    X(nvmlDeviceGetTotalEnergyConsumption, void *, unsigned long long *)                                               \
    X(nvmlDeviceGetUtilizationRates, void *, percentages *)                                                            \
    X(nvmlDeviceGetCurrentClocksThrottleReasons, void *, unsigned long long *)

#define DECLARE(name, ...) static int (*(name))(__VA_ARGS__);
FUNCTIONS(DECLARE)

static struct {
    void *handle;
    unsigned long long energy_mj;
    jsi_reading latest;
} devices[JSI_MAX_DEVICES];

uint32_t jsi_nvml_open(void) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    unsigned all = 0, count = 0;
#define FIND(name, ...) &&((name) = dlsym(library, #name))
    if (!(library FUNCTIONS(FIND)) || nvmlInit_v2() != 0 || nvmlDeviceGetCount_v2(&all) != 0) return 0;
    /* The count includes devices that the job may not open. */
    for (unsigned index = 0; index < all && count < JSI_MAX_DEVICES; index++)
        count += nvmlDeviceGetHandleByIndex_v2(index, &devices[count].handle) == 0;
    return count;
}

size_t jsi_nvml_users(uint32_t device, jsi_device_user users[JSI_MAX_DEVICE_USERS]) {
    process_lister *const listers[] = {nvmlDeviceGetComputeRunningProcesses_v2,
                                       nvmlDeviceGetMPSComputeRunningProcesses_v2};
    size_t count = 0;
    for (size_t i = 0; i < JSI_COUNT(listers); i++) {
        process listed[JSI_MAX_DEVICE_USERS / JSI_COUNT(listers)];
        unsigned length = JSI_COUNT(listed);
        if (listers[i](devices[device].handle, &length, listed) != 0) continue;
        for (const process *each = listed; each < listed + length; each++)
            users[count++] = (jsi_device_user){(pid_t)each->pid, each->memory_bytes};
    }
    return count;
}

static void name(void *handle, jsi_reading *reading) {
    char model[TEXT_BYTES] = "", uuid[TEXT_BYTES] = "";
    pci_place place = {0};
    nvmlDeviceGetName(handle, model, sizeof model);
    nvmlDeviceGetUUID(handle, uuid, sizeof uuid);
    nvmlDeviceGetPciInfo_v3(handle, &place);
    jsi_print(reading->name, sizeof reading->name, JSI_DEVICE_NAME_FORMAT, model, place.bus_id, uuid);
}

static uint32_t reasons_of(unsigned long long nvmls) {
    enum { APPLICATION = 0x2, POWER_CAP = 0x4, HARDWARE = 0x8, HEAT = 0x20 | 0x40, BRAKE = 0x80 };
    return (nvmls & APPLICATION ? JSI_CLOCK_SETTING : 0) | (nvmls & POWER_CAP ? JSI_POWER_CAP : 0) |
           (nvmls & HEAT ? JSI_TOO_HOT : 0) | (nvmls & BRAKE ? JSI_POWER_BRAKE : 0) |
           (nvmls & HARDWARE && !(nvmls & (HEAT | BRAKE)) ? JSI_HARDWARE_SLOWDOWN : 0);
}

const jsi_reading *jsi_nvml_read(uint32_t device) {
    jsi_reading *reading = &devices[device].latest;
    void *handle = devices[device].handle;
    jsi_device_health now = {.end_ns = jsi_now_ns()};
    unsigned long long reasons = 0, energy_mj = 0;
    percentages busy = {0};
    nvmlDeviceGetClockInfo(handle, SM_CLOCK, &now.clock_mhz);
    nvmlDeviceGetMaxClockInfo(handle, SM_CLOCK, &now.highest_clock_mhz);
    nvmlDeviceGetTemperature(handle, DIE_SENSOR, &now.temperature_c);
    nvmlDeviceGetPowerUsage(handle, &now.power_mw);
    nvmlDeviceGetTotalEnergyConsumption(handle, &energy_mj);
    nvmlDeviceGetCurrentClocksThrottleReasons(handle, &reasons);
    now.throttle_reasons = reasons_of(reasons);
    now.busy_percent = nvmlDeviceGetUtilizationRates(handle, &busy) == 0 ? JSI_MIN(busy.kernels, 100) : JSI_BUSY_UNREAD;
    uint64_t gap_ns = now.end_ns - reading->health.end_ns,
             added_mj = jsi_minus_or_zero(energy_mj, devices[device].energy_mj);
    if (energy_mj)
        now.energy_mj =
            devices[device].energy_mj && gap_ns < 2 * JSI_READ_EVERY_NS ? added_mj * JSI_S / gap_ns : now.power_mw;
    if (!reading->name[0]) name(handle, reading);
    devices[device].energy_mj = energy_mj;
    reading->health = now;
    return reading;
}
