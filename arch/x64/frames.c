#include "arch/x86/frames.h"

static bool x64_plan(const jts_frame *frame, jts_prologue_plan *plan)
{
    return jts_x86_plan_prologue(&jts_arch_x64, frame, plan);
}

static jts_guess_kind x64_guess(const uint8_t *code, size_t size, bool thumb,
                                jts_frame_guess *guess)
{
    (void)thumb;
    return jts_x86_guess_frame(&jts_arch_x64, code, size, guess);
}

static void x64_emit_exit(jts_exit_wrapper *wrapper, const jts_exit_call *call)
{
    jts_x86_emit_exit(&jts_arch_x64, wrapper, call);
}

static const uint8_t x64_context_slots[] = {
    JTS_X64_R8,  JTS_X64_R9,  JTS_X64_R10, JTS_X64_R11, JTS_X64_R12,   JTS_X64_R13,
    JTS_X64_R14, JTS_X64_R15, JTS_X64_RDI, JTS_X64_RSI, JTS_X64_RBP,   JTS_X64_RBX,
    JTS_X64_RDX, JTS_X64_RAX, JTS_X64_RCX, JTS_X64_RSP, JTS_REG_RETURN};

static const jts_signal_frame x64_signal_frames[] = {
    /* mov rax, rt_sigreturn; syscall */
    {{0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f},
     8,
     40,
     x64_context_slots,
     JTS_COUNT(x64_context_slots)}};

const jts_arch_frames jts_x64_frames = {
    .return_column = 16,
    .address_mask = UINT64_MAX,
    .records_are_uniform = true,
    .plan = x64_plan,
    .guess = x64_guess,
    .is_return = jts_x86_is_return,
    .ends_in_call = jts_x86_ends_in_call,
    .signal_frames = x64_signal_frames,
    .signal_frame_count = JTS_COUNT(x64_signal_frames),
    .emit_exit = x64_emit_exit,
    .exit_second_fp = JTS_REG_NONE,
};

#ifdef __x86_64__
__asm__(".pushsection .text\n"
        ".globl jts_host_regs; .hidden jts_host_regs; .type jts_host_regs, @function\n"
        "jts_host_regs: .cfi_startproc\n"
        "mov (%rsp), %rax;  mov %rax, (%rdi)\n"
        "lea 8(%rsp), %rax; mov %rax, 64(%rdi)\n"
        "mov %rbx, 32(%rdi); mov %rbp, 56(%rdi)\n"
        "mov %r12, 104(%rdi); mov %r13, 112(%rdi); mov %r14, 120(%rdi); mov %r15, 128(%rdi)\n"
        "ret\n"
        ".cfi_endproc; .size jts_host_regs, . - jts_host_regs; .popsection");
#endif
