#include "arch/x86/check/shared.h"

enum {
    FLAGS_AT = JTS_STATE_AT(control[0]),
    MXCSR_AT = JTS_STATE_AT(control[1]),
    /* The units to reset, as xrstor's mask, and 576 aligned bytes of zeros to reset them from. */
    REST_AT = JTS_STATE_AT(control[2]),
    REST_IMAGE_AT = JTS_STATE_AT(masks) + 64,
    REST_X87 = 0x01,
    REST_UPPER_HALVES = 0x44,
    /* The image that fnsave writes. */
    X87_CONTROL_AT = JTS_STATE_AT(floats),
    X87_STATUS = 4,
    X87_TAGS = 8,
    X87_VALUES = 28,
    X87_DEPTH = 8,
    X87_TOP_SHIFT = 11,
    X87_TAG_EMPTY = 3
};

const jts_control jts_x86_controls[] = {
    {"the flags", JTS_CONTROL_FLAGS, FLAGS_AT, 0x08d5, 0x0202},
    {"the direction flag", JTS_CONTROL_MODE, FLAGS_AT, 0x0400, 0},
    {"mxcsr", JTS_CONTROL_FLOAT, MXCSR_AT, 0xe03d, 0x1f80},
    {"the x87 control word", JTS_CONTROL_FLOAT, X87_CONTROL_AT, 0x0c00, 0x037f},
    {"the x87 status word", JTS_CONTROL_FLOAT, X87_CONTROL_AT + X87_STATUS, 0x003f, 0},
};

static unsigned x87_depth(const jts_cpu_state *state)
{
    uint16_t tags;
    memcpy(&tags, state->floats + X87_TAGS, sizeof tags);
    unsigned depth = 0;
    for (unsigned i = 0; i < X87_DEPTH; i++)
        depth += (tags >> 2 * i & X87_TAG_EMPTY) != X87_TAG_EMPTY;
    return depth;
}

static void x87_set_depth(jts_cpu_state *state, unsigned depth)
{
    uint16_t status;
    memcpy(&status, state->floats + X87_STATUS, sizeof status);
    status = (uint16_t)((status & 0xff) | (X87_DEPTH - depth) % X87_DEPTH << X87_TOP_SHIFT);
    const uint16_t tags = (uint16_t)(0xffffu >> 2 * depth);
    memcpy(state->floats + X87_STATUS, &status, sizeof status);
    memcpy(state->floats + X87_TAGS, &tags, sizeof tags);
    for (unsigned i = 0; i < X87_DEPTH; i++) {
        /* A normal number: the integer bit is set, and the exponent is in range. */
        uint8_t *value = state->floats + X87_VALUES + JTS_X87_VALUE_BYTES * i;
        value[7] |= 0x80;
        value[9] = 0x40;
    }
}

const jts_float_stack jts_x87_stack = {X87_DEPTH, X87_CONTROL_AT + X87_VALUES, x87_depth,
                                       x87_set_depth};

unsigned jts_x86_harness_masks(const jts_cpu *cpu, unsigned *bytes)
{
    *bytes = 8;
    return cpu->vector_bytes == 64 ? 8 : 0;
}

void jts_x86_harness_rest(const jts_cpu *cpu, jts_cpu_state *state, unsigned turn)
{
    static const unsigned turns[] = {0, REST_X87 | REST_UPPER_HALVES, REST_X87,
                                     REST_X87 | REST_UPPER_HALVES, REST_UPPER_HALVES};
    const unsigned units = cpu->vector_bytes > 16 ? turns[turn % JTS_COUNT(turns)] : 0;
    state->control[2] = units;
    if (units & REST_X87) {
        static const uint32_t words[] = {0x037f, 0, 0xffff}; /* control, status and tags */
        memcpy(state->floats, words, sizeof words);
    }
    for (unsigned reg = 0; units & REST_UPPER_HALVES && reg < JTS_MIN(cpu->vector_count, 16u);
         reg++)
        memset(state->vectors + reg * cpu->vector_bytes + 16, 0, cpu->vector_bytes - 16);
}

static bool tells_units_in_use(const jts_cpu *cpu)
{
    return cpu->compact_save && cpu->vector_bytes > 16;
}

void jts_x86_harness_rest_query(jts_writer *out, const jts_cpu *cpu)
{
    const unsigned units = tells_units_in_use(cpu) ? REST_X87 | REST_UPPER_HALVES : 0;
    if (units)
        jts_put_int(out, 0xd0010f00000001b9, 8); /* mov ecx, 1; xgetbv */
    jts_put_int(out, 0xe083 | units << 16, 3);   /* and eax */
}

static const uint8_t *skip_rex(const uint8_t *code)
{
    return code + (code[0] >> 4 == 4);
}

/* The part of the opcode that is in a ModRM byte; -1 if the operand is a register. */
static int memory_operation(uint8_t modrm)
{
    return modrm >> 6 == 3 ? -1 : modrm >> 3 & 7;
}

const char *jts_x86_harness_slow_save(const jts_cpu *cpu, const uint8_t *code)
{
    code = skip_rex(code);
    if (code[0] == 0xdb && code[1] == 0xe3)
        return "fninit";
    if (code[0] == 0xdd && memory_operation(code[1]) == 6)
        return "fnsave";
    if (code[0] == 0xdd && memory_operation(code[1]) == 4)
        return "frstor";
    if (code[0] != 0x0f || !tells_units_in_use(cpu))
        return NULL;
    if (code[1] == 0xc7 && memory_operation(code[2]) == 4)
        return "xsavec";
    return code[1] == 0xae && memory_operation(code[2]) == 5 ? "xrstor" : NULL;
}

