jsi_layer(jsi_launch SOURCES arguments.c environment.c events.c formula.c program.c USES jsi_abi jsi_handover ${CMAKE_DL_LIBS})
jsi_program(jsirun SOURCES check.c jsirun.c report.c site.c USES jsi_launch)

jsi_plugin(jsi-preload SOURCES preload/hooks.c preload/loader.c preload/process.c preload/regions.c preload/route.c
           preload/scan.c preload/stubs.S USES jsi_launch jsi_mpi_symbols)
# Each mapping costs every process of a site its time.
target_link_options(jsi-preload PRIVATE LINKER:-z,noseparate-code)
jsi_plugin(jsi-adapters SOURCES adapters/kokkos.c adapters/nvtx.c USES jsi_launch)
target_include_directories(jsi-adapters PRIVATE ${PROJECT_SOURCE_DIR}/include)

find_path(PAPI_INCLUDE_DIR papi.h)
find_path(PFM_INCLUDE_DIR perfmon/pfmlib.h)
find_library(PAPI_LIBRARY papi)
find_library(PFM_LIBRARY pfm)
if(PAPI_INCLUDE_DIR AND PFM_INCLUDE_DIR AND PAPI_LIBRARY AND PFM_LIBRARY)
    jsi_plugin(jsi-papi SOURCES papi.c USES jsi_launch ${PAPI_LIBRARY} ${PFM_LIBRARY})
    target_include_directories(jsi-papi SYSTEM PRIVATE ${PAPI_INCLUDE_DIR} ${PFM_INCLUDE_DIR})
else()
    message(STATUS "PAPI or libpfm was not found: --events and --trigger will count nothing")
endif()

if(TARGET jsi-openmp)
    jsi_plugin(jsi-openmp-preload SOURCES openmp/imports.c openmp/late.c openmp/preload.c openmp/repairs.c
               USES jsi_launch Threads::Threads)
    target_link_options(jsi-openmp-preload PRIVATE LINKER:-z,initfirst)
endif()
set_property(SOURCE check.c openmp/preload.c APPEND
             PROPERTY COMPILE_DEFINITIONS "JSI_LLVM_RUNTIME=\"$<$<BOOL:${LIBOMP}>:${LIBOMP}>\"")
