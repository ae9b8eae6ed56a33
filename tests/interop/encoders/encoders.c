/* Each instruction, with seeded random operands, is encoded by us and by GNU as. */
#include "support.h"

#include "arch/arm/encode.h"
#include "arch/arm64/encode.h"
#include "arch/x86/encode.h"

#include <stdio.h>

enum { ROUNDS = 150 };

static jts_writer code, source;
static uint64_t seed = 1;

/* Makes the call, and notes its text with the offset that it should end at. */
#define SAME(call, ...) (call, jts_put_format(&source, __VA_ARGS__), end_line())

static void end_line(void)
{
    jts_put_format(&source, " /*%zu*/\n", code.size);
}

static unsigned below(unsigned limit)
{
    return (unsigned)(test_random(&seed) % limit);
}

static int between(int low, int high)
{
    return low + (int)below((unsigned)(high - low + 1));
}

static void compare(const char *triplet, const char *flags)
{
    if (test_run("command -v %s-as", triplet).status != 0)
        skip_because(test_format("%s-as is not installed", triplet));
    test_write(test_path("t.s"), source.bytes, source.size);
    const test_result run = test_run("%s-as %s t.s -o t.o && %s-objcopy -O binary -j .text t.o t",
                                     triplet, flags, triplet);
    if (run.status != 0)
        fail_with("%.500s", run.err);
    size_t size;
    const uint8_t *theirs = (const uint8_t *)test_read(test_path("t"), &size);
    size_t same = 0;
    while (same < size && same < code.size && theirs[same] == code.bytes[same])
        same++;
    jts_put_string(&source, "");
    for (char *line = strtok((char *)source.bytes, "\n"); line; line = strtok(NULL, "\n")) {
        size_t end;
        const char *note = strstr(line, "/*");
        if (note && sscanf(note, "/*%zu", &end) == 1 && end > same)
            fail_with("byte %zu differs, in: %s", same, line);
    }
    assert_int_equal(same, code.size);
}

static int reset(void **state)
{
    (void)state;
    jts_writer_free(&code);
    jts_writer_free(&source);
    code = source = (jts_writer){0};
    return 0;
}

static const char *x86_name(bool wide, unsigned reg)
{
    static const char *const low[] = {"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"};
    return reg < 8 ? test_format("%c%s", wide ? 'r' : 'e', low[reg])
                   : test_format("r%u%s", reg, wide ? "" : "d");
}

