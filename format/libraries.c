#include "format/libraries.h"

#include "base/text.h"

bool jsi_is_inside_mpi(const char *file) {
    static const char *const prefixes[] = {"libmpi.",      "libmpich",      "libmpi_abi.", "libmpi_gnu", "libmpi_cray",
                                           "libmpi_intel", "libmpi_nvidia", "libmpi_aocc", "libmpi_amd", "libmpi_ibm.",
                                           "libopen-pal",  "mca_",          "libmca_",     "libucp.",    "libuct",
                                           "libucs.",      "libfabric"};
    for (size_t i = 0; i < JSI_COUNT(prefixes); i++)
        if (jsi_starts_with(file, prefixes[i])) return true;
    return false;
}

bool jsi_is_wrappers(const char *file) {
    return jsi_is_word(file, "libjsi-openmpi.so") || jsi_is_word(file, "libjsi-mpich.so") ||
           jsi_is_word(file, "libjsi-standard.so");
}
