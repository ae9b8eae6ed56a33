/* A patchable site is switched by one byte, so it may have any alignment. On x64, with the stub in
 * reach, that byte decides where the instructions begin, and the same bytes read as either:
 *
 *     off                            on
 *     0f 1f 84 50 48 8d 05 00  nop   0f 1f c0              nop
 *                                    50                    push rax
 *                                    48 8d 05 00 0f 1f 84  lea rax, [rip + constant]
 *     0f 1f 84 e9 .. .. .. ..  nop   e9 .. .. .. ..        jmp stub
 *     66 66 2e 0f 1f 84 00 00
 *     00 58 58                 nop   58 58                 pop rax; pop rax
 *
 * Elsewhere the byte is the distance of a short jump, which costs more than three nops do.
 */
#include "arch/x86/sites.h"

#include "arch/x86/encode.h"

enum {
    X86_PAD_BYTES = 4,
    X86_SHORT_JUMP = 0xeb,
    X86_SITE_BYTES = 13,
    X64_SITE_BYTES = 24,
    X64_LEA_END = 8, /* from the push */
    X64_LONG_NOP_BYTES = 8,
    X64_GATE_ON = 0xc0,
    X64_GATE_OFF = 0x84,
    X64_NOP_DISPLACEMENT = -0x7be0f100 /* 00 0f 1f 84 */
};

int32_t jts_x86_site_bias(const jts_stub_code *code)
{
    const bool hidden = code->machine->arch->info.isa == JTS_ISA_X64 && code->plan->patchable;
    return hidden ? X64_SITE_BYTES - 1 - X64_LEA_END - X64_NOP_DISPLACEMENT : 0;
}

bool jts_x86_site_is_on(const jts_stub_plan *plan, const uint8_t *site)
{
    const uint8_t *gate = site + (plan->landing_pad ? X86_PAD_BYTES : 0);
    return gate[0] == X86_SHORT_JUMP ? gate[1] <= 1 : gate[2] == X64_GATE_ON;
}

static void x86_put_gate(const jts_x86 *a, bool near, bool on)
{
    if (a->wide && near) {
        jts_put_int(a->out, 0x1f0f, 2);
        jts_x86_byte(a, on ? X64_GATE_ON : X64_GATE_OFF);
        return;
    }
    const unsigned filler = a->wide;
    jts_x86_byte(a, X86_SHORT_JUMP);
    jts_x86_byte(a, filler + (on ? 0 : a->wide ? X64_SITE_BYTES : X86_SITE_BYTES));
    if (filler)
        jts_x86_plain(a, JTS_X86_NOP);
}

static void x64_put_site_jump(jts_stub_code *code, const jts_x86 *a, jts_addr stub, bool near)
{
    static const uint8_t last_nop[] = {0x66, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0};
    const size_t lea = jts_x86_lea_rip(a, JTS_AX);
    const size_t last = lea - X64_LEA_END + X64_SITE_BYTES - 1;
    jts_x86_link(a, lea, (uint64_t)last - (uint64_t)jts_x86_site_bias(code));
    if (near) {
        jts_x86_link(a, jts_x86_jmp(a), stub - code->address);
        jts_put(a->out, last_nop, sizeof last_nop);
    } else {
        jts_put_int(a->out, 0x25ff, 6); /* jmp [rip] */
        jts_put_int(a->out, stub, 8);
    }
    if (code->plan->patchable) {
        const size_t second_nop = lea - 3;
        jts_stub_step_at(code, second_nop, JTS_FRAME_CFA, JTS_X64_RSP, 8);
        jts_stub_step_at(code, lea, JTS_FRAME_CFA, JTS_X64_RSP, 16);
        jts_stub_step_at(code, second_nop + X64_LONG_NOP_BYTES, JTS_FRAME_CFA, JTS_X64_RSP, 8);
    }
}

void jts_x86_put_site(jts_stub_code *code, jts_addr stub, bool on)
{
    const int32_t word = (int32_t)code->machine->arch->info.word_bytes;
    const jts_x86 a = {&code->out, word == 8};
    const jts_addr distance = stub > code->address ? stub - code->address : code->address - stub;
    const bool near = distance < INT32_MAX - JTS_SITE_MAX_BYTES;
    if (code->plan->landing_pad)
        jts_x86_endbr(&a);
    if (code->plan->patchable)
        x86_put_gate(&a, near, on);
    jts_x86_push(&a, JTS_AX);
    jts_stub_cfa_from_sp(code, 2 * word);
    if (a.wide) {
        x64_put_site_jump(code, &a, stub, near);
    } else {
        jts_x86_mov_imm(&a, JTS_AX, code->address + code->out.size + X86_SITE_BYTES - 2);
        jts_x86_link(&a, jts_x86_jmp(&a), stub - code->address);
    }
    jts_stub_cfa_from_sp(code, 3 * word);
    jts_x86_pop(&a, JTS_AX);
    jts_stub_cfa_from_sp(code, 2 * word);
    jts_x86_pop(&a, JTS_AX);
    jts_stub_cfa_from_sp(code, word);
}