static void x86_memory_round(const jts_x86 *a)
{
    static const struct {
        jts_x86_memory_op op;
        const char *text;
    } ops[] = {
        {JTS_X86_CALL_MEMORY, "call"}, {JTS_X86_FNSTCW, "fnstcw"},   {JTS_X86_FRSTOR, "frstor"},
        {JTS_X86_FNSAVE, "fnsave"},    {JTS_X86_FNSTSW, "fnstsw"},   {JTS_X86_FXSAVE, "fxsave"},
        {JTS_X86_FXRSTOR, "fxrstor"},  {JTS_X86_LDMXCSR, "ldmxcsr"}, {JTS_X86_STMXCSR, "stmxcsr"},
        {JTS_X86_XSAVE, "xsave"},      {JTS_X86_XRSTOR, "xrstor"},   {JTS_X86_XSAVEC, "xsavec"}};
    const unsigned count = a->wide ? 16 : 8;
    const unsigned r = 1 + below(count - 1); /* ax has shorter forms */
    const unsigned base = below(8) ? below(count) : JTS_X86_THREAD;
    const int at = below(2) ? 64 * between(-3, 3) : between(-9000, 9000);
    const char *reg = x86_name(a->wide, r);
    const char *word = a->wide ? "qword ptr" : "dword ptr";
    const char *m = base == JTS_X86_THREAD ? test_format("%cs:[%d]", a->wide ? 'f' : 'g', at)
                                           : test_format("[%s%+d]", x86_name(a->wide, base), at);
    SAME(jts_x86_load(a, r, base, at), "mov %s, %s", reg, m);
    SAME(jts_x86_store(a, base, at, r), "mov %s, %s", m, reg);
    SAME(jts_x86_load32(a, r, base, at), "mov %s, %s", x86_name(false, r), m);
    SAME(jts_x86_store32(a, base, at, r), "mov %s, %s", m, x86_name(false, r));
    SAME(jts_x86_store_imm(a, base, at, -at), "mov %s %s, %d", word, m, -at);
    SAME(jts_x86_alu_load(a, JTS_X86_CMP, r, base, at), "cmp %s, %s", reg, m);
    SAME(jts_x86_alu_memory_imm(a, JTS_X86_CMP, base, at, -3), "cmp %s %s, -3", word, m);
    SAME(jts_x86_test_byte(a, base, at, 0x38), "test byte ptr %s, 0x38", m);
    const unsigned op = below(JTS_COUNT(ops));
    SAME(jts_x86_memory(a, ops[op].op, base, at), "%s %s %s", ops[op].text, op == 0 ? word : "", m);
    if (base == JTS_X86_THREAD)
        return;
    SAME(jts_x86_lea(a, r, base, at), "lea %s, %s", reg, m);
    const unsigned width = below(3);
    const unsigned v = below(a->wide && width == 2 ? 32 : count);
    const char *move = width ? "vmovups" : "movups";
    SAME(jts_x86_load_vector(a, v, 16 << width, base, at), "%s %cmm%u, %s", move, "xyz"[width], v,
         m);
    SAME(jts_x86_store_vector(a, base, at, v, 16 << width), "%s %s, %cmm%u", move, m, "xyz"[width],
         v);
    if (base < 8) {
        SAME(jts_x86_move_mask(a, true, r & 7, base, at), "kmovq k%u, %s", r & 7, m);
        SAME(jts_x86_move_mask(a, false, r & 7, base, at), "kmovq %s, k%u", m, r & 7);
    }
}

static void x86_register_round(const jts_x86 *a)
{
    static const char *const alu[] = {"add", "or", NULL, NULL, "and", "sub", "xor", "cmp"};
    const unsigned r = 1 + below(a->wide ? 15 : 7);
    const unsigned s = below(a->wide ? 16 : 8);
    const char *reg = x86_name(a->wide, r);
    const char *other = x86_name(a->wide, s);
    const jts_x86_alu_op op = below(2) ? below(2) : 4 + below(4);
    const int value = between(-300, 300);
    SAME(jts_x86_push(a, s), "push %s", other);
    SAME(jts_x86_pop(a, s), "pop %s", other);
    SAME(jts_x86_mov(a, r, s), "mov %s, %s", reg, other);
    SAME(jts_x86_mov_imm(a, s, 0x89abcdef), "mov %s, 0x89abcdef", x86_name(false, s));
    SAME(jts_x86_alu(a, op, r, s), "%s %s, %s", alu[op], reg, other);
    SAME(jts_x86_alu_imm(a, op, r, value), "%s %s, %d", alu[op], reg, value);
    SAME(jts_x86_call_register(a, s), "call %s", other);
    SAME((jts_x86_notrack(a), jts_x86_jmp_register(a, s)), "notrack jmp %s", other);
    const size_t here = code.size;
    SAME(jts_x86_link(a, jts_x86_jmp(a), here + value), "{disp32} jmp .%+d", value);
    SAME(jts_x86_link(a, jts_x86_jcc(a, JTS_X86_ABOVE_EQUAL), here), "{disp32} jae .-5");
    if (a->wide) {
        SAME(jts_x86_link(a, jts_x86_lea_rip(a, s), here), "lea %s, [rip-18]", other);
        SAME(jts_x86_mov_imm(a, s, 0x123456789a), "movabs %s, 0x123456789a", other);
    }
}

