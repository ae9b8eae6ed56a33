#include "arch/arm/exidx.h"

enum { EXIDX_ENTRY_BYTES = 8, EXIDX_CANNOT_UNWIND = 1, EXIDX_FINISH = 0xb0 };

/* Unwind opcodes, which are packed from each word's high byte down. */
typedef struct exidx_program {
    jts_reader in;
    uint32_t word;
    unsigned bytes_left; /* in `word` */
    unsigned words_left;
} exidx_program;

static jts_addr exidx_target(jts_addr at, uint32_t word)
{
    return (uint32_t)at + (uint32_t)((int32_t)(word << 1) >> 1);
}

static jts_addr exidx_function(const jts_image *image, size_t entry)
{
    const jts_addr at = image->index + entry * EXIDX_ENTRY_BYTES;
    jts_reader in = jts_image_at(image, at);
    return exidx_target(at, (uint32_t)jts_get_int(&in, 4));
}

static unsigned exidx_next_byte(exidx_program *program)
{
    if (!program->bytes_left) {
        if (!program->words_left)
            return EXIDX_FINISH;
        program->words_left--;
        program->word = (uint32_t)jts_get_int(&program->in, 4);
        program->bytes_left = 4;
    }
    return program->word >> 8 * --program->bytes_left & 0xff;
}

static bool exidx_open(const jts_image *image, jts_addr at, exidx_program *program)
{
    *program = (exidx_program){.in = jts_image_at(image, at), .bytes_left = 3};
    program->word = (uint32_t)jts_get_int(&program->in, 4);
    if (program->word == EXIDX_CANNOT_UNWIND)
        return false;
    if (!(program->word >> 31)) {
        program->in = jts_image_at(image, exidx_target(at, program->word));
        program->word = (uint32_t)jts_get_int(&program->in, 4);
    }
    if (!(program->word >> 31)) { /* a personality routine's address; GCC's opcodes follow it */
        program->word = (uint32_t)jts_get_int(&program->in, 4);
        program->words_left = program->word >> 24;
    } else if (program->word >> 24 & 0xf) {
        program->words_left = program->word >> 16 & 0xff;
        program->bytes_left = 2;
    }
    return !program->in.overrun;
}

/* The row's CFA stands for the virtual sp as it rises. */
static void exidx_pop(jts_row *row, uint32_t registers)
{
    for (unsigned reg = 0; reg <= JTS_ARM_PC; reg++) {
        if (!(registers >> reg & 1))
            continue;
        if (reg != JTS_ARM_PC)
            jts_row_set(row, reg, JTS_PLACE_AT_BASE, row->cfa_offset);
        if (reg >= JTS_ARM_LR)
            jts_row_set(row, JTS_REG_RETURN, JTS_PLACE_AT_BASE, row->cfa_offset);
        row->cfa_offset += 4;
    }
    if (registers >> JTS_ARM_PC & registers >> JTS_ARM_SP & 1)
        row->flags = JTS_ROW_SIGNAL;
}

static int32_t exidx_long_adjustment(exidx_program *program)
{
    uint32_t words = 0;
    unsigned byte = 0x80;
    for (unsigned shift = 0; byte & 0x80 && shift < 21; shift += 7) {
        byte = exidx_next_byte(program);
        words |= (byte & 0x7f) << shift;
    }
    return (int32_t)(0x204 + 4 * words);
}

static bool exidx_execute(exidx_program *program, unsigned op, jts_row *row)
{
    const int32_t low = (int32_t)(op & 0x3f);
    if (op < 0x80) {
        row->cfa_offset += op < 0x40 ? 4 * low + 4 : -4 * low - 4;
    } else if (op < 0x90) {
        const uint32_t registers = (op & 0xf) << 12 | exidx_next_byte(program) << 4;
        exidx_pop(row, registers);
        return registers != 0;
    } else if (op < 0xa0) {
        row->cfa_reg = row->base_reg = op & 0xf;
        row->cfa_offset = 0;
        return !row->count;
    } else if (op < 0xb0) {
        exidx_pop(row, ((2u << (op & 7)) - 1) << 4 | (op & 8 ? 1u << JTS_ARM_LR : 0));
    } else if (op == 0xb1) {
        exidx_pop(row, exidx_next_byte(program) & 0xf);
    } else if (op == 0xb2) {
        row->cfa_offset += exidx_long_adjustment(program);
    } else if (op == 0xb3 || op == 0xc8 || op == 0xc9) { /* VFP registers, here and below */
        row->cfa_offset += 8 * (int32_t)(exidx_next_byte(program) & 0xf) + (op == 0xb3 ? 12 : 8);
    } else if ((op & 0xf8) == 0xb8 || (op & 0xf8) == 0xd0) {
        row->cfa_offset += 8 * (low & 7) + (op < 0xd0 ? 12 : 8);
    } else {
        return false;
    }
    return row->cfa_offset <= JTS_RULE_MAX_VALUE;
}

bool jts_arm_read_exidx(const jts_image *image, jts_addr pc, jts_row *row, jts_addr *function)
{
    size_t low = 0;
    for (size_t high = image->index_size / EXIDX_ENTRY_BYTES; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (exidx_function(image, middle) <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    exidx_program program;
    if (!low || !exidx_open(image, image->index + low * EXIDX_ENTRY_BYTES - 4, &program))
        return false;
    *function = exidx_function(image, low - 1) & ~(jts_addr)1;
    jts_row_start(row, &jts_arch_arm);
    row->base_reg = JTS_ARM_SP;
    for (unsigned op; (op = exidx_next_byte(&program)) != EXIDX_FINISH;)
        if (!exidx_execute(&program, op, row))
            return false;
    return !program.in.overrun;
}
