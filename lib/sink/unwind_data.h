#ifndef JTS_SINK_UNWIND_DATA_H
#define JTS_SINK_UNWIND_DATA_H

#include "base/writer.h"

#include <jitscope/stack.h>

/* Appends what jts_eh_frame_write gives, and returns its size: 0 for code with no description.
 * Running out of memory is the writer's error, so that the sink counts the loss. */
static inline size_t jts_put_unwind_data(jts_writer *out, jts_runtime *runtime,
                                         const jts_code *code, jts_addr address)
{
    const size_t start = out->size;
    size_t size = 256;
    for (jts_status status = JTS_ERR_TOO_SMALL; code->frame && status == JTS_ERR_TOO_SMALL;) {
        uint8_t *space = jts_put_space(out, size);
        if (!space)
            break;
        status = jts_eh_frame_write(runtime, code, address, space, size, &size);
        out->size = start + (status == JTS_OK ? size : 0);
        if (status == JTS_ERR_MEMORY)
            out->status = status;
    }
    return out->size - start;
}

#endif
