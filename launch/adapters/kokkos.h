/* How Kokkos is told of the library in this folder, which turns its regions and NVTX's ranges into named regions. */
#pragma once

#define JSI_ADAPTERS_NAME "libjsi-adapters.so"
#define JSI_KOKKOS_VARIABLE "KOKKOS_TOOLS_LIBS"
#define JSI_OLDER_KOKKOS_VARIABLE "KOKKOS_PROFILE_LIBRARY"
