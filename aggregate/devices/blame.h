/* What the devices add to the diagnosis: slow kernels, and the truth about time that the host only waited. */
#pragma once

#include "aggregate/diagnosis/findings.h"

/* Marks the episodes that are a device's doing, and adds one for each slow spell of a kernel that none covers. */
void jsi_blame_devices(jsi_job *job, double least_ns, jsi_table *episodes);

/* For findings whose cause is the device. */
void jsi_device_reason(const jsi_job *job, const jsi_finding *finding, char *text, size_t size);
void jsi_add_device_evidence(const jsi_job *job, const jsi_episode *lead, json_t *lines);
void jsi_name_kernel(const jsi_job *job, const jsi_episode *lead, json_t *anomaly);
