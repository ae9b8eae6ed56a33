/* A background thread that does one job at intervals, and whenever it is woken. */
#ifndef JTS_OS_WORKER_H
#define JTS_OS_WORKER_H

#include <jitscope/base.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

typedef struct jts_worker {
    void (*job)(void *user);
    void *user;
    pthread_t thread;
    sem_t wake;
    atomic_bool running;
    atomic_uint requests; /* by jts_worker_await_job */
    atomic_uint served;
} jts_worker;

void jts_worker_init(jts_worker *worker, void (*job)(void *user), void *user);

/* Each does nothing if the worker is so already. */
jts_status jts_worker_start(jts_worker *worker);
void jts_worker_stop(jts_worker *worker);

/* Signal-safe, whether or not it runs. */
void jts_worker_wake(jts_worker *worker);

/* Has the job done once more, and waits for that, but for no more than a second. Signal-safe. */
void jts_worker_await_job(jts_worker *worker);

/* Runs a job that may never end on a thread of its own, and waits only a moment for it. */
void jts_os_run_or_abandon(void *(*job)(void *unused));

/* Lets other threads run for a moment. */
void jts_os_pause(void);

#endif
