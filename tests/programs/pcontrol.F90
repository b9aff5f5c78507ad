! Five barriers, of which the second and the fourth are inside regions.
program pcontrol
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  implicit none
  integer :: step, status
  call MPI_Init(status)
  do step = 1, 5
    if (mod(step, 2) == 0) call MPI_Pcontrol(1)
    call MPI_Barrier(MPI_COMM_WORLD, status)
    call MPI_Pcontrol(0)
  end do
  call MPI_Finalize(status)
end program
