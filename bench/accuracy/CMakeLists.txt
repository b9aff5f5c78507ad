if(TARGET mpi::openmpi)
    add_executable(workloads workloads.c)
    target_link_libraries(workloads PRIVATE mpi::openmpi m)
    add_library(plant MODULE plant.c)
    set_target_properties(workloads plant PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench
                                                     LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()
