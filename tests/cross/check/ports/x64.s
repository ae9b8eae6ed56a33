/* A hand-written entry stub that keeps the general registers, the flags and xmm0 to xmm7. */
    .macro return
    ret
    .endm

    .macro entry fault
    call 2f
  .ifc \fault, leaks-stack
    push (%rsp)
  .endif
  .ifc \fault, changes-flags
    cmp %eax, %eax
  .endif
    jmp 9f
8:  .quad 0
2:
  .ifc \fault, keeps-below-sp
    mov %rax, -136(%rsp)
    mov -136(%rsp), %rax
  .endif
  .ifc \fault, writes-caller-frame
    movq $0, 16(%rsp)
  .endif
  .ifc \fault, loops
3:  jmp 3b
  .endif
  .ifc \fault, bad-instruction
    ud2
  .endif
    pushf
    cld
    .irp reg, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbp
    push %\reg
    .endr
    mov %rsp, %rbp
    sub $144, %rsp
  .ifnc \fault, unaligned
    and $-16, %rsp
  .endif
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 16 * \n(%rsp)
    .endr

    mov 8b(%rip), %rax
    mov 8(%rax), %rdx
    mov (%rax), %rax
  .ifnc \fault, null-call
    test %rax, %rax
    jz 4f
  .endif
    lea 1b(%rip), %rdi
    lea 96(%rbp), %rsi
  .ifc \fault, function-is-site-end
    mov 88(%rbp), %rdi
  .endif
  .ifc \fault, own-return-slot
    lea 88(%rbp), %rsi
  .endif
  .ifc \fault, location-is-copy
    mov (%rsi), %rcx
    lea 128(%rsp), %rsi
    mov %rcx, (%rsi)
  .endif
    .irp wide, wrong-argument-registers, win64, win64-no-shadow-space
  .ifc \fault, \wide
    mov %rdx, %r8
    mov %rsi, %rdx
    mov %rdi, %rcx
    xor %edi, %edi
  .endif
    .endr
  .ifc \fault, win64
    sub $32, %rsp
  .endif
    call *%rax
  .ifc \fault, win64
    add $32, %rsp
  .endif

4:  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16 * \n(%rsp), %xmm\n
    .endr
  .ifc \fault, loses-vector
    movups 16(%rsp), %xmm0
  .endif
    leave
  .ifc \fault, saves-one-register
    lea 64(%rsp), %rsp
  .else
    .irp reg, r11, r10, r9, r8, rdi, rsi, rdx, rcx
    pop %\reg
    .endr
  .endif
    pop %rax
  .ifc \fault, loses-flags
    lea 8(%rsp), %rsp
  .else
    popf
  .endif
    ret
    .endm

    .include "slots.s"
