/* What the side stacks need from the system. Both are signal-safe. */
#ifndef JTS_OS_SIDE_STACK_H
#define JTS_OS_SIDE_STACK_H

#include <jitscope/base.h>

/* Gives the memory of whole pages back. They stay mapped, and read as zero. */
void jts_os_discard(void *memory, size_t size);

/* The lowest address of the alternate signal stack if the thread is running on it, or else 0. */
jts_addr jts_os_signal_stack(void);

#endif
