/* The stubs, and two targets for them: see hooks.h. None changes an argument or the stack, so they serve every MPI. */
#include "launch/preload/hooks.h"

.macro function name
    .globl \name
    .hidden \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

    .hidden jsi_hooks, jsi_targets, jsi_route, jsi_caller_offset
    .text
    .set index, 0

#if defined(__x86_64__)

function jsi_stubs
.rept JSI_MAX_HOOKS
    mov $index, %r11d
    jmp *jsi_targets + 8 * index(%rip)
    .balign JSI_STUB_BYTES, 0xcc
    .set index, index + 1
.endr
end jsi_stubs

function jsi_note_caller
    mov jsi_caller_offset(%rip), %r10
    mov (%rsp), %rax
    mov %rax, %fs:(%r10)
    shl $5, %r11
    lea jsi_hooks(%rip), %r10
    jmp *(%r10, %r11)
end jsi_note_caller

/* MPI_Pcontrol takes any arguments, so the floating-point registers and their count in rax are kept too. */
function jsi_ask_route
.irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r11
    push %\register
    .cfi_adjust_cfa_offset 8
.endr
    sub $72, %rsp
    .cfi_adjust_cfa_offset 72
.irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movsd %xmm\number, 8 * \number(%rsp)
.endr
    mov %rdi, %rdx
    mov 136(%rsp), %rsi
    mov %r11d, %edi
    call jsi_route
    mov %rax, %r10
.irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movsd 8 * \number(%rsp), %xmm\number
.endr
    add $72, %rsp
    .cfi_adjust_cfa_offset -72
.irp register, r11, rax, r9, r8, rcx, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
.endr
    jmp *%r10
end jsi_ask_route

function jsi_thread_pointer
    mov %fs:0, %rax
    ret
end jsi_thread_pointer

#elif defined(__aarch64__)

function jsi_stubs
.rept JSI_MAX_HOOKS
    mov x17, index
    adrp x16, jsi_targets + 8 * index
    ldr x16, [x16, :lo12:jsi_targets + 8 * index]
    br x16
    .set index, index + 1
.endr
end jsi_stubs

function jsi_note_caller
    adrp x16, jsi_caller_offset
    ldr x16, [x16, :lo12:jsi_caller_offset]
    mrs x9, tpidr_el0
    str x30, [x9, x16]
    adrp x16, jsi_hooks
    add x16, x16, :lo12:jsi_hooks
    add x16, x16, x17, lsl 5
    ldr x16, [x16]
    br x16
end jsi_note_caller

/* MPI_Pcontrol takes any arguments, so the floating-point registers are kept too. */
function jsi_ask_route
    stp x17, x30, [sp, -144]!
    .cfi_def_cfa_offset 144
    .cfi_offset x30, -136
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    stp d0, d1, [sp, 80]
    stp d2, d3, [sp, 96]
    stp d4, d5, [sp, 112]
    stp d6, d7, [sp, 128]
    mov x2, x0
    mov x1, x30
    mov x0, x17
    bl jsi_route
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 64]
    ldp d0, d1, [sp, 80]
    ldp d2, d3, [sp, 96]
    ldp d4, d5, [sp, 112]
    ldp d6, d7, [sp, 128]
    ldp x17, x30, [sp], 144
    .cfi_def_cfa_offset 0
    .cfi_restore x30
    br x16
end jsi_ask_route

function jsi_thread_pointer
    mrs x0, tpidr_el0
    ret
end jsi_thread_pointer

#endif

    .section .note.GNU-stack, "", %progbits
