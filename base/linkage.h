/* Changes where a loaded module's calls to other modules lead. */
#pragma once

#include <link.h>

/* Points each function that the module imports at what `target_for` gives for its name, unless that is null. */
void jsi_redirect_imports(const struct dl_phdr_info *module, void *(*target_for)(const char *name, const void *context),
                          const void *context);
