/* Attaching threads, and what each tells the sampler about itself. */
#include "sample/state.h"

#include "base/error.h"
#include "base/util.h"
#include "os/system.h"
#include "os/thread_key.h"

#include <stdlib.h>

_Thread_local jts_thread *_Atomic jts_threads_here;

jts_thread *jts_thread_here(const jts_sampler *sampler)
{
    jts_thread *thread = jts_threads_here;
    while (thread && thread->sampler != sampler)
        thread = thread->next_here;
    return thread;
}

static void drop_sampler_reference(jts_sampler *sampler)
{
    if (atomic_fetch_sub(&sampler->references, 1) == 1)
        free(sampler);
}

static void free_sampled_thread(jts_thread *thread)
{
    drop_sampler_reference(thread->sampler);
    free(thread);
}

static void leave_sampler(jts_thread *thread)
{
    jts_sampler *sampler = thread->sampler;
    if (atomic_load(&sampler->closed))
        return;
    pthread_mutex_lock(&sampler->control);
    if (sampler->sampling) {
        jts_thread_stop_sampling(thread);
        jts_stream_flush(sampler);
        jts_thread_free_ring(thread);
    }
    pthread_mutex_lock(&sampler->delivery);
    jts_thread **link = &sampler->threads;
    while (*link && *link != thread)
        link = &(*link)->next;
    if (*link)
        *link = thread->next;
    pthread_mutex_unlock(&sampler->delivery);
    if (!sampler->threads)
        (void)jts_sampler_tend_worker(sampler);
    pthread_mutex_unlock(&sampler->control);
}

/* Also from any runtime that has gone. */
static void detach_here(const jts_sampler *sampler)
{
    for (jts_thread *_Atomic *link = &jts_threads_here; *link;) {
        jts_thread *thread = *link;
        if (thread->sampler == sampler || atomic_load(&thread->sampler->closed)) {
            leave_sampler(thread);
            *link = thread->next_here;
            free_sampled_thread(thread);
        } else {
            link = &thread->next_here;
        }
    }
    if (!jts_threads_here)
        jts_signal_stack_remove(false);
}

void jts_sampler_release(jts_sampler *sampler)
{
    detach_here(sampler);
    drop_sampler_reference(sampler);
}

static void on_sampled_thread_exit(void *unused)
{
    (void)unused;
    for (const jts_thread *thread; (thread = jts_threads_here);)
        detach_here(thread->sampler);
    jts_signal_stack_remove(true);
}

static jts_status attach_here(jts_sampler *sampler)
{
    static _Atomic pthread_key_t key = JTS_NO_THREAD_KEY;
    JTS_TRY(jts_thread_key_prepare(&key, on_sampled_thread_exit));
    if (pthread_setspecific(key, sampler))
        return JTS_FAIL(JTS_ERR_SYSTEM, "cannot watch for the thread's exit");
    JTS_TRY(jts_walk_prepare(sampler->runtime));
    JTS_TRY(jts_signal_stack_install());
    jts_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return JTS_FAIL_MEMORY();
    thread->sampler = sampler;
    thread->id = jts_os_thread_id();
    thread->signal = sampler->runtime->signal;
    thread->timer.event = -1;
    thread->next_here = jts_threads_here;
    atomic_fetch_add(&sampler->references, 1);
    jts_threads_here = thread;

    pthread_mutex_lock(&sampler->control);
    pthread_mutex_lock(&sampler->delivery);
    thread->next = sampler->threads;
    sampler->threads = thread;
    pthread_mutex_unlock(&sampler->delivery);
    jts_status status = jts_sampler_tend_worker(sampler);
    if (status == JTS_OK && sampler->sampling)
        status = jts_thread_start_sampling(thread);
    pthread_mutex_unlock(&sampler->control);
    return status;
}

jts_status jts_thread_attach(jts_runtime *runtime, jts_thread **thread)
{
    if (!runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime is NULL");
    jts_status status = JTS_OK;
    if (!jts_thread_here(runtime->sampler)) {
        status = attach_here(runtime->sampler);
        detach_here(status == JTS_OK ? NULL : runtime->sampler);
    }
    if (thread)
        *thread = jts_thread_here(runtime->sampler);
    return status;
}

void jts_thread_detach(jts_runtime *runtime)
{
    if (runtime)
        detach_here(runtime->sampler);
}

void jts_threads_forked(jts_sampler *sampler)
{
    jts_thread *survivor = jts_thread_here(sampler);
    for (jts_thread *thread = sampler->threads, *next; thread; thread = next) {
        next = thread->next;
        atomic_store(&thread->sampled, false);
        jts_timer_abandon(&thread->timer);
        jts_ring_destroy(&thread->ring);
        if (thread != survivor) {
            atomic_fetch_sub(&sampler->references, 1);
            free(thread);
        }
    }
    sampler->threads = survivor;
    if (survivor) {
        survivor->next = NULL;
        survivor->id = jts_os_thread_id();
    }
}

jts_vm_state jts_thread_set_state(jts_thread *thread, jts_vm_state state)
{
    const jts_vm_state before = atomic_load_explicit(&thread->state, memory_order_relaxed);
    atomic_store_explicit(&thread->state, state, memory_order_relaxed);
    return before;
}

jts_addr jts_thread_set_callback(jts_thread *thread, jts_addr callback)
{
    const jts_addr before = atomic_load_explicit(&thread->callback, memory_order_relaxed);
    atomic_store_explicit(&thread->callback, (uintptr_t)callback, memory_order_relaxed);
    return before;
}

void jts_thread_set_interpreter(jts_thread *thread, jts_interpreter interpreter, void *user)
{
    thread->interpreter = NULL; /* so that no sample pairs one with the other's `user` */
    thread->interpreter_user = user;
    thread->interpreter = interpreter;
}

jts_addr jts_thread_position(const jts_thread *thread, const void *local)
{
    jts_machine *machine = thread->sampler->runtime->machine;
    if (!machine->guest)
        return jts_address(local);
    /* Host code stands just inside the guest frame that called it, or outside them all. */
    jts_regs regs;
    return (machine->guest->regs(machine, &regs) ? regs.general[machine->arch->sp] : UINT64_MAX) -
           1;
}
