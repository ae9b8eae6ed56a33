/* The three ways that a tick gets into a ring: a signal, a simulator, and the embedder. */
#include "sample/state.h"

#include "os/system.h"

/* What a walk needs, on an alternate stack of the host's. With less, a tick has only its pc. */
enum { TICK_STACK_BYTES = 4096 };

/* False if this interrupts a tick of the same thread, which then stands guard for both. */
static bool begin_tick(jts_thread *thread)
{
    const unsigned activity = atomic_load_explicit(&thread->activity, memory_order_relaxed);
    if (activity & 1)
        return false;
    atomic_store(&thread->activity, activity + 1);
    return true;
}

static void end_tick(jts_thread *thread)
{
    const unsigned activity = atomic_load_explicit(&thread->activity, memory_order_relaxed);
    atomic_store_explicit(&thread->activity, activity + 1, memory_order_release);
}

void jts_thread_await_tick(jts_thread *thread)
{
    const unsigned activity = atomic_load(&thread->activity);
    /* A handler that calls exit may have interrupted this very thread's tick. */
    if (activity & 1 && thread != jts_thread_here(thread->sampler))
        while (atomic_load(&thread->activity) == activity)
            jts_os_pause();
}

static void record_tick(jts_thread *thread, const jts_sample_origin *origin, unsigned count)
{
    jts_sampler *sampler = thread->sampler;
    jts_tick tick = {.time_ns = jts_os_now_ns()};
    const uint64_t events_before = atomic_load(&sampler->events.count);
    jts_sample_tick(thread, origin, &tick);
    if (atomic_load_explicit(&thread->deferred, memory_order_relaxed))
        count += atomic_exchange(&thread->deferred, 0);
    if (jts_ring_push(&thread->ring, &tick, events_before, count))
        jts_worker_wake(&sampler->worker);
}

static void record_signal(jts_thread *thread, const jts_signal *signal, unsigned count)
{
    jts_regs regs;
    jts_regs_from_context(signal->context, &regs);
    const jts_addr pc = regs.pc;
    jts_machine *machine = thread->sampler->runtime->machine;
    const bool walkable = signal->stack_room >= TICK_STACK_BYTES &&
                          (!machine->guest || machine->guest->regs(machine, &regs));
    record_tick(thread, &(jts_sample_origin){.regs = walkable ? &regs : NULL, .pc = pc}, count);
}

static void answer_signal(jts_thread *thread, const jts_signal *signal)
{
    const bool outermost = begin_tick(thread);
    if (atomic_load(&thread->sampled)) {
        jts_machine *machine = thread->sampler->runtime->machine;
        const unsigned count = signal->request ? 1 : jts_timer_count(&thread->timer, signal);
        /* A running guest's registers are stale in a handler, so it takes its own samples. */
        if (count && !(machine->guest && machine->guest->interrupt(machine, count))) {
            if (outermost)
                record_signal(thread, signal, count);
            else
                atomic_fetch_add(&thread->deferred, count);
        }
        if (!signal->request)
            jts_timer_continue(&thread->timer, signal);
    }
    if (outermost)
        end_tick(thread);
}

bool jts_sampler_on_signal(const jts_signal *signal)
{
    bool ours = false;
    for (jts_thread *thread = jts_threads_here; thread; thread = thread->next_here) {
        if (thread->signal == signal->number &&
            (signal->request || jts_timer_sent(&thread->timer, signal))) {
            answer_signal(thread, signal);
            ours = true;
        }
    }
    return ours;
}

static void add_ticks(jts_thread *thread, const jts_sample_origin *origin, unsigned count)
{
    if (!begin_tick(thread)) {
        atomic_fetch_add(&thread->deferred, count);
        return;
    }
    if (atomic_load(&thread->sampled))
        record_tick(thread, origin, count);
    end_tick(thread);
}

void jts_sampler_on_guest(const jts_regs *regs, unsigned count, void *sampler)
{
    jts_thread *thread = jts_thread_here(sampler);
    if (!thread)
        return;
    add_ticks(thread, &(jts_sample_origin){.regs = regs, .pc = regs->pc}, count);
    /* This is no handler, so it can wait, and a profile by instruction count loses nothing. */
    const bool outermost = begin_tick(thread);
    const bool filling = atomic_load(&thread->sampled) &&
                         jts_ring_used(&thread->ring) > thread->ring.capacity / 4 * 3;
    if (outermost)
        end_tick(thread);
    if (filling && outermost)
        jts_stream_flush(sampler);
}

__attribute__((noinline)) void jts_thread_add_tick(jts_thread *thread)
{
    if (!atomic_load_explicit(&thread->sampled, memory_order_relaxed))
        return;
    jts_regs guest;
    const jts_sample_origin origin = JTS_SAMPLE_CALLER(thread, &guest);
    add_ticks(thread, &origin, 1);
}
