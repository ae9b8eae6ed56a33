/* What the program may do to the process, and the profile must survive: start threads, take over
 * the signals, crash, and exit. A JIT that owns its process needs little of this. */
#include "process.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>
#include <unistd.h>

enum { SAMPLER_SIGNAL = SIGURG }; /* the runtime's default */

static jts_runtime *runtime;

/* The runtime finishes its files by itself at exit, but cannot tell of a full disk then. */
static void report_log_error(void)
{
    if (jts_sampler_flush(runtime) != JTS_OK)
        fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, jts_error_message(),
                strerror(errno));
}

typedef struct thread_start {
    void *(*run)(void *);
    thrd_start_t run_c11;
    void *argument;
} thread_start;

/* Only attached threads are sampled. One detaches by itself when it exits. */
static void *run_attached(void *argument)
{
    const thread_start start = *(thread_start *)argument;
    free(argument);
    if (jts_thread_attach(runtime, NULL) != JTS_OK)
        fprintf(stderr, "%s: a thread is not sampled: %s\n", program_invocation_short_name,
                jts_error_message());
    return start.run ? start.run(start.argument) : (void *)(intptr_t)start.run_c11(start.argument);
}

static int start_thread(pthread_t *thread, const pthread_attr_t *attributes, thread_start start)
{
    thread_start *copy = malloc(sizeof *copy);
    if (!copy)
        return EAGAIN;
    *copy = start;
    const int error = pthread_create(thread, attributes, run_attached, copy);
    if (error)
        free(copy);
    return error;
}

static int own_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*run)(void *), void *argument)
{
    return start_thread(thread, attributes, (thread_start){.run = run, .argument = argument});
}

static int own_thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
    const thread_start start = {.run_c11 = run, .argument = argument};
    return start_thread(thread, NULL, start) ? thrd_error : thrd_success;
}

/* A program that blocks, resets or catches every signal leaves the sampler's alone. */
static int own_pthread_sigmask(int how, const sigset_t *signals, sigset_t *before)
{
    if (!signals)
        return pthread_sigmask(how, NULL, before);
    sigset_t others = *signals;
    sigdelset(&others, SAMPLER_SIGNAL);
    return pthread_sigmask(how, &others, before);
}

static int own_sigprocmask(int how, const sigset_t *signals, sigset_t *before)
{
    const int error = own_pthread_sigmask(how, signals, before);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

static int own_sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    return sigaction(number, number == SAMPLER_SIGNAL ? NULL : action, before);
}

static sighandler_t own_signal(int number, sighandler_t handler)
{
    return number == SAMPLER_SIGNAL ? SIG_DFL : signal(number, handler);
}

static void own_exit(int status)
{
    (void)jts_sampler_flush(runtime);
    _exit(status);
}

static void flush_and_die(int number)
{
    (void)jts_sampler_flush(runtime);
    signal(number, SIG_DFL);
    raise(number);
}

static void flush_before_fatal_signals(void)
{
    static const int fatal[] = {SIGABRT, SIGALRM, SIGBUS,  SIGFPE,  SIGHUP, SIGILL,
                                SIGINT,  SIGPIPE, SIGQUIT, SIGSEGV, SIGTERM};
    /* On the stack that attaching gave the thread, since its own may have overflowed. */
    const struct sigaction action = {.sa_handler = flush_and_die, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        struct sigaction inherited;
        if (!sigaction(fatal[i], NULL, &inherited) && inherited.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
}

void process_watch(jts_runtime *watched,
                   void (*bind)(void *linker, const char *name, const void *address), void *linker)
{
    runtime = watched;
    atexit(report_log_error);
    bind(linker, "pthread_create", own_pthread_create);
    bind(linker, "thrd_create", own_thrd_create);
    if (!getenv("JITSCOPE"))
        return;
    flush_before_fatal_signals();
    bind(linker, "pthread_sigmask", own_pthread_sigmask);
    bind(linker, "sigprocmask", own_sigprocmask);
    bind(linker, "sigaction", own_sigaction);
    bind(linker, "signal", own_signal);
    bind(linker, "_exit", own_exit);
    bind(linker, "_Exit", own_exit);
}
