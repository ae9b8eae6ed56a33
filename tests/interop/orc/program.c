/* An ordinary program, which the tests compile with clang. With an argument it works until a file
 * of that name appears. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned sink;

static inline unsigned mix(unsigned value)
{
    return value * value / (sink + 7);
}

static __attribute__((noinline)) unsigned inner(unsigned count)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < count; i++)
        sum += mix(sum + i);
    return sum;
}

__attribute__((noinline)) unsigned outer(unsigned count)
{
    return inner(count) + inner(count + 1);
}

static __attribute__((noinline)) void before(void)
{
    sink = 0;
}

static __attribute__((noinline)) void after(void)
{
    sink = sink & 2;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 1000; i++)
        before();
    printf("%u\n", outer(1000));
    fflush(stdout);
    for (const clock_t start = clock();
         argc > 1 ? access(argv[1], F_OK) != 0 : clock() - start < CLOCKS_PER_SEC / 5;)
        outer(100000);
    for (int i = 0; i < 1000; i++)
        after();
    return 3;
}
