#ifndef BENCH_TRACE_WORK_H
#define BENCH_TRACE_WORK_H

#include <stdbool.h>
#include <string.h>

enum { WORK_CALLS = 7049155 }; /* of fib(32) */

long fib(long n);
long square(long n);

/* Makes WORK_CALLS calls: of fib, or with "leaf" of square in a loop. False if a result is wrong.
 */
static inline bool work(const char *kind)
{
    if (!kind || strcmp(kind, "leaf") != 0)
        return fib(32) == 2178309;
    long odd = 0;
    for (long n = 0; n < WORK_CALLS; n++)
        odd += square(n) & 1;
    return odd == WORK_CALLS / 2;
}

#endif
