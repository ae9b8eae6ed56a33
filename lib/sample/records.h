/* The records of the tick log, as docs/sampler.md defines them. Times are in microseconds. */
#ifndef JTS_SAMPLE_RECORDS_H
#define JTS_SAMPLE_RECORDS_H

#include "base/writer.h"
#include "sample/stream.h"

void jts_log_put_library(jts_writer *out, const jts_library *library);
void jts_log_put_event(jts_writer *out, const jts_code_event *event, uint64_t time_us);
void jts_log_put_tick(jts_writer *out, const jts_tick *tick, uint64_t time_us);
void jts_log_put_totals(jts_writer *out, const jts_stream_totals *totals, uint64_t time_us);

#endif
