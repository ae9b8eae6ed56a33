/* Works for a moment, and does to its process what its argument names. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long thread_cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *work(void *unused)
{
    const pthread_t self = pthread_self();
    for (const long end = thread_cpu_ms() + 160; thread_cpu_ms() < end;) {
        double sum = 0;
        for (int i = 0; i < 20000; i++)
            sum += i > 9999 ? 0.25 : 0.75; /* on x86 it crosses a jump in an x87 register */
        if (sum != 10000 || pthread_self() != self)
            _exit(9);
    }
    return unused;
}

static void leave(int number)
{
    (void)number;
    exit(4);
}

/* malloc_trim holds the heap's lock for nearly all of its time. */
static void wait_for_alarm_in_malloc(void)
{
    static void *blocks[2000];
    for (int i = 0; i < 2000; i++)
        blocks[i] = malloc(10000);
    for (int i = 0; i < 2000; i += 2)
        free(blocks[i]);
    signal(SIGALRM, leave);
    ualarm(5000, 0);
    for (;;)
        malloc_trim(0);
}

static void take_every_signal(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (int number = 1; number < 32; number++)
        signal(number, SIG_DFL);
}

int main(int argc, char **argv)
{
    const char *habit = argv[argc - 1];
    pthread_t other;
    if (!strcmp(habit, "threads") || !strcmp(habit, "pthread_exit"))
        pthread_create(&other, NULL, work, NULL);
    if (!strcmp(habit, "pthread_exit"))
        pthread_exit(NULL);
    if (!strcmp(habit, "signals"))
        take_every_signal();
    if (!strcmp(habit, "close"))
        for (int file = 3; file < 64; file++)
            syscall(SYS_close, file); /* or ThreadSanitizer reports this deliberate race */
    work(NULL);
    if (!strcmp(habit, "threads"))
        pthread_join(other, NULL);
    if (!strcmp(habit, "alarm"))
        wait_for_alarm_in_malloc();
    if (!strcmp(habit, "abort"))
        abort();
    if (!strcmp(habit, "_exit"))
        _exit(3);
    return 0;
}
