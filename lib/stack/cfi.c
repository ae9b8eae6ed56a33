#include "stack/cfi.h"

#include "stack/dwarf.h"

/* The value of an expression: a register, if any, plus a constant. */
typedef struct cfi_value {
    int64_t offset;
    unsigned reg;
    bool indirect;
} cfi_value;

static jts_addr cfi_get_pointer(const jts_arch *arch, const jts_image *image, jts_reader *in,
                                unsigned encoding)
{
    const jts_addr at = jts_image_address(image, in);
    const unsigned format = encoding & 7;
    const bool is_signed = encoding & JTS_DW_PE_SIGNED;
    uint64_t value;
    if (format == JTS_DW_PE_ULEB128) {
        value = jts_get_leb(in, is_signed);
    } else {
        in->overrun |= format > JTS_DW_PE_UDATA8;
        const unsigned bytes = format ? 1u << ((format - 1) & 3) : arch->info.word_bytes;
        value = jts_get_int(in, bytes);
        if (is_signed && bytes < 8 && value >> (8 * bytes - 1))
            value |= UINT64_MAX << 8 * bytes;
    }
    if ((encoding & 0x70) == JTS_DW_PE_PCREL)
        value += at;
    else if (encoding & 0x70)
        in->overrun = true;
    return arch->info.word_bytes == 4 ? (uint32_t)value : value;
}

/* A block that starts with its length, which has been read. */
static jts_reader cfi_get_block(jts_reader *in, uint64_t size)
{
    const uint8_t *bytes = jts_get(in, size);
    return bytes ? jts_reader_over(bytes, (size_t)size) : *in;
}

static bool cfi_combine(unsigned op, cfi_value *left, cfi_value right)
{
    const uint64_t a = (uint64_t)left->offset;
    const uint64_t b = (uint64_t)right.offset;
    if (right.reg != JTS_REG_NONE || (left->reg != JTS_REG_NONE && op != JTS_DW_OP_PLUS))
        return false;
    left->offset = (int64_t)(op == JTS_DW_OP_PLUS  ? a + b
                             : op == JTS_DW_OP_AND ? a & b
                             : op == JTS_DW_OP_SHL ? a << (b & 63)
                                                   : a >= b);
    return op == JTS_DW_OP_PLUS || op == JTS_DW_OP_AND || op == JTS_DW_OP_SHL || op == JTS_DW_OP_GE;
}

/* Enough for what toolchains write: PLT entries, signal frames and realigned stacks. */
static bool cfi_evaluate(jts_cfi *cfi, cfi_value *result)
{
    jts_reader in = cfi_get_block(&cfi->program, jts_get_uleb(&cfi->program));
    cfi_value stack[4];
    size_t depth = 0;
    cfi->beyond_steps = true;
    while (in.at < in.end) {
        const unsigned op = (unsigned)jts_get_int(&in, 1);
        const unsigned reg = op - JTS_DW_OP_BREG0;
        if (depth == JTS_COUNT(stack))
            return false;
        if (op - JTS_DW_OP_LIT0 < 32) {
            stack[depth++] = (cfi_value){op - JTS_DW_OP_LIT0, JTS_REG_NONE, false};
        } else if (reg < cfi->arch->general_count) {
            stack[depth++] = (cfi_value){jts_get_sleb(&in), reg, false};
        } else if (reg == cfi->return_column) {
            const uint64_t pc = cfi->pc + (uint64_t)jts_get_sleb(&in);
            stack[depth++] = (cfi_value){(int64_t)pc, JTS_REG_NONE, false};
        } else if (op == JTS_DW_OP_DEREF && depth && in.at == in.end) {
            stack[depth - 1].indirect = true;
        } else if (depth < 2 || !cfi_combine(op, &stack[depth - 2], stack[depth - 1])) {
            return false;
        } else {
            depth--;
        }
    }
    if (!depth || in.overrun)
        return false;
    *result = stack[depth - 1];
    return result->reg != JTS_REG_NONE;
}

/* JTS_REG_NONE for a register that walks do not follow, such as a vector's. */
static unsigned cfi_register(const jts_cfi *cfi, uint64_t column)
{
    if (column == cfi->return_column)
        return JTS_REG_RETURN;
    return column < cfi->arch->general_count ? (unsigned)column : JTS_REG_NONE;
}

