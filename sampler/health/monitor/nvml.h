/* The host's devices, through NVML. */
#pragma once

#include "sampler/health/reading.h"

#include <sys/types.h>

/* Returns how many there are, which is none where NVML is missing. They are numbered from 0. */
uint32_t jsi_nvml_open(void);

typedef struct {
    pid_t pid;
    uint64_t memory_bytes;
} jsi_device_user;

enum { JSI_MAX_DEVICE_USERS = 512 };

/* The processes that have a context on the device. Returns their number. */
size_t jsi_nvml_users(uint32_t device, jsi_device_user users[JSI_MAX_DEVICE_USERS]);

/* Valid until the device's next. */
const jsi_reading *jsi_nvml_read(uint32_t device);
