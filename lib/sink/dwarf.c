#include "sink/dwarf.h"

#include "sink/sink.h"
#include "sink/spans.h"

enum { DW_TAG_COMPILE_UNIT = 0x11, DW_TAG_INLINED_SUBROUTINE = 0x1d, DW_TAG_SUBPROGRAM = 0x2e };

enum {
    DW_AT_NAME = 0x03,
    DW_AT_STMT_LIST = 0x10,
    DW_AT_LOW_PC = 0x11,
    DW_AT_HIGH_PC = 0x12,
    DW_AT_LANGUAGE = 0x13,
    DW_AT_INLINE = 0x20,
    DW_AT_ABSTRACT_ORIGIN = 0x31,
    DW_AT_DECL_FILE = 0x3a,
    DW_AT_DECL_LINE = 0x3b,
    DW_AT_EXTERNAL = 0x3f,
    DW_AT_CALL_FILE = 0x58,
    DW_AT_CALL_LINE = 0x59
};

enum {
    DW_FORM_ADDR = 0x01,
    DW_FORM_DATA4 = 0x06,
    DW_FORM_STRING = 0x08,
    DW_FORM_DATA1 = 0x0b,
    DW_FORM_UDATA = 0x0f,
    DW_FORM_REF4 = 0x13,
    DW_FORM_SEC_OFFSET = 0x17,
    DW_FORM_FLAG_PRESENT = 0x19
};

enum { DW_LNS_COPY = 1, DW_LNS_ADVANCE_PC, DW_LNS_ADVANCE_LINE, DW_LNS_SET_FILE };
enum { DW_LNE_END_SEQUENCE = 1, DW_LNE_SET_ADDRESS };
enum { DWARF_VERSION = 4, DW_LANG_C99 = 0x0c, DW_INL_INLINED = 1 };

/* The kinds of entry that a unit holds. */
enum { DWARF_END, DWARF_UNIT, DWARF_FUNCTION, DWARF_ORIGIN, DWARF_INLINED };

void jts_dwarf_put_abbreviations(jts_writer *out)
{
    /* clang-format off */
    static const uint8_t table[] = {
        DWARF_UNIT, DW_TAG_COMPILE_UNIT, true,
            DW_AT_STMT_LIST, DW_FORM_SEC_OFFSET,     DW_AT_LANGUAGE, DW_FORM_DATA1,
            DW_AT_NAME, DW_FORM_STRING,
            DW_AT_LOW_PC, DW_FORM_ADDR,              DW_AT_HIGH_PC, DW_FORM_UDATA,     0, 0,
        DWARF_FUNCTION, DW_TAG_SUBPROGRAM, true,
            DW_AT_NAME, DW_FORM_STRING,              DW_AT_EXTERNAL, DW_FORM_FLAG_PRESENT,
            DW_AT_DECL_FILE, DW_FORM_DATA4,          DW_AT_DECL_LINE, DW_FORM_DATA4,
            DW_AT_LOW_PC, DW_FORM_ADDR,              DW_AT_HIGH_PC, DW_FORM_UDATA,     0, 0,
        DWARF_ORIGIN, DW_TAG_SUBPROGRAM, false,
            DW_AT_NAME, DW_FORM_STRING,              DW_AT_EXTERNAL, DW_FORM_FLAG_PRESENT,
            DW_AT_DECL_FILE, DW_FORM_DATA4,          DW_AT_DECL_LINE, DW_FORM_DATA4,
            DW_AT_INLINE, DW_FORM_DATA1,                                               0, 0,
        DWARF_INLINED, DW_TAG_INLINED_SUBROUTINE, true,
            DW_AT_ABSTRACT_ORIGIN, DW_FORM_REF4,
            DW_AT_CALL_FILE, DW_FORM_UDATA,          DW_AT_CALL_LINE, DW_FORM_UDATA,
            DW_AT_LOW_PC, DW_FORM_ADDR,              DW_AT_HIGH_PC, DW_FORM_UDATA,     0, 0,
        DWARF_END};
    /* clang-format on */
    jts_put(out, table, sizeof table);
}

/* File 1 is the function's, and each inlined range has the next. */
static size_t dwarf_file_number(const jts_code *code, const jts_inlined *range)
{
    return range ? (size_t)(range - code->inlined) + 2 : 1;
}

static void dwarf_put_declaration(jts_writer *out, unsigned kind, const char *name, size_t file,
                                  uint32_t line)
{
    jts_put_int(out, kind, 1);
    jts_put_string(out, jts_sink_name(name));
    jts_put_int(out, file, 4);
    jts_put_int(out, line, 4);
}

static size_t dwarf_origin_bytes(const jts_inlined *range)
{
    return 1 + strlen(jts_sink_name(range->name)) + 1 + 4 + 4 + 1;
}

static void dwarf_put_range(jts_writer *out, jts_addr address, size_t size, unsigned word_bytes)
{
    jts_put_int(out, address, word_bytes);
    jts_put_uleb(out, size);
}

