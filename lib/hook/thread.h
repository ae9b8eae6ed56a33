/* The hooks' part of the thread block. */
#ifndef JTS_HOOK_THREAD_H
#define JTS_HOOK_THREAD_H

#include <jitscope/base.h>

typedef struct jts_hook_thread {
    uint64_t in_hook; /* nonzero while a hook runs */
} jts_hook_thread;

#endif