static void cfi_set(jts_cfi *cfi, uint64_t column, jts_place place, int64_t value)
{
    const unsigned reg = cfi_register(cfi, column);
    const bool fits = value <= JTS_RULE_MAX_VALUE && value >= -JTS_RULE_MAX_VALUE;
    if (jts_is_vector(cfi->arch, column)) {
        cfi->beyond_steps |= place != JTS_PLACE_AT_CFA || !fits || value >= 0;
        cfi->row.vectors[column - cfi->arch->frames->first_vector] = (int32_t)value;
    }
    if (reg == JTS_REG_NONE)
        return;
    if (!fits)
        cfi->failed = true;
    else
        jts_row_set(&cfi->row, reg, place, (int32_t)value);
}

static void cfi_restore(jts_cfi *cfi, uint64_t column)
{
    const unsigned reg = cfi_register(cfi, column);
    if (jts_is_vector(cfi->arch, column))
        cfi->row.vectors[column - cfi->arch->frames->first_vector] = 0;
    else if (reg != JTS_REG_NONE)
        jts_row_restore(&cfi->row, cfi->arch, reg);
}

static void cfi_set_cfa(jts_cfi *cfi, cfi_value cfa)
{
    cfi->failed |= cfa.reg >= cfi->arch->general_count || cfa.offset != (int32_t)cfa.offset;
    cfi->row.cfa_reg = (uint8_t)cfa.reg;
    cfi->row.cfa_offset = (int32_t)cfa.offset;
    cfi->row.flags &= (uint8_t)~JTS_ROW_INDIRECT;
    if (cfa.indirect)
        cfi->row.flags |= JTS_ROW_INDIRECT;
}

static int64_t cfi_get_factored(jts_cfi *cfi, bool is_signed)
{
    return (int64_t)(jts_get_leb(&cfi->program, is_signed) * (uint64_t)cfi->data_factor);
}

static void cfi_define_cfa(jts_cfi *cfi, unsigned op)
{
    cfi_value cfa = {cfi->row.cfa_offset, cfi->row.cfa_reg, false};
    if (op == JTS_DW_CFA_DEF_CFA || op == JTS_DW_CFA_DEF_CFA_SF ||
        op == JTS_DW_CFA_DEF_CFA_REGISTER)
        cfa.reg = (unsigned)jts_get_uleb(&cfi->program);
    if (op == JTS_DW_CFA_DEF_CFA || op == JTS_DW_CFA_DEF_CFA_OFFSET)
        cfa.offset = (int64_t)jts_get_uleb(&cfi->program);
    else if (op == JTS_DW_CFA_DEF_CFA_SF || op == JTS_DW_CFA_DEF_CFA_OFFSET_SF)
        cfa.offset = cfi_get_factored(cfi, true);
    else if (op == JTS_DW_CFA_DEF_CFA_EXPRESSION)
        cfi->failed |= !cfi_evaluate(cfi, &cfa);
    cfi_set_cfa(cfi, cfa);
}

static void cfi_place_register(jts_cfi *cfi, unsigned op, uint64_t column)
{
    cfi_value at;
    switch (op) {
    case JTS_DW_CFA_OFFSET_EXTENDED:
    case JTS_DW_CFA_OFFSET_EXTENDED_SF:
        cfi_set(cfi, column, JTS_PLACE_AT_CFA,
                cfi_get_factored(cfi, op == JTS_DW_CFA_OFFSET_EXTENDED_SF));
        break;
    case JTS_DW_CFA_REGISTER: {
        const uint64_t holder = jts_get_uleb(&cfi->program);
        cfi->beyond_steps |= jts_is_vector(cfi->arch, column);
        if (holder < cfi->arch->general_count)
            cfi_set(cfi, column, JTS_PLACE_IN_REG, (int64_t)holder);
        else
            cfi->failed |= cfi_register(cfi, column) != JTS_REG_NONE;
        break;
    }
    case JTS_DW_CFA_EXPRESSION:
        if (!cfi_evaluate(cfi, &at) || at.indirect) {
            cfi->failed |= cfi_register(cfi, column) != JTS_REG_NONE;
            break;
        }
        cfi->row.base_reg = (uint8_t)at.reg;
        cfi_set(cfi, column, JTS_PLACE_AT_BASE, at.offset);
        break;
    default:
        if (op == JTS_DW_CFA_UNDEFINED && column == cfi->return_column)
            cfi_set(cfi, column, JTS_PLACE_NOWHERE, 0);
        else
            cfi_restore(cfi, column);
    }
}

