#include "arch/x86/frames.h"

#include "arch/x86/encode.h"

bool jts_x86_plan_prologue(const jts_arch *arch, const jts_frame *frame, jts_prologue_plan *plan)
{
    const uint32_t word = arch->info.word_bytes;
    const uint32_t rex = word == 8;
    *plan = (jts_prologue_plan){.fp = JTS_REG_NONE, .return_bytes = 1};
    if (frame->prologue == JTS_PROLOGUE_FRAME_POINTER) {
        plan->fp = arch->fp;
        jts_plan_add(plan, 1, word, 1u << arch->fp);
        jts_plan_add(plan, 2 + rex, 0, 0);
    } else if (frame->prologue != JTS_PROLOGUE_FRAMELESS) {
        return false;
    }
    for (unsigned reg = 0; reg < arch->general_count; reg++)
        if (frame->saved >> reg & 1)
            jts_plan_add(plan, reg < JTS_X64_R8 ? 1 : 2, word, 1u << reg);
    if (frame->frame_bytes)
        jts_plan_add(plan, rex + (frame->frame_bytes <= INT8_MAX ? 3 : 6), frame->frame_bytes, 0);
    return true;
}

jts_guess_kind jts_x86_guess_frame(const jts_arch *arch, const uint8_t *code, size_t size,
                                   jts_frame_guess *guess)
{
    const int32_t word = (int32_t)arch->info.word_bytes;
    const uint8_t *push = memchr(code, 0x55, size);
    bool moves_sp = size && (code[0] & 0xf8) == 0x50;
    for (uint32_t at = 0; at + 1 < size; at++) {
        const unsigned pair = (unsigned)code[at] << 8 | code[at + 1];
        if (push && push < code + at && (pair == 0x89e5 || pair == 0x8bec)) { /* mov ebp, esp */
            const uint32_t move = at - (word == 8);
            const uint32_t pushed_at =
                code[move - !!move] == 0x55 ? move : (uint32_t)(push - code) + 1;
            *guess = (jts_frame_guess){pushed_at, at + 2,    arch->fp, 2 * word,
                                       2 * word,  -2 * word, -word};
            return JTS_GUESS_FRAMED;
        }
        moves_sp |= pair == 0x83ec || pair == 0x81ec; /* sub esp */
    }
    return moves_sp ? JTS_GUESS_NOTHING : JTS_GUESS_LEAF;
}

bool jts_x86_is_return(const uint8_t code[4], bool thumb)
{
    (void)thumb;
    return code[0] == 0xc3 || code[0] == 0xc2;
}

/* Of an instruction with one opcode byte, from its ModRM byte and the one after. */
static unsigned x86_instruction_bytes(unsigned modrm, unsigned sib)
{
    const unsigned mode = modrm >> 6;
    if (mode == 3)
        return 2;
    const bool has_sib = (modrm & 7) == 4;
    const bool absolute = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
    return 2u + has_sib + (mode == 2 || absolute ? 4 : mode);
}

bool jts_x86_ends_in_call(const uint8_t code[JTS_CALL_BYTES], jts_addr address, jts_addr *target)
{
    const uint8_t *end = code + JTS_CALL_BYTES;
    *target = 0;
    if (end[-5] == 0xe8) {
        int32_t distance;
        memcpy(&distance, end - 4, sizeof distance);
        *target = address + (jts_addr)distance;
        return true;
    }
    for (unsigned bytes = 2; bytes < JTS_CALL_BYTES; bytes++) {
        const uint8_t *at = end - bytes;
        if (at[0] == 0xff && (at[1] & 0x38) == 0x10 &&
            x86_instruction_bytes(at[1], bytes > 2 ? at[2] : 0) == bytes)
            return true;
    }
    return false;
}

