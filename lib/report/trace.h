/* What a call trace turns into. In each, `in` is at the trace's first byte. */
#ifndef JTS_REPORT_TRACE_H
#define JTS_REPORT_TRACE_H

#include "report/input.h"

#include <jitscope/report.h>

bool jts_trace_is(const jts_input *in);
jts_status jts_trace_print(jts_input *in, jts_report_format format,
                           const jts_report_options *options, FILE *out);
jts_status jts_trace_to_profile(jts_input *in, const jts_report_options *options,
                                jts_profile **profile);

#endif