static void x86_matches(bool wide)
{
    const jts_x86 a = {&code, wide};
    jts_put_text(&source, ".intel_syntax noprefix\n");
    for (int i = 0; i < ROUNDS; i++) {
        x86_memory_round(&a);
        x86_register_round(&a);
    }
    SAME(jts_x86_load_ax(&a, 0x12345678),
         wide ? "movabs rax, [0x12345678]" : "mov eax, [0x12345678]");
    SAME(jts_x86_endbr(&a), wide ? "endbr64" : "endbr32");
    SAME(jts_x86_emms(&a), "emms");
    SAME(jts_x86_fninit(&a), "fninit");
    SAME(jts_x86_xgetbv(&a), "xgetbv");
    SAME(jts_x86_vzeroupper(&a), "vzeroupper");
    SAME(jts_x86_plain(&a, JTS_X86_PUSHF), "pushf");
    SAME(jts_x86_plain(&a, JTS_X86_POPF), "popf");
    SAME(jts_x86_plain(&a, JTS_X86_LEAVE), "leave");
    SAME(jts_x86_plain(&a, JTS_X86_CLD), "cld");
    SAME(jts_x86_plain(&a, JTS_X86_RET), "ret");
    compare("x86_64-linux-gnu", wide ? "--64" : "--32");
}

static void x86_matches_binutils(void **state)
{
    (void)state;
    x86_matches(false);
}

static void x64_matches_binutils(void **state)
{
    (void)state;
    x86_matches(true);
}

static void arm64_memory_round(jts_writer *o, unsigned r, unsigned s, unsigned b)
{
    const int small = between(-256, 255);
    const int scaled = between(0, 4095);
    const int pair = between(-64, 63);
    const unsigned slot = below(256);
    SAME(jts_arm64_ldr(o, r, b, small, JTS_ARM64_OFFSET), "ldr x%u, [x%u, %d]", r, b, small);
    SAME(jts_arm64_str(o, r, 31, 8 * scaled, JTS_ARM64_OFFSET), "str x%u, [sp, %d]", r, 8 * scaled);
    SAME(jts_arm64_ldr(o, r, 31, small, JTS_ARM64_POST_INDEX), "ldr x%u, [sp], %d", r, small);
    SAME(jts_arm64_str(o, r, 31, small, JTS_ARM64_PRE_INDEX), "str x%u, [sp, %d]!", r, small);
    SAME(jts_arm64_ldr32(o, r, b, 4 * scaled), "ldr w%u, [x%u, %d]", r, b, 4 * scaled);
    SAME(jts_arm64_str32(o, r, b, small), "str w%u, [x%u, %d]", r, b, small);
    SAME(jts_arm64_ldr_q(o, r, b, 16 * scaled), "ldr q%u, [x%u, %d]", r, b, 16 * scaled);
    SAME(jts_arm64_str_q(o, r, b, small), "str q%u, [x%u, %d]", r, b, small);
    SAME(jts_arm64_ldp(o, r, s, 31, 8 * pair, JTS_ARM64_POST_INDEX), "ldp x%u, x%u, [sp], %d", r, s,
         8 * pair);
    SAME(jts_arm64_stp(o, r, s, 31, 8 * pair, JTS_ARM64_PRE_INDEX), "stp x%u, x%u, [sp, %d]!", r, s,
         8 * pair);
    SAME(jts_arm64_ldp(o, r, s, b, 8 * pair, JTS_ARM64_OFFSET), "ldp x%u, x%u, [x%u, %d]", r, s, b,
         8 * pair);
    SAME(jts_arm64_ldp_q(o, r, s, b, 16 * pair), "ldp q%u, q%u, [x%u, %d]", r, s, b, 16 * pair);
    SAME(jts_arm64_stp_q(o, r, s, b, 16 * pair), "stp q%u, q%u, [x%u, %d]", r, s, b, 16 * pair);
    SAME(jts_arm64_transfer_sve(o, true, false, r, b, slot), "ldr z%u, [x%u, %u, mul vl]", r, b,
         slot);
    SAME(jts_arm64_transfer_sve(o, false, true, r / 2, b, slot), "str p%u, [x%u, %u, mul vl]",
         r / 2, b, slot);
}