static void cfi_execute(jts_cfi *cfi)
{
    const unsigned op = (unsigned)jts_get_int(&cfi->program, 1);
    switch (op & 0xc0 ? op & 0xc0 : op) {
    case JTS_DW_CFA_ADVANCE_LOC:
        cfi->next += (op & 0x3f) * cfi->code_factor;
        break;
    case JTS_DW_CFA_ADVANCE_LOC1:
    case JTS_DW_CFA_ADVANCE_LOC2:
    case JTS_DW_CFA_ADVANCE_LOC4:
        cfi->next +=
            jts_get_int(&cfi->program, 1u << (op - JTS_DW_CFA_ADVANCE_LOC1)) * cfi->code_factor;
        break;
    case JTS_DW_CFA_OFFSET:
        cfi_place_register(cfi, JTS_DW_CFA_OFFSET_EXTENDED, op & 0x3f);
        break;
    case JTS_DW_CFA_RESTORE:
        cfi_restore(cfi, op & 0x3f);
        break;
    case JTS_DW_CFA_OFFSET_EXTENDED:
    case JTS_DW_CFA_OFFSET_EXTENDED_SF:
    case JTS_DW_CFA_RESTORE_EXTENDED:
    case JTS_DW_CFA_UNDEFINED:
    case JTS_DW_CFA_SAME_VALUE:
    case JTS_DW_CFA_REGISTER:
    case JTS_DW_CFA_EXPRESSION:
        cfi_place_register(cfi, op, jts_get_uleb(&cfi->program));
        break;
    case JTS_DW_CFA_DEF_CFA:
    case JTS_DW_CFA_DEF_CFA_SF:
    case JTS_DW_CFA_DEF_CFA_REGISTER:
    case JTS_DW_CFA_DEF_CFA_OFFSET:
    case JTS_DW_CFA_DEF_CFA_OFFSET_SF:
    case JTS_DW_CFA_DEF_CFA_EXPRESSION:
        cfi_define_cfa(cfi, op);
        break;
    case JTS_DW_CFA_REMEMBER_STATE:
        cfi->failed |= cfi->kept_count == JTS_CFI_MAX_KEPT;
        if (!cfi->failed)
            cfi->kept[cfi->kept_count++] = cfi->row;
        break;
    case JTS_DW_CFA_RESTORE_STATE:
        cfi->failed |= !cfi->kept_count;
        if (!cfi->failed)
            cfi->row = cfi->kept[--cfi->kept_count];
        break;
    case JTS_DW_CFA_NEGATE_RA_STATE:
        cfi->row.flags ^= JTS_ROW_SIGNED;
        break;
    case JTS_DW_CFA_GNU_ARGS_SIZE:
        jts_get_uleb(&cfi->program);
        break;
    default:
        cfi->failed |= op != JTS_DW_CFA_NOP;
    }
}

bool jts_cfi_seek(jts_cfi *cfi, jts_addr pc)
{
    cfi->pc = pc;
    while (cfi->next <= pc && !cfi->failed) {
        if (cfi->program.at == cfi->program.end)
            cfi->next = UINT64_MAX;
        if (cfi->next == UINT64_MAX)
            break;
        cfi_execute(cfi);
    }
    return !cfi->failed && !cfi->program.overrun;
}

/* What a CIE says of its FDEs' layout. */
typedef struct cfi_layout {
    unsigned encoding;
    bool augmented;
} cfi_layout;

static bool cfi_read_augmentation(jts_cfi *cfi, const jts_image *image, const uint8_t *letters,
                                  cfi_layout *layout)
{
    *layout = (cfi_layout){JTS_DW_PE_ABSPTR, *letters == 'z'};
    if (!layout->augmented)
        return !*letters;
    jts_reader data = cfi_get_block(&cfi->program, jts_get_uleb(&cfi->program));
    while (*++letters) {
        if (*letters == 'R')
            layout->encoding = (unsigned)jts_get_int(&data, 1);
        else if (*letters == 'L')
            jts_get(&data, 1);
        else if (*letters == 'P')
            cfi_get_pointer(cfi->arch, image, &data, (unsigned)jts_get_int(&data, 1) & 0xf);
        else if (*letters == 'S')
            cfi->row.flags |= JTS_ROW_SIGNAL;
    }
    return !data.overrun;
}

