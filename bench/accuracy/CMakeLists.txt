if(TARGET mpi::openmpi)
    foreach(program workloads held_out)
        add_executable(${program} ${program}.c program.c)
        target_link_libraries(${program} PRIVATE mpi::openmpi m)
    endforeach()
    add_library(plant MODULE plant.c)
    set_target_properties(workloads held_out plant PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench
                                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()
