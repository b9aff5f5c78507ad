/* Stands in for NVML, with its real header, on a host with four devices of which the job may not open the second. Files
 * in the working folder give the state: `users3` has a line of pid and bytes for each process on device 3, `hot3` and
 * `idle3` speak for themselves, and `nvml_crashes` and `nvml_hangs` for the driver. */
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { DEVICES = 4, FORBIDDEN = 1, WITHOUT_ENERGY = 3 };

static char devices[DEVICES];

static unsigned index_of(nvmlDevice_t device) { return (unsigned)((char *)device - devices); }

static const char *file_of(nvmlDevice_t device, const char *state) {
    static char name[32];
    snprintf(name, sizeof name, "%s%u", state, index_of(device));
    return name;
}

static int is(nvmlDevice_t device, const char *state) { return access(file_of(device, state), F_OK) == 0; }

/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): the signatures are the vendor's */
nvmlReturn_t nvmlInit(void) {
    FILE *starts = fopen("nvml_starts", "a");
    fprintf(starts, "%d\n", getpid());
    fclose(starts);
    if (access("nvml_crashes", F_OK) == 0) abort();
    while (access("nvml_hangs", F_OK) == 0) sleep(1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *deviceCount) { return *deviceCount = DEVICES, NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device) {
    if (index == FORBIDDEN) return NVML_ERROR_NO_PERMISSION;
    return *device = (nvmlDevice_t)(void *)&devices[index], NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
    return snprintf(name, length, "Fast 9000"), NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length) {
    snprintf(uuid, length, "GPU-0X1X2X3X-4X5X-6X7X-8X9X-aXbXcXdXeXfX");
    for (; *uuid; uuid++)
        if (*uuid == 'X') *uuid = (char)('0' + index_of(device));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    *pci = (nvmlPciInfo_t){.bus = 0xb0 + index_of(device)};
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, NVML_DEVICE_PCI_BUS_ID_LEGACY_FMT, 0, pci->bus, 0);
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, 0, pci->bus, 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_v2_t *infos) {
    FILE *users = fopen(file_of(device, "users"), "r");
    *infoCount = 0;
    infos[(*infoCount)++] = (nvmlProcessInfo_v2_t){1, 1ULL << 40, -1U, -1U};
    for (char line[64], *bytes; users && fgets(line, sizeof line, users); ++*infoCount) {
        infos[*infoCount] = (nvmlProcessInfo_v2_t){strtoul(line, &bytes, 10), 0, -1U, -1U};
        infos[*infoCount].usedGpuMemory = strtoull(bytes, NULL, 10);
    }
    if (users) fclose(users);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *infoCount,
                                                        nvmlProcessInfo_v2_t *infos) {
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock) {
    return *clock = is(device, "hot") ? 600 : 1800, type == NVML_CLOCK_SM ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock) {
    return *clock = 1800, NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType, unsigned *temp) {
    return *temp = is(device, "hot") ? 91 : 60, NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power) { return *power = 300000, NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy) {
    struct timespec now;
    if (index_of(device) == WITHOUT_ENERGY) return NVML_ERROR_NOT_SUPPORTED;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return *energy = 300 * (now.tv_sec * 1000ULL + now.tv_nsec / 1000000), NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization) {
    return *utilization = (nvmlUtilization_t){is(device, "idle") ? 10 : 90, 33}, NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long *clocksThrottleReasons) {
    const unsigned long long heat = nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown;
    return *clocksThrottleReasons = is(device, "hot") ? heat : nvmlClocksEventReasonGpuIdle, NVML_SUCCESS;
}
/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
