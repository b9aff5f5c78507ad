foreach(mpi IN LISTS bench_mpis)
    add_executable(path_cost_${mpi} path_cost.c)
    target_link_libraries(path_cost_${mpi} PRIVATE jsi_base mpi::${mpi})
endforeach()
