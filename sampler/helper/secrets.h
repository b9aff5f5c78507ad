/* Keeps passwords and their like out of the command line that a measurement stores. */
#pragma once

#include "base/basics.h"

/* `words` are `length` bytes of arguments, each ending in NUL, as in /proc/self/cmdline. Writes them with spaces
 * between, and with *** for the value of an option or assignment that is named like a secret, and for the credentials
 * in a URL. */
void jsi_mask_secrets(const char *words, size_t length, char *into, size_t size);