static void arm64_register_round(jts_writer *o, unsigned r, unsigned s, unsigned t)
{
    const int value = between(1, 4095);
    const int away = 4 * between(-200000, 200000);
    SAME(jts_arm64_add_imm(o, r, 31, value), "add x%u, sp, %d", r, value);
    SAME(jts_arm64_add_imm(o, r, s, -value), "sub x%u, x%u, %d", r, s, value);
    SAME(jts_arm64_mov(o, r, s), "mov x%u, x%u", r, s);
    SAME(jts_arm64_mov(o, 31, s), "mov sp, x%u", s);
    SAME(jts_arm64_mov_imm(o, r, (uint64_t)value << 16 | UINT64_C(7) << 48),
         "movz x%u, %d, lsl 16; movk x%u, 7, lsl 48", r, value, r);
    SAME(jts_arm64_add(o, r, s, t), "add x%u, x%u, x%u", r, s, t);
    SAME(jts_arm64_cmp_imm(o, r, (uint32_t)value), "cmp x%u, %d", r, value);
    SAME(jts_arm64_align16(o, 31, s), "and sp, x%u, -16", s);
    SAME(jts_arm64_addvl(o, r, s, -1 - (int)t), "addvl x%u, x%u, %d", r, s, -1 - (int)t);
    SAME(jts_arm64_rdffr(o, r / 2), "rdffr p%u.b", r / 2);
    SAME(jts_arm64_wrffr(o, r / 2), "wrffr p%u.b", r / 2);
    SAME(jts_arm64_mrs(o, r, JTS_ARM64_TPIDR), "mrs x%u, tpidr_el0", r);
    SAME(jts_arm64_mrs(o, r, JTS_ARM64_FPSR), "mrs x%u, fpsr", r);
    SAME(jts_arm64_msr(o, JTS_ARM64_FPCR, r), "msr fpcr, x%u", r);
    SAME(jts_arm64_msr(o, JTS_ARM64_NZCV, r), "msr nzcv, x%u", r);
    SAME(jts_arm64_br(o, r), "br x%u", r);
    SAME(jts_arm64_blr(o, r), "blr x%u", r);
    const uint64_t target = (uint64_t)code.size + (uint64_t)away;
    SAME(jts_arm64_link(o, jts_arm64_b(o), target), "b .%+d", away);
    SAME(jts_arm64_link(o, jts_arm64_b_cond(o, JTS_ARM64_NE), target), "b.ne .%+d", away - 4);
    SAME(jts_arm64_link(o, jts_arm64_adr(o, r), target), "adr x%u, .%+d", r, away - 8);
}

static void arm64_matches_binutils(void **state)
{
    (void)state;
    for (int i = 0; i < ROUNDS; i++) {
        const unsigned r = below(31);
        const unsigned s = (r + 1 + below(30)) % 31;
        arm64_memory_round(&code, r, s, below(31));
        arm64_register_round(&code, r, s, below(31));
    }
    SAME(jts_arm64_plain(&code, JTS_ARM64_NOP), "nop");
    SAME(jts_arm64_plain(&code, JTS_ARM64_BTI_C), "bti c");
    SAME(jts_arm64_plain(&code, JTS_ARM64_PACIASP), "paciasp");
    SAME(jts_arm64_plain(&code, JTS_ARM64_AUTIASP), "autiasp");
    SAME(jts_arm64_ret(&code), "ret");
    compare("aarch64-linux-gnu", "-march=armv8.5-a+sve");
}

