#include "os/worker.h"

#include "base/util.h"
#include "os/system.h"

#include <errno.h>
#include <time.h>

enum {
    WORKER_FIRST_INTERVAL_NS = 2000000, /* so that little is lost if a short run is killed */
    WORKER_INTERVAL_NS = 20000000,
    WORKER_SECOND_NS = 1000000000,
    WORKER_PAUSE_NS = 50000,
    WORKER_PATIENCE_NS = 200000000
};

static struct timespec worker_deadline(long ns)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += ns;
    until.tv_sec += until.tv_nsec / WORKER_SECOND_NS;
    until.tv_nsec %= WORKER_SECOND_NS;
    return until;
}

static void *run_worker(void *argument)
{
    jts_worker *worker = argument;
    pthread_setname_np(pthread_self(), "jitscope");
    for (long interval = WORKER_FIRST_INTERVAL_NS;;
         interval = JTS_MIN(interval * 3 / 2, WORKER_INTERVAL_NS)) {
        const struct timespec until = worker_deadline(interval);
        sem_timedwait(&worker->wake, &until);
        while (!sem_trywait(&worker->wake))
            ;
        if (!atomic_load(&worker->running))
            return NULL;
        const unsigned requests = atomic_load(&worker->requests);
        worker->job(worker->user);
        atomic_store(&worker->served, requests);
    }
}

void jts_worker_init(jts_worker *worker, void (*job)(void *user), void *user)
{
    worker->job = job;
    worker->user = user;
    sem_init(&worker->wake, 0, 0);
}

jts_status jts_worker_start(jts_worker *worker)
{
    if (atomic_exchange(&worker->running, true))
        return JTS_OK;
    const jts_status status = jts_os_thread_start(&worker->thread, run_worker, worker);
    if (status != JTS_OK)
        atomic_store(&worker->running, false);
    return status;
}

void jts_worker_stop(jts_worker *worker)
{
    if (!atomic_exchange(&worker->running, false))
        return;
    jts_worker_wake(worker);
    pthread_join(worker->thread, NULL);
}

void jts_worker_wake(jts_worker *worker)
{
    const int saved_errno = errno;
    sem_post(&worker->wake);
    errno = saved_errno;
}

void jts_worker_await_job(jts_worker *worker)
{
    const int saved_errno = errno;
    const unsigned request = atomic_fetch_add(&worker->requests, 1) + 1;
    const uint64_t deadline = jts_os_now_ns() + WORKER_SECOND_NS;
    jts_worker_wake(worker);
    while (atomic_load(&worker->running) && (int)(atomic_load(&worker->served) - request) < 0 &&
           jts_os_now_ns() < deadline)
        jts_os_pause();
    errno = saved_errno;
}

void jts_os_run_or_abandon(void *(*job)(void *unused))
{
    pthread_t thread;
    const struct timespec until = worker_deadline(WORKER_PATIENCE_NS);
    if (jts_os_thread_start(&thread, job, NULL) == JTS_OK &&
        pthread_timedjoin_np(thread, NULL, &until))
        pthread_detach(thread);
}

void jts_os_pause(void)
{
    nanosleep(&(struct timespec){.tv_nsec = WORKER_PAUSE_NS}, NULL);
}
