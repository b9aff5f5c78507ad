! A library for extension.c.
subroutine step() bind(c)
    use mpi
    implicit none
    logical :: started
    integer :: result
    call MPI_Initialized(started, result)
    if (.not. started) call MPI_Init(result)
    call MPI_Barrier(MPI_COMM_WORLD, result)
    if (result /= MPI_SUCCESS) stop 9
end subroutine
