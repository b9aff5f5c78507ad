! Names regions of a program for JSI. Compile this file with the program; before glibc 2.34, link with -ldl. It does
! nothing unless the program runs under jsirun.
!
!     use jsi
!     call jsi_region_begin("solve")
!     call jsi_region_end("solve")
module jsi
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: jsi_region_begin, jsi_region_end

    abstract interface
        subroutine region_function(name) bind(c)
            import :: c_char
            character(kind=c_char), intent(in) :: name(*)
        end subroutine
    end interface

    interface
        function dlsym(library, name) bind(c, name="dlsym")
            import :: c_char, c_funptr, c_ptr
            type(c_ptr), value :: library
            character(kind=c_char), intent(in) :: name(*)
            type(c_funptr) :: dlsym
        end function
    end interface

    ! 0 until it has been looked up, and -1 where it is absent. One word each, so threads need no lock.
    integer(c_intptr_t), volatile, save :: begin_address = 0, end_address = 0

contains

    recursive subroutine jsi_region_begin(name)
        character(*), intent(in) :: name
        if (begin_address == 0) begin_address = address_of("jsi_region_begin_v1")
        call pass_on(begin_address, name)
    end subroutine

    recursive subroutine jsi_region_end(name)
        character(*), intent(in) :: name
        if (end_address == 0) end_address = address_of("jsi_region_end_v1")
        call pass_on(end_address, name)
    end subroutine

    recursive integer(c_intptr_t) function address_of(symbol) result(address)
        character(*), intent(in) :: symbol
        address = transfer(dlsym(c_null_ptr, symbol // c_null_char), address)
        if (address == 0) address = -1
    end function

    recursive subroutine pass_on(address, name)
        integer(c_intptr_t), value :: address
        character(*), intent(in) :: name
        character(kind=c_char, len=256) :: text
        procedure(region_function), pointer :: target_function
        integer :: length
        if (address == -1) return
        length = min(len_trim(name), len(text) - 1)
        text(:length) = name(:length)
        text(length + 1:length + 1) = c_null_char
        call c_f_procpointer(transfer(address, c_null_funptr), target_function)
        call target_function(text)
    end subroutine
end module
