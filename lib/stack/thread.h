/* The walker's part of the thread block. */
#ifndef JTS_STACK_THREAD_H
#define JTS_STACK_THREAD_H

#include <jitscope/base.h>

typedef struct jts_stack_thread {
    jts_addr low; /* the bounds of the stack in use */
    jts_addr high;
} jts_stack_thread;

#endif
