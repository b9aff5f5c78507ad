/* Touches another user's run with that user's rights, so that nothing in it can lead anywhere else. */
#pragma once

#include "base/bytes.h"

#include <sys/stat.h>

/* For good. True too where this process is not root's, and has no rights to give up. */
bool jsi_become_owner(const struct stat *folder);

typedef void jsi_owners_work(const void *context, jsi_buffer *out);

/* Does the work here if the folder is the caller's own. Otherwise a process does it that has the owner's rights, and
 * time and memory in proportion to `size_bytes`. If that fails, `out` is left empty. */
void jsi_do_as_owner(const struct stat *folder, uint64_t size_bytes, jsi_owners_work *work, const void *context,
                     jsi_buffer *out);
