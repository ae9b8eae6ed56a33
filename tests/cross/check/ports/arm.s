/* A hand-written entry stub that keeps the general registers, the flags and d0 to d7. */
    .syntax unified
    .arm

    .macro return
    bx lr
    .endm

    .macro entry fault
    push {lr}
    adr lr, 5f /* the assembler would leave a bl to the linker */
    b 2f
5:  pop {lr}
  .ifc \fault, leaks-stack
    sub sp, #8
  .endif
  .ifc \fault, drops-thumb-bit
    bic lr, #1
  .endif
  .ifc \fault, changes-flags
    cmp r0, r0
  .endif
    b 9f
8:  .long 0
2:
  .ifc \fault, keeps-below-sp
    str r0, [sp, #-4]
    ldr r0, [sp, #-4]
  .endif
  .ifc \fault, writes-caller-frame
    str r0, [sp, #4]
  .endif
  .ifc \fault, loops
3:  b 3b
  .endif
  .ifc \fault, bad-instruction
    udf #0
  .endif
    push {r0-r5, ip, lr}
    mrs r5, apsr
    mov r4, sp
    vpush {d0-d7}
    sub r0, sp, #8
  .ifnc \fault, unaligned
    bic r0, #7
  .endif
    mov sp, r0

    ldr r3, 8b
    ldr r2, [r3, #4]
    ldr r3, [r3]
  .ifnc \fault, null-call
    cmp r3, #0
    beq 4f
  .endif
    adr r0, 1b
    add r1, r4, #32
  .ifc \fault, function-is-site-end
    mov r0, lr
  .endif
  .ifc \fault, own-return-slot
    add r1, r4, #28
  .endif
  .ifc \fault, location-is-copy
    ldr ip, [r1]
    str ip, [sp]
    mov r1, sp
  .endif
  .ifc \fault, wrong-argument-registers
    mov r2, r1
    mov r1, r0
    mov r0, r4
  .endif
    blx r3

4:  sub sp, r4, #64
    vpop {d0-d7}
  .ifc \fault, loses-vector
    vmov.f64 d0, d1
  .endif
  .ifnc \fault, loses-flags
    msr apsr_nzcvqg, r5
  .endif
  .ifc \fault, saves-one-register
    ldr r0, [sp], #16
    pop {r4, r5, ip, pc}
  .else
    pop {r0-r5, ip, pc}
  .endif
    .endm

    .include "slots.s"
