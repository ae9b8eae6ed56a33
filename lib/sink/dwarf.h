/* DWARF 4 for one function: its lines, and a unit that lists the functions inlined in it. */
#ifndef JTS_SINK_DWARF_H
#define JTS_SINK_DWARF_H

#include "base/writer.h"

#include <jitscope/code.h>

enum {
    JTS_DWARF_UNIT_HEADER_BYTES = 11,
    JTS_DWARF_UNIT_LINES_AT = 12 /* four bytes, for the offset of the lines in their section */
};

/* All units use this one table, at the start of its section. */
void jts_dwarf_put_abbreviations(jts_writer *out);

void jts_dwarf_put_unit(jts_writer *out, const jts_code *code, unsigned word_bytes);
void jts_dwarf_put_lines(jts_writer *out, const jts_code *code, unsigned word_bytes);

#endif
