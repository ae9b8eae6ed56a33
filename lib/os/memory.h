/* Reads of memory that is not ours: other code's stack frames, and addresses found in them. */
#ifndef JTS_OS_MEMORY_H
#define JTS_OS_MEMORY_H

#include <jitscope/base.h>

/* The walker reads what sanitizers would call other functions' padding. */
#define JTS_UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

/* Copies memory that is known to be readable. Signal-safe. */
void jts_os_copy(void *to, jts_addr from, size_t size);

/* Copies at most a page. False, with no fault, if it is not all readable. Signal-safe. */
bool jts_os_try_copy(void *to, jts_addr from, size_t size);

/* The calling thread's. False if the system cannot tell. */
bool jts_os_stack_bounds(jts_addr *low, jts_addr *high);

#endif
