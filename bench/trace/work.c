#include "work.h"

/* The empty asm keeps the second call from becoming a loop. */
__attribute__((noinline, aligned(128))) long fib(long n)
{
    long sum = n < 2 ? n : fib(n - 1) + fib(n - 2);
    __asm__ volatile("" : "+r"(sum));
    return sum;
}

__attribute__((aligned(128))) long square(long n)
{
    return n * n;
}
