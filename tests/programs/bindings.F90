! The same calls through each Fortran binding, chosen with -DHEADER, -DMODULE or -DF08. On two ranks.
program bindings
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#if defined(HEADER)
  include 'mpif.h'
#endif
#if defined(F08)
  type(MPI_Request) :: requests(2)
  type(MPI_Datatype) :: copy
#else
  integer :: requests(2), copy
#endif
  interface
    integer function c_finalize() bind(C, name='MPI_Finalize')
    end function c_finalize
  end interface
  integer :: rank, round, error
  double precision, asynchronous :: outgoing(5), incoming(5), sums(3)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  outgoing = rank
  do round = 1, 20
    call MPI_Irecv(incoming, 5, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(outgoing, 5, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    call MPI_Barrier(MPI_COMM_WORLD, error) ! one barrier
    sums = 1
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, sums, 1, MPI_DOUBLE_PRECISION, MPI_COMM_WORLD, error)
    call MPI_Barrier(MPI_COMM_WORLD, error) ! another barrier
    if (any(incoming /= 1 - rank)) stop 9
  end do
  call MPI_Type_dup(MPI_INTEGER, copy, error)
  call MPI_Type_free(copy, error)
  error = c_finalize() ! from C, after calls that are wrapped but not counted
end program bindings
