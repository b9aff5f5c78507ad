/* The process' mounts, as the kernel lists them. Nothing here touches the file systems themselves. For the helper. */
#pragma once

#include "base/basics.h"

typedef struct {
    uint64_t device;
    const char *root, *place, *type, *options; /* the part of the file system that is mounted, and where */
} jsi_mount;

/* Stops once `visit` is true. */
void jsi_each_mount(bool (*visit)(const jsi_mount *mount, void *context), void *context);

/* Like `/scratch (lustre)`, for a file on that device. It is never left empty. */
void jsi_describe_mount(uint64_t device, const char *path, char *into, size_t size);