/* `origin` is the offset in the unit of the first range's declaration. */
static void dwarf_put_inlined(jts_writer *out, const jts_code *code, size_t origin,
                              unsigned word_bytes)
{
    const jts_inlined *around[JTS_INLINED_MAX_DEPTH + 1];
    size_t depth = 0;
    around[0] = NULL;
    for (size_t i = 0; i < code->inlined_count; i++) {
        const jts_inlined *range = &code->inlined[i];
        for (; depth && around[depth]->offset + around[depth]->size <= range->offset; depth--)
            jts_put_int(out, DWARF_END, 1);
        jts_put_int(out, DWARF_INLINED, 1);
        jts_put_int(out, origin, 4);
        jts_put_uleb(out, dwarf_file_number(code, around[depth]));
        jts_put_uleb(out, range->call_line);
        dwarf_put_range(out, code->address + range->offset, range->size, word_bytes);
        origin += dwarf_origin_bytes(range);
        around[++depth] = range;
    }
    for (; depth; depth--)
        jts_put_int(out, DWARF_END, 1);
}

static size_t dwarf_begin_length(jts_writer *out)
{
    jts_put_int(out, 0, 4);
    return out->size - 4;
}

static void dwarf_end_length(jts_writer *out, size_t start)
{
    if (out->status == JTS_OK)
        jts_patch_int(out, start, out->size - start - 4, 4);
}

void jts_dwarf_put_unit(jts_writer *out, const jts_code *code, unsigned word_bytes)
{
    const size_t start = dwarf_begin_length(out);
    jts_put_int(out, DWARF_VERSION, 2);
    jts_put_int(out, 0, 4); /* the abbreviations */
    jts_put_int(out, word_bytes, 1);

    jts_put_int(out, DWARF_UNIT, 1);
    jts_put_int(out, 0, 4);
    jts_put_int(out, DW_LANG_C99, 1);
    jts_put_string(out, jts_sink_file(code, NULL));
    dwarf_put_range(out, code->address, code->size, word_bytes);

    const size_t first_origin = out->size - start;
    for (size_t i = 0; i < code->inlined_count; i++) {
        const jts_inlined *range = &code->inlined[i];
        dwarf_put_declaration(out, DWARF_ORIGIN, range->name, dwarf_file_number(code, range),
                              range->line);
        jts_put_int(out, DW_INL_INLINED, 1);
    }
    dwarf_put_declaration(out, DWARF_FUNCTION, code->name, 1, code->line);
    dwarf_put_range(out, code->address, code->size, word_bytes);
    dwarf_put_inlined(out, code, first_origin, word_bytes);
    jts_put_int(out, DWARF_END, 1);
    jts_put_int(out, DWARF_END, 1);
    dwarf_end_length(out, start);
}

static void dwarf_put_line_header(jts_writer *out, const jts_code *code)
{
    /* Steps of one byte, all rows statements, and the twelve standard opcodes' operand counts. */
    static const uint8_t rules[] = {1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    const size_t start = dwarf_begin_length(out);
    jts_put(out, rules, sizeof rules);
    jts_put_int(out, 0, 1); /* no directories */
    for (size_t i = 0; i <= code->inlined_count; i++) {
        jts_put_string(out, jts_sink_file(code, i ? &code->inlined[i - 1] : NULL));
        jts_put_int(out, 0, 3); /* no directory, time or size */
    }
    jts_put_int(out, 0, 1);
    dwarf_end_length(out, start);
}

static void dwarf_put_operation(jts_writer *out, unsigned opcode, uint64_t operand)
{
    jts_put_int(out, opcode, 1);
    jts_put_uleb(out, operand);
}

void jts_dwarf_put_lines(jts_writer *out, const jts_code *code, unsigned word_bytes)
{
    const size_t start = dwarf_begin_length(out);
    jts_put_int(out, DWARF_VERSION, 2);
    dwarf_put_line_header(out, code);
    dwarf_put_operation(out, 0, 1 + word_bytes);
    jts_put_int(out, DW_LNE_SET_ADDRESS, 1);
    jts_put_int(out, code->address, word_bytes);

    size_t file = 1;
    int64_t line = 1;
    jts_spans spans;
    for (jts_spans_begin(&spans, code, NULL); jts_spans_next(&spans); line = spans.line) {
        const size_t span_file = dwarf_file_number(code, jts_spans_innermost(&spans));
        if (span_file != file)
            dwarf_put_operation(out, DW_LNS_SET_FILE, file = span_file);
        jts_put_int(out, DW_LNS_ADVANCE_LINE, 1);
        jts_put_sleb(out, spans.line - line);
        jts_put_int(out, DW_LNS_COPY, 1);
        dwarf_put_operation(out, DW_LNS_ADVANCE_PC, spans.end - spans.start);
    }
    dwarf_put_operation(out, 0, 1);
    jts_put_int(out, DW_LNE_END_SEQUENCE, 1);
    dwarf_end_length(out, start);
}
