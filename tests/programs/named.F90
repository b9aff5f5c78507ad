program named
    use jsi
    implicit none
    character(len=20) :: name = "padded"
    integer :: step
    do step = 1, 7
        call jsi_region_begin(name)
        call jsi_region_end("padded")
    end do
end program
