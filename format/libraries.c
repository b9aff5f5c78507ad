#include "format/libraries.h"

#include "base/text.h"

bool jsi_is_inside_mpi(const char *file) {
    static const char *const prefixes[] = {"libmpi.", "libmpich", "libopen-pal", "mca_",     "libmca_",
                                           "libucp.", "libuct",   "libucs.",     "libfabric"};
    for (size_t i = 0; i < JSI_COUNT(prefixes); i++)
        if (jsi_starts_with(file, prefixes[i])) return true;
    return false;
}
