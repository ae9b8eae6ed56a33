/* A hand-written entry stub that keeps the general registers, the flags and xmm0 to xmm7. */
    .macro return
    ret
    .endm

    .macro entry fault
    call 2f
  .ifc \fault, leaks-stack
    push (%esp)
  .endif
  .ifc \fault, changes-flags
    cmp %eax, %eax
  .endif
    jmp 9f
8:  .long 0
2:
  .ifc \fault, keeps-below-sp
    mov %eax, -4(%esp)
    mov -4(%esp), %eax
  .endif
  .ifc \fault, writes-caller-frame
    movl $0, 8(%esp)
  .endif
  .ifc \fault, loops
3:  jmp 3b
  .endif
  .ifc \fault, bad-instruction
    ud2
  .endif
    pushf
    cld
    .irp reg, eax, ecx, edx, ebp
    push %\reg
    .endr
    mov %esp, %ebp
    sub $160, %esp
  .ifnc \fault, unaligned
    and $-16, %esp
  .endif
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 16 + 16 * \n(%esp)
    .endr

    mov 20(%ebp), %ecx
    sub $5, %ecx
    mov (8b - 1b)(%ecx), %eax
    mov 4(%eax), %edx
    mov %edx, 8(%esp)
    mov (%eax), %eax
  .ifnc \fault, null-call
    test %eax, %eax
    jz 4f
  .endif
    lea 24(%ebp), %edx
  .ifc \fault, function-is-site-end
    mov 20(%ebp), %ecx
  .endif
  .ifc \fault, own-return-slot
    lea 20(%ebp), %edx
  .endif
  .ifc \fault, location-is-copy
    push (%edx)
    pop 144(%esp)
    lea 144(%esp), %edx
  .endif
  .ifnc \fault, wrong-argument-registers
    mov %ecx, (%esp)
    mov %edx, 4(%esp)
  .endif
    call *%eax

4:  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16 + 16 * \n(%esp), %xmm\n
    .endr
  .ifc \fault, loses-vector
    movups 32(%esp), %xmm0
  .endif
    leave
  .ifc \fault, saves-one-register
    lea 8(%esp), %esp
  .else
    pop %edx
    pop %ecx
  .endif
    pop %eax
  .ifc \fault, loses-flags
    lea 4(%esp), %esp
  .else
    popf
  .endif
    ret
    .endm

    .include "slots.s"
