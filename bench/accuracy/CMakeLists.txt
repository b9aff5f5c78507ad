if(TARGET mpi::openmpi)
    add_executable(workloads workloads.c)
    target_link_libraries(workloads PRIVATE mpi::openmpi m)
    # It is preloaded into the launcher's children too, so it takes MPI's header and not its library.
    add_library(plant MODULE plant.c)
    target_include_directories(plant SYSTEM PRIVATE $<TARGET_PROPERTY:mpi::openmpi,INTERFACE_INCLUDE_DIRECTORIES>)
    target_link_libraries(plant PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(workloads plant PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench
                                                     LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()
