/* The exported MPI functions. Each jumps through its slot in jsi_targets without touching the arguments or the stack,
 * so one library serves every MPI. Until jsi_bind(index, return address) has filled a slot, the entry calls that. A
 * Fortran entry of a recorded function also leaves its return address at jsi_fortran_caller_offset in the thread's
 * storage. */

#define C_ENTRY(index, name) entry index, name, 0;
#define FORTRAN_ENTRY(index, name, recorded) entry index, name, recorded;

    .globl jsi_targets
    .hidden jsi_targets, jsi_bind, jsi_fortran_caller_offset
    .data
    .p2align 3
jsi_targets:
    .text

/* Entries come in the order of their slots. The many Fortran ones start as 0, which needs no relocation. */
.macro slot fortran, unbound
    .pushsection .data
.if \fortran
    .quad 0
.else
    .quad \unbound
.endif
    .popsection
.endm

#if defined(__x86_64__)

.macro entry index, name, fortran
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
    slot \fortran, 1f
.if \fortran
    mov jsi_targets + 8 * \index(%rip), %r11
    test %r11, %r11
    jnz enter_fortran
.else
    jmp *jsi_targets + 8 * \index(%rip)
.endif
1:  mov $\index, %r11d
    mov $\fortran, %r10d
    jmp bind
    .cfi_endproc
    .size \name, . - \name
.endm

enter_fortran:
    .cfi_startproc
    mov jsi_fortran_caller_offset(%rip), %r10
    mov (%rsp), %rax
    mov %rax, %fs:(%r10)
    jmp *%r11
    .cfi_endproc

/* No MPI function takes a floating-point argument by value. */
bind:
    .cfi_startproc
.irp register, rdi, rsi, rdx, rcx, r8, r9, r10
    push %\register
    .cfi_adjust_cfa_offset 8
.endr
    mov %r11d, %edi
    mov 56(%rsp), %rsi
    call jsi_bind
    mov %rax, %r11
.irp register, r10, r9, r8, rcx, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
.endr
    test %r10d, %r10d
    jnz enter_fortran
    jmp *%r11
    .cfi_endproc

#elif defined(__aarch64__)

.macro entry index, name, fortran
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
    slot \fortran, 1f
    adrp x16, jsi_targets + 8 * \index
    ldr x16, [x16, :lo12:jsi_targets + 8 * \index]
.if \fortran
    cbz x16, 1f
    b enter_fortran
.else
    br x16
.endif
1:  mov x16, \index
    mov x17, \fortran
    b bind
    .cfi_endproc
    .size \name, . - \name
.endm

enter_fortran:
    .cfi_startproc
    adrp x17, jsi_fortran_caller_offset
    ldr x17, [x17, :lo12:jsi_fortran_caller_offset]
    mrs x9, tpidr_el0
    str x30, [x9, x17]
    br x16
    .cfi_endproc

bind:
    .cfi_startproc
    stp x17, x30, [sp, -80]!
    .cfi_def_cfa_offset 80
    .cfi_offset x30, -72
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    mov x0, x16
    mov x1, x30
    bl jsi_bind
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 64]
    ldp x17, x30, [sp], 80
    .cfi_def_cfa_offset 0
    .cfi_restore x30
    cbnz x17, enter_fortran
    br x16
    .cfi_endproc

#endif

#include "entries.h"

    .section .note.GNU-stack, "", %progbits
