/* Entry stubs as a JIT's author would write them: each is reached by a call at the function's first
 * byte, saves its registers and calls hand_hook. They trust the stack to be aligned, and do not
 * guard against a hook that runs hooked code. */
        .intel_syntax noprefix

.macro  call_hook above
        mov     rdi, [rsp + \above]
        sub     rdi, 5
        lea     rsi, [rsp + \above + 8]
        mov     rdx, [rip + hand_user]
        call    [rip + hand_hook]
.endm

.macro  stub name
        .p2align 6
        .globl  \name
\name:
.endm

        .text
stub    hand_empty
        ret

stub    hand_declared
        push    rdi
        push    rdi
        call_hook 16
        pop     rdi
        pop     rdi
        ret

stub    hand_abi
        .irp    reg, rax, rdx, rcx, rsi, rdi, r8, r9, r10
        push    \reg
        .endr
        sub     rsp, 128
        .irp    n, 0, 1, 2, 3, 4, 5, 6, 7
        movaps  [rsp + 16 * \n], xmm\n
        .endr
        call_hook 192
        .irp    n, 0, 1, 2, 3, 4, 5, 6, 7
        movaps  xmm\n, [rsp + 16 * \n]
        .endr
        add     rsp, 128
        .irp    reg, r10, r9, r8, rdi, rsi, rcx, rdx, rax
        pop     \reg
        .endr
        ret

/* As the dynamic linker's resolver does it, with the flags and errno too. */
stub    hand_default
        pushfq
        .irp    reg, rax, rdx, rcx, rsi, rdi, r8, r9, r10, r11, rbp
        push    \reg
        .endr
        mov     rbp, rsp
        sub     rsp, 2752
        and     rsp, -64
        mov     rax, [rip + hand_errno]
        mov     eax, [rax]
        mov     [rsp + 2688], eax
        xor     edx, edx
        .irp    n, 0, 1, 2, 3, 4, 5, 6, 7
        mov     [rsp + 512 + 8 * \n], rdx
        .endr
        mov     eax, 0xe7
        xsavec  [rsp]
        mov     rdi, [rbp + 88]
        sub     rdi, 5
        lea     rsi, [rbp + 96]
        mov     rdx, [rip + hand_user]
        call    [rip + hand_hook]
        mov     eax, 0xe7
        xor     edx, edx
        xrstor  [rsp]
        mov     rax, [rip + hand_errno]
        mov     ecx, [rsp + 2688]
        mov     [rax], ecx
        mov     rsp, rbp
        .irp    reg, rbp, r11, r10, r9, r8, rdi, rsi, rcx, rdx, rax
        pop     \reg
        .endr
        popfq
        ret

        .section .note.GNU-stack, "", @progbits
