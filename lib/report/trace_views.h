/* The two ways to print a trace. */
#ifndef JTS_REPORT_TRACE_VIEWS_H
#define JTS_REPORT_TRACE_VIEWS_H

#include "base/writer.h"
#include "report/trace_reader.h"

jts_status jts_trace_print_table(jts_trace_reader *reader, bool only_summary, FILE *out);
jts_status jts_trace_print_json(jts_trace_reader *reader, FILE *out);

/* Appends a symbol's name as the tick report shows it, with a terminator: "*fib fib.tiny:3". */
void jts_put_traced_name(jts_writer *out, const jts_trace_reader *reader, uint32_t symbol);

#endif