static void arm_round(const jts_arm *a, unsigned r, unsigned s)
{
    const char *wide = a->thumb ? ".w" : "";
    const unsigned half = below(0x10000);
    const int amount = below(2) ? between(1, 255) : 4 * between(64, 255) | 4;
    const int at = between(-255, 4095);
    const unsigned first = below(17);
    const unsigned last = first + below(16);
    const unsigned skipped = 4 * (1 + below(20));
    const int away = (a->thumb ? 2 : 4) * between(-60000, 60000);
    SAME(jts_arm_mov(a, r, JTS_ARM_PC), "mov r%u, pc", r);
    SAME(jts_arm_bx(a, r), "bx r%u", r);
    SAME(jts_arm_blx(a, r), "blx r%u", r);
    SAME(jts_arm_skip(a, skipped), "b .+%u", skipped + (a->thumb ? 2 : 4));
    SAME(jts_arm_movw(a, r, (uint16_t)half), "movw r%u, %u", r, half);
    SAME(jts_arm_movt(a, r, (uint16_t)half), "movt r%u, %u", r, half);
    SAME(jts_arm_add_imm(a, r, s, amount), "add%s r%u, r%u, %d", a->thumb ? "w" : "", r, s, amount);
    SAME(jts_arm_add_imm(a, r, s, -amount), "sub%s r%u, r%u, %d", a->thumb ? "w" : "", r, s,
         amount);
    SAME(jts_arm_bic_imm(a, r, s, 7), "bic r%u, r%u, 7", r, s);
    SAME(jts_arm_cmp_imm(a, r, (uint8_t)half), "cmp%s r%u, %u", wide, r, half & 0xff);
    SAME(jts_arm_add(a, r, s, r), "add%s r%u, r%u, r%u", wide, r, s, r);
    SAME(jts_arm_ldr(a, r, s, at), "ldr%s r%u, [r%u, %d]", wide, r, s, at);
    SAME(jts_arm_str(a, r, s, at), "str%s r%u, [r%u, %d]", wide, r, s, at);
    SAME(jts_arm_push(a, 1u << r | 1 << JTS_ARM_LR), "push%s {r%u, lr}", wide, r);
    SAME(jts_arm_pop(a, 1u << r | 1 << JTS_ARM_PC), "pop%s {r%u, pc}", wide, r);
    SAME(jts_arm_push(a, 1u << r), "str%s r%u, [sp, -4]!", wide, r);
    SAME(jts_arm_pop(a, 1u << r), "ldr%s r%u, [sp], 4", wide, r);
    SAME(jts_arm_vpush(a, first, last - first + 1), "vpush {d%u%s}", first,
         last > first ? test_format("-d%u", last) : "");
    SAME(jts_arm_vpop(a, first, 2), "vpop {d%u-d%u}", first, first + 1);
    SAME(jts_arm_mrs_apsr(a, r), "mrs r%u, apsr", r);
    SAME(jts_arm_msr_apsr(a, r), "msr APSR_nzcvqg, r%u", r);
    SAME(jts_arm_vmrs_fpscr(a, r), "vmrs r%u, fpscr", r);
    SAME(jts_arm_vmsr_fpscr(a, r), "vmsr fpscr, r%u", r);
    SAME(jts_arm_mrc_tpidruro(a, r), "mrc p15, 0, r%u, c13, c0, 3", r);
    SAME(jts_arm_nop(a), "nop");
    const size_t target = code.size + (size_t)away;
    SAME(jts_arm_link(a, jts_arm_b(a, JTS_ARM_ALWAYS), target), "b%s .%+d", wide, away);
    SAME(jts_arm_link(a, jts_arm_b(a, JTS_ARM_GE), target), "bge%s .%+d", wide, away - 4);
}

static void arm_matches(bool thumb)
{
    jts_put_format(&source, ".syntax unified\n.%s\n", thumb ? "thumb" : "arm");
    for (int i = 0; i < ROUNDS; i++)
        arm_round(&(jts_arm){&code, thumb}, below(13), below(13));
    compare("arm-linux-gnueabihf", "-march=armv7-a -mfpu=neon");
}

static void a32_matches_binutils(void **state)
{
    (void)state;
    arm_matches(false);
}

static void thumb_matches_binutils(void **state)
{
    (void)state;
    arm_matches(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test_teardown(x86_matches_binutils, reset),
                                       cmocka_unit_test_teardown(x64_matches_binutils, reset),
                                       cmocka_unit_test_teardown(arm64_matches_binutils, reset),
                                       cmocka_unit_test_teardown(a32_matches_binutils, reset),
                                       cmocka_unit_test_teardown(thumb_matches_binutils, reset)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
