/* The walker's part of the thread block. */
#ifndef JTS_STACK_THREAD_H
#define JTS_STACK_THREAD_H

#include <jitscope/base.h>

typedef struct jts_stack_thread {
    jts_addr low; /* the bounds of the thread's own stack, or 0 */
    jts_addr high;
    jts_addr fibre_low; /* and of the fibre's that the embedder has told us of */
    jts_addr fibre_high;
} jts_stack_thread;

#endif