static jts_reader cfi_record_at(const jts_image *image, jts_addr address)
{
    jts_reader in = jts_image_at(image, address);
    return cfi_get_block(&in, jts_get_int(&in, 4));
}

/* Leaves the program at the CIE's instructions. */
static bool cfi_read_cie(jts_cfi *cfi, const jts_image *image, jts_addr address, cfi_layout *layout)
{
    jts_reader *in = &cfi->program;
    *in = cfi_record_at(image, address);
    const uint64_t id = jts_get_int(in, 4);
    const uint64_t version = jts_get_int(in, 1);
    const uint8_t *letters = in->at;
    while (jts_get_int(in, 1))
        ;
    cfi->code_factor = jts_get_uleb(in);
    cfi->data_factor = jts_get_sleb(in);
    cfi->return_column = version == 1 ? jts_get_int(in, 1) : jts_get_uleb(in);
    return !in->overrun && !id && (version == 1 || version == 3) &&
           cfi_read_augmentation(cfi, image, letters, layout);
}

bool jts_cfi_open(jts_cfi *cfi, const jts_arch *arch, const jts_image *image, jts_addr address)
{
    memset(cfi, 0, offsetof(jts_cfi, row));
    cfi->arch = arch;
    jts_row_start(&cfi->row, arch);
    jts_reader fde = cfi_record_at(image, address);
    const uint64_t back = jts_get_int(&fde, 4);
    cfi_layout layout;
    if (!back || !cfi_read_cie(cfi, image, address + 4 - back, &layout))
        return false;
    /* An AArch64 routine may say that it was called with another link register. */
    if (cfi->return_column < arch->general_count)
        jts_row_set(&cfi->row, JTS_REG_RETURN, JTS_PLACE_IN_REG, (int32_t)cfi->return_column);
    cfi->failed = !jts_cfi_seek(cfi, 0);
    cfi->next = cfi->start = cfi_get_pointer(arch, image, &fde, layout.encoding);
    cfi->end = cfi->start + cfi_get_pointer(arch, image, &fde, layout.encoding & 0xf);
    if (layout.augmented)
        jts_get(&fde, jts_get_uleb(&fde));
    cfi->program = fde;
    return !fde.overrun;
}

/* Leaves `in` at the table, whose length it returns. Linkers write it in one encoding only. */
static size_t cfi_open_index(const jts_arch *arch, const jts_image *image, jts_reader *in,
                             jts_addr *section)
{
    *in = jts_image_at(image, image->index);
    const uint32_t head = (uint32_t)jts_get_int(in, 4);
    *section = cfi_get_pointer(arch, image, in, head >> 8 & 0xff);
    const uint64_t count = cfi_get_pointer(arch, image, in, head >> 16 & 0xff);
    const bool sound = (head & 0xff) == 1 && head >> 24 == (JTS_DW_PE_DATAREL | JTS_DW_PE_SDATA4) &&
                       !in->overrun && count <= (size_t)(in->end - in->at) / 8;
    return sound ? (size_t)count : 0;
}

jts_addr jts_cfi_section(const jts_arch *arch, const jts_image *image)
{
    jts_reader in;
    jts_addr section;
    cfi_open_index(arch, image, &in, &section);
    return section;
}

static jts_addr cfi_index_field(const jts_image *image, const uint8_t *table, size_t field)
{
    return image->index + (jts_addr)(int32_t)jts_word_load(jts_address(table + 4 * field), 4);
}

bool jts_cfi_find(const jts_arch *arch, const jts_image *image, jts_addr pc, jts_row *row,
                  jts_addr *function)
{
    jts_reader table;
    jts_addr section;
    size_t low = 0;
    for (size_t high = cfi_open_index(arch, image, &table, &section); low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (cfi_index_field(image, table.at, 2 * middle) <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    jts_cfi cfi;
    if (!low || !jts_cfi_open(&cfi, arch, image, cfi_index_field(image, table.at, 2 * low - 1)) ||
        pc >= cfi.end || !jts_cfi_seek(&cfi, pc))
        return false;
    *row = cfi.row;
    *function = cfi.start;
    return true;
}
