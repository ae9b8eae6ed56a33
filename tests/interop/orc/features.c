/* What C programs ask of a linker and of their start-up code. The tests compile it with clang. */
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static jmp_buf escape;
static volatile double sink;

/* It has no room for an entry site. */
int in_assembly(void);
__asm__(".text; .type in_assembly, @function; in_assembly:"
        "xor %eax, %eax; .rept 20; inc %eax; .endr; ret; .size in_assembly, . - in_assembly");

__attribute__((constructor(200))) static void second(void)
{
    puts("second");
}

__attribute__((constructor(101))) static void first(void)
{
    puts("first");
}

__attribute__((destructor)) static void last(void)
{
    puts("last");
}

static void at_exit(void)
{
    puts("at exit");
}

/* As C++ registers the destructor of a static object. */
int register_destructor(int (*run)(const char *), const char *object,
                        void *module) __asm__("__cxa_atexit");

static void on_signal(int number)
{
    sink = number;
}

static __attribute__((noinline)) double sum(int count, ...)
{
    va_list values;
    va_start(values, count);
    double total = 0;
    while (count--)
        total += va_arg(values, double);
    va_end(values);
    return total;
}

static __attribute__((noinline, cold, noreturn)) void leave(void)
{
    longjmp(escape, 1);
}

static __attribute__((noinline, section(".text.apart"))) void apart(void)
{
    for (int i = 0; i < 10000; i++)
        sink = sin(i);
}

static void *worker(void *result)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;)
        apart();
    *(double *)result = sum(2, 1.5, 2.25);
    return NULL;
}

int main(int argc, char **argv, char **environment)
{
    pthread_t thread;
    double result;
    if (atexit(at_exit) || register_destructor(puts, "destroyed", NULL) ||
        pthread_create(&thread, NULL, worker, &result))
        return 1;
    pthread_join(thread, NULL);
    if (!setjmp(escape))
        leave();
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    printf("%g %g %d %d %d\n", result, sink, in_assembly(), !argv[argc], environment[0] != NULL);
    return 0;
}
