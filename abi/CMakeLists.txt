add_library(jsi_abi INTERFACE)
jsi_share_headers(jsi_abi INTERFACE)

# What links jsi_abi_NAME gets that ABI from abi/mpi.h.
set(JSI_ABIS openmpi mpich standard)
foreach(abi IN LISTS JSI_ABIS)
    add_library(jsi_abi_${abi} INTERFACE)
    target_link_libraries(jsi_abi_${abi} INTERFACE jsi_abi)
    target_compile_definitions(jsi_abi_${abi} INTERFACE JSI_ABI_HEADER="abi/${abi}.h" JSI_ABI_${abi})
endforeach()
set(JSI_ABIS ${JSI_ABIS} PARENT_SCOPE)

# Measuring needs no MPI at build time. The one that is found here is for `jsireport --mpi`, which has no program to
# bring one. Its file is read from a linked program, since a compiler that is itself the wrapper names no library.
find_package(MPI COMPONENTS C)
set(built_with "")
if(MPI_C_FOUND)
    file(CONFIGURE OUTPUT probe.c CONTENT "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0); }\n")
    try_compile(linked ${CMAKE_CURRENT_BINARY_DIR}/probe.build ${CMAKE_CURRENT_BINARY_DIR}/probe.c
                LINK_LIBRARIES MPI::MPI_C COPY_FILE ${CMAKE_CURRENT_BINARY_DIR}/probe)
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${CMAKE_CURRENT_BINARY_DIR}/probe OUTPUT_VARIABLE dynamic)
    if(dynamic MATCHES "NEEDED +(libmpi[^\n]*)")
        set(built_with ${CMAKE_MATCH_1})
        list(TRANSFORM MPI_C_LIBRARIES REPLACE "/[^/]*$" "" OUTPUT_VARIABLE folders)
        find_file(library ${built_with} PATHS ${folders} NO_DEFAULT_PATH NO_CACHE)
        if(library)
            set(built_with ${library})
        endif()
    else()
        message(WARNING "The MPI that was found is no shared library. Programs that link it statically run unmeasured")
    endif()
endif()
target_compile_definitions(jsi_abi INTERFACE JSI_BUILD_MPI="${built_with}")