void jts_x86_emit_exit(const jts_arch *arch, jts_exit_wrapper *wrapper, const jts_exit_call *call)
{
    const int32_t word = (int32_t)arch->info.word_bytes;
    const jts_x86 a = {&wrapper->out, word == 8};
    const unsigned function = a.wide ? JTS_X64_R11 : JTS_AX;
    jts_x86_endbr(&a);
    jts_x86_push(&a, JTS_BP);
    jts_exit_mark(wrapper, JTS_FRAME_CFA, arch->sp, 2 * word);
    jts_exit_mark(wrapper, JTS_FRAME_SAVED, arch->fp, -2 * word);
    jts_x86_mov(&a, JTS_BP, JTS_SP);
    jts_exit_mark(wrapper, JTS_FRAME_CFA, arch->fp, 2 * word);

    if (call->function)
        jts_x86_mov_imm(&a, function, call->function);
    jts_x86_push(&a, function);
    const int32_t words = (int32_t)call->stack_words;
    jts_x86_alu_imm(&a, JTS_X86_SUB, JTS_SP, word);
    jts_x86_store_imm(&a, JTS_BP, -2 * word, JTS_EXIT_MARKER);
    jts_x86_alu_imm(&a, JTS_X86_AND, JTS_SP, -16);
    if (words * word % 16)
        jts_x86_alu_imm(&a, JTS_X86_SUB, JTS_SP, 16 - words * word % 16);
    for (int32_t i = words; i--;)
        jts_x86_memory(&a, JTS_X86_PUSH_MEMORY, JTS_BP, (2 + i) * word);
    jts_x86_call_register(&a, function);

    jts_x86_store_imm(&a, JTS_BP, -2 * word, 0);
    jts_x86_plain(&a, JTS_X86_LEAVE);
    jts_exit_mark(wrapper, JTS_FRAME_CFA, arch->sp, word);
    jts_exit_mark(wrapper, JTS_FRAME_RESTORED, arch->fp, 0);
    jts_x86_plain(&a, JTS_X86_RET);
}

static void x86_emit_exit(jts_exit_wrapper *wrapper, const jts_exit_call *call)
{
    jts_x86_emit_exit(&jts_arch_x86, wrapper, call);
}

static bool x86_plan(const jts_frame *frame, jts_prologue_plan *plan)
{
    return jts_x86_plan_prologue(&jts_arch_x86, frame, plan);
}

static jts_guess_kind x86_guess(const uint8_t *code, size_t size, bool thumb,
                                jts_frame_guess *guess)
{
    (void)thumb;
    return jts_x86_guess_frame(&jts_arch_x86, code, size, guess);
}

static const uint8_t x86_context_slots[] = {JTS_X86_EDI,  JTS_X86_ESI,  JTS_X86_EBP,   JTS_X86_ESP,
                                            JTS_X86_EBX,  JTS_X86_EDX,  JTS_X86_ECX,   JTS_X86_EAX,
                                            JTS_REG_NONE, JTS_REG_NONE, JTS_REG_RETURN};

static const jts_signal_frame x86_signal_frames[] = {
    /* mov eax, rt_sigreturn; int 0x80 */
    {{0xb8, 0xad, 0, 0, 0, 0xcd, 0x80}, 7, 176, x86_context_slots, JTS_COUNT(x86_context_slots)},
    /* pop eax; mov eax, sigreturn; int 0x80 */
    {{0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80},
     8,
     20,
     x86_context_slots,
     JTS_COUNT(x86_context_slots)}};

const jts_arch_frames jts_x86_frames = {
    .return_column = 8,
    .address_mask = UINT32_MAX,
    .records_are_uniform = true,
    .plan = x86_plan,
    .guess = x86_guess,
    .is_return = jts_x86_is_return,
    .ends_in_call = jts_x86_ends_in_call,
    .signal_frames = x86_signal_frames,
    .signal_frame_count = JTS_COUNT(x86_signal_frames),
    .emit_exit = x86_emit_exit,
    .exit_second_fp = JTS_REG_NONE,
};

#ifdef __i386__
__asm__(".pushsection .text\n"
        ".globl jts_host_regs; .hidden jts_host_regs; .type jts_host_regs, @function\n"
        "jts_host_regs: .cfi_startproc\n"
        "mov 4(%esp), %eax\n"
        "mov (%esp), %ecx;  mov %ecx, (%eax)\n"
        "lea 4(%esp), %ecx; mov %ecx, 40(%eax)\n"
        "mov %ebx, 32(%eax); mov %ebp, 48(%eax); mov %esi, 56(%eax); mov %edi, 64(%eax)\n"
        "ret\n"
        ".cfi_endproc; .size jts_host_regs, . - jts_host_regs; .popsection");
#endif
