/* Sources and recordings belong to their runtime, so that a JIT that bails out leaks neither. */
#ifndef JTS_CODE_SOURCE_H
#define JTS_CODE_SOURCE_H

#include "base/array.h"

#include <jitscope/positions.h>

#include <stdatomic.h>
#include <sys/queue.h>

struct jts_source {
    LIST_ENTRY(jts_source) link;
    jts_runtime *runtime;
    atomic_uint users; /* the JIT, and its recordings */
    uint32_t length;
    JTS_ARRAY(jts_line) lines; /* by character offset, from the second line on */
    char file[];
};

/* Until a matching jts_source_remove. NULL is allowed. */
jts_source *jts_source_hold(jts_source *source);

/* Recordings must go first. */
void jts_recordings_free(jts_runtime *runtime);
void jts_sources_free(jts_runtime *runtime);

#endif
