/* The frame description of an x64 trace, which lets a sample in one keep its C callers. */
#ifndef LUAJIT_TRACE_FRAME_H
#define LUAJIT_TRACE_FRAME_H

#include <jitscope/jitscope.h>

typedef struct trace_frame {
    jts_frame frame;
    jts_frame_step steps[9];
    int32_t stack_bytes; /* which the trace's side traces inherit */
} trace_frame;

/* False for code of any other ISA. */
bool describe_trace(const uint8_t *code, size_t size, uint32_t trace, int32_t inherited_bytes,
                    trace_frame *out);

#endif
