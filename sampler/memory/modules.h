/* Whose code a return address is in, as far as that decides what an allocation means. Asking takes no lock. */
#pragma once

#include "base/basics.h"

enum { JSI_IN_LIBC = 1, JSI_IN_ALLOCATOR = 2, JSI_IN_TOOL = 4 };

/* Looks at the modules that are loaded now. Only the first call enters the loader's symbol tables, so make that one on
 * the program's thread. False if the program has a malloc inside it, which nothing can precede. */
bool jsi_survey_modules(void);

/* JSI_IN_ flags. */
unsigned jsi_whose_code(const void *address);