/* An indirect call or jump, with no notrack prefix. */
bool jts_x86_harness_needs_landing_pad(const uint8_t *code)
{
    code = skip_rex(code);
    return code[0] == 0xff && ((code[1] >> 3 & 7) == 2 || (code[1] >> 3 & 7) == 4);
}

/* Unlike Linux, qemu leaves the direction flag as it was. */
void jts_x86_harness_enter_handler(void)
{
#if defined(__i386__) || defined(__x86_64__)
    __asm__ volatile("cld");
#endif
}

/* The opcode's last byte, and [ax + offset]. */
static void put_access(jts_writer *out, unsigned opcode, unsigned reg, uint32_t offset)
{
    jts_put_int(out, opcode | (0x80 | (reg & 7) << 3) << 8, 2);
    jts_put_int(out, offset, 4);
}

static void put_load_ax(jts_writer *out, const jts_arch *arch, jts_addr value)
{
    if (arch->info.word_bytes == 8)
        jts_put_int(out, 0x48, 1);
    jts_put_int(out, 0xb8, 1);
    jts_put_int(out, value, arch->info.word_bytes);
}

static void put_movups(jts_writer *out, unsigned bytes, unsigned reg, bool store)
{
    const unsigned low_bank = reg & 8 ? 0 : 0x80;
    if (bytes == 64)
        jts_put_int(out, 0x487c6162 | (low_bank | (reg & 16 ? 0 : 0x10)) << 8, 4);
    else if (bytes == 32)
        jts_put_int(out, 0x7cc5 | low_bank << 8, 2);
    else if (low_bank)
        jts_put_int(out, 0x0f, 1);
    else
        jts_put_int(out, 0x0f44, 2);
    put_access(out, store ? 0x11 : 0x10, reg, JTS_STATE_AT(vectors) + reg * bytes);
}

static void put_general(jts_writer *out, const jts_arch *arch, const uint8_t *numbers, bool store)
{
    for (unsigned reg = 1; reg < arch->general_count; reg++) {
        if (arch->info.word_bytes == 8)
            jts_put_int(out, numbers[reg] & 8 ? 0x4c : 0x48, 1);
        put_access(out, store ? 0x89 : 0x8b, numbers[reg], 8 * reg); /* mov */
    }
}

static void put_units(jts_writer *out, const jts_cpu *cpu, bool store)
{
    for (unsigned reg = 0; reg < cpu->vector_count; reg++)
        put_movups(out, cpu->vector_bytes, reg, store);
    unsigned mask_bytes;
    for (unsigned reg = 0; reg < jts_x86_harness_masks(cpu, &mask_bytes); reg++) {
        jts_put_int(out, 0xf8e1c4, 3); /* kmovq */
        put_access(out, store ? 0x91 : 0x90, reg, JTS_STATE_AT(masks) + reg * mask_bytes);
    }
    put_access(out, 0xdd, store ? 6 : 4, X87_CONTROL_AT); /* fnsave, frstor */
}

static void put_mxcsr(jts_writer *out, bool store)
{
    jts_put_int(out, 0x0f, 1);
    put_access(out, 0xae, store ? 3 : 2, MXCSR_AT); /* stmxcsr, ldmxcsr */
}

/* Once only: it leaves the mask zero. */
static void put_rest(jts_writer *out, const jts_arch *arch, jts_addr state)
{
    jts_put_int(out, 0xd231, 2);       /* xor edx, edx */
    jts_put_int(out, 0xc931, 2);       /* xor ecx, ecx */
    put_access(out, 0x87, 1, REST_AT); /* xchg ecx */
    if (arch->info.word_bytes == 8)
        jts_put_int(out, 0x48, 1);
    jts_put_int(out, 0xa9ae0f91, 4); /* xchg ax, cx; xrstor [cx + offset] */
    jts_put_int(out, REST_IMAGE_AT, 4);
    put_load_ax(out, arch, state);
}

void jts_x86_harness_swap(jts_writer *out, const jts_arch *arch, const uint8_t *numbers,
                          const jts_cpu *cpu, jts_addr from, jts_addr to)
{
    put_load_ax(out, arch, from);
    jts_put_int(out, 0x9c, 1);          /* pushf */
    put_access(out, 0x8f, 0, FLAGS_AT); /* pop */
    jts_put_int(out, 0x9d026a, 3);      /* push 2; popf, which ends any stepping */
    put_general(out, arch, numbers, true);
    put_units(out, cpu, true);
    put_mxcsr(out, true);

    put_load_ax(out, arch, to);
    put_units(out, cpu, false);
    if (cpu->vector_bytes > 16)
        put_rest(out, arch, to);
    put_mxcsr(out, false);
    put_general(out, arch, numbers, false);
    put_access(out, 0xff, 6, FLAGS_AT); /* push */
    jts_put_int(out, 0xc39d, 2);        /* popf; ret */
}

void jts_x86_harness_stop(jts_writer *out, const jts_arch *arch, jts_addr swap)
{
    jts_put_int(out, 0x50, 1); /* push ax */
    put_load_ax(out, arch, swap);
    jts_put_int(out, 0xd0ff, 2); /* call ax */
}

void jts_x86_harness_stop_tail(jts_writer *out, jts_addr mode)
{
    (void)mode;
    jts_put_int(out, 0x58, 1); /* pop ax */
}

void jts_x86_harness_jump(jts_writer *out, jts_addr base, jts_addr target)
{
    jts_put_int(out, 0xe9, 1);
    jts_put_int(out, target - (base + out->size + 4), 4);
}
