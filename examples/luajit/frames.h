/* The frames of LuaJIT's code, which let a sample in it keep its C callers. */
#ifndef LUAJIT_FRAMES_H
#define LUAJIT_FRAMES_H

#include <jitscope/jitscope.h>

typedef struct trace_frame {
    jts_frame frame;
    jts_frame_step steps[9];
    int32_t stack_bytes; /* which the trace's side traces inherit */
} trace_frame;

/* False for code of any other ISA. */
bool describe_trace(const uint8_t *code, size_t size, uint32_t trace, int32_t inherited_bytes,
                    trace_frame *out);

/* Names the interpreter, which a stripped luajit has no symbol for, from any address in it. */
jts_status add_interpreter(jts_runtime *runtime, void *inside);

#endif
