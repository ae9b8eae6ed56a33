/* Assembles the `entry` macro of the including file once for each fault, in slots of 1024 bytes:
 * a name, the size of the entry code, the offset of its `cells` word, the code, and a return.
 * The test writes the address of {entry hook, user} to `cells`. */
    .irp fault, none, own-return-slot, wrong-argument-registers, unaligned, saves-one-register, null-call, function-is-site-end, loses-flags, changes-flags, loses-vector, writes-caller-frame, leaks-stack, keeps-below-sp, location-is-copy, loops, bad-instruction, drops-thumb-bit, win64, win64-no-shadow-space
    .balign 1024, 0
    .asciz "\fault"
    .balign 32, 0
    .long 9f - 1f, 8f - 1f, 0, 0
1:  entry \fault
9:  return
    .endr
    .balign 1024, 0
