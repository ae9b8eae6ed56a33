/* A hand-written entry stub that keeps the general registers, the flags and q0 to q7. */
    .macro return
    ret
    .endm

    .macro pairs op
    \op x2, x3, [sp, #16]
    \op x4, x5, [sp, #32]
    \op x6, x7, [sp, #48]
    \op x8, x9, [sp, #64]
    \op x10, x11, [sp, #80]
    \op x12, x13, [sp, #96]
    \op x14, x15, [sp, #112]
    \op x16, x17, [sp, #128]
    \op x1, x18, [sp, #144]
    .endm

    .macro vectors op
    \op q0, q1, [sp, #176]
    \op q2, q3, [sp, #208]
    \op q4, q5, [sp, #240]
    \op q6, q7, [sp, #272]
    .endm

    .macro entry fault
    str x30, [sp, #-16]!
    bl 2f
    ldr x30, [sp], #16
  .ifc \fault, leaks-stack
    sub sp, sp, #16
  .endif
  .ifc \fault, changes-flags
    cmp x0, x0
  .endif
    b 9f
    .balign 8
8:  .quad 0
2:
  .ifc \fault, keeps-below-sp
    stur x0, [sp, #-8]
    ldur x0, [sp, #-8]
  .endif
  .ifc \fault, writes-caller-frame
    str x0, [sp, #16]
  .endif
  .ifc \fault, loops
3:  b 3b
  .endif
  .ifc \fault, bad-instruction
    udf #0
  .endif
    sub sp, sp, #320
    str x0, [sp]
    pairs stp
    vectors stp
    mrs x0, nzcv
    str x0, [sp, #160]
    str x30, [sp, #312]

    ldr x3, 8b
    ldp x3, x2, [x3]
  .ifnc \fault, null-call
    cbz x3, 4f
  .endif
    adr x0, 1b
    add x1, sp, #320
  .ifc \fault, function-is-site-end
    mov x0, x30
  .endif
  .ifc \fault, own-return-slot
    add x1, sp, #312
  .endif
  .ifc \fault, location-is-copy
    ldr x4, [x1]
    add x1, sp, #168
    str x4, [x1]
  .endif
  .ifc \fault, wrong-argument-registers
    mov x2, x1
    mov x1, x0
    mov x0, sp
  .endif
  .ifc \fault, unaligned
    sub sp, sp, #8
    blr x3
    add sp, sp, #8
  .else
    blr x3
  .endif

4:  ldr x30, [sp, #312]
    ldr x0, [sp, #160]
  .ifnc \fault, loses-flags
    msr nzcv, x0
  .endif
    vectors ldp
  .ifc \fault, loses-vector
    mov v0.16b, v1.16b
  .endif
  .ifnc \fault, saves-one-register
    pairs ldp
  .endif
    ldr x0, [sp]
    add sp, sp, #320
    ret
    .endm

    .include "slots.s"
