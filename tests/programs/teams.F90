! Adds up 1 to 100 in ten parallel loops.
program teams
  implicit none
  integer :: step, i, total
  total = 0
  do step = 1, 10
    !$omp parallel do num_threads(2) schedule(dynamic) reduction(+:total)
    do i = 1, 100
      total = total + i
    end do
  end do
  print '(I0)', total
end program
