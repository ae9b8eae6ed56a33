/* Makes described code known to the unwinder behind C++ exceptions and backtrace(). */
#include "arch/frames.h"
#include "arch/host.h"
#include "base/error.h"
#include "code/registry.h"
#include "stack/eh_frame.h"
#include "stack/groups.h"
#include "stack/walk.h"

#include <jitscope/listener.h>

#include <sched.h>
#include <stdlib.h>

typedef struct jts_unwind {
    jts_runtime *runtime;
    jts_writer scratch;    /* under the registry's lock */
    atomic_size_t dropped; /* functions left without unwind data for lack of memory */
    _Atomic(struct jts_unwind *) next;
} jts_unwind;

/* A process has one unwinder. */
static struct {
    pthread_once_t once;
    pthread_mutex_t lock;
    jts_unwind_groups groups;
    _Atomic(jts_unwind *) runtimes; /* read without the lock, as a handler may call backtrace() */
    atomic_uint readers;
} unwinding = {.once = PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_unwinding(void)
{
    pthread_mutex_lock(&unwinding.lock);
}

static void unlock_unwinding(void)
{
    pthread_mutex_unlock(&unwinding.lock);
}

static void reset_unwinding(void)
{
    unwinding.readers = 0;
    unlock_unwinding();
}

static bool is_ours_to_unwind(const jts_frame *frame)
{
    return frame && !frame->own_unwind_data;
}

static jts_runtime *runtime_that_describes(jts_addr pc)
{
    jts_runtime *found = NULL;
    unwinding.readers++;
    for (const jts_unwind *unwind = unwinding.runtimes; unwind && !found; unwind = unwind->next) {
        jts_registry *registry = unwind->runtime->registry;
        const unsigned ticket = jts_registry_enter(registry);
        jts_code_view code;
        if (jts_registry_find(registry, pc, &code) &&
            is_ours_to_unwind(jts_frame_table_description(code.frame)))
            found = unwind->runtime;
        jts_registry_leave(registry, ticket);
    }
    unwinding.readers--;
    return found;
}

static bool answer_is_described(jts_addr pc)
{
    return runtime_that_describes(pc) != NULL;
}

static bool answer_unwind(jts_regs *regs)
{
    jts_runtime *runtime = runtime_that_describes((regs->pc & ~jts_host_arch->mode_bits) - 1);
    return runtime && jts_walk_unwind(runtime, regs);
}

static void find_unwinder(void)
{
    static const jts_unwind_answers answers = {answer_is_described, answer_unwind};
    /* Ahead of the runtime's own handlers, so that a fork takes this lock after theirs. */
    pthread_atfork(lock_unwinding, unlock_unwinding, reset_unwinding);
    if (jts_host_arch->frames->answer_unwinder)
        jts_host_arch->frames->answer_unwinder(&answers);
    else
        unwinding.groups.unwinder = jts_os_unwinder();
}

static jts_unwind_entry *make_unwind_entry(jts_unwind *unwind, const jts_code *code)
{
    jts_writer *out = &unwind->scratch;
    out->size = 0;
    const size_t fde = jts_eh_frame_put(out, unwind->runtime, code, 0);
    if (out->status != JTS_OK) {
        jts_writer_free(out);
        return NULL;
    }
    jts_unwind_entry *entry = malloc(sizeof *entry + out->size);
    if (entry) {
        *entry = (jts_unwind_entry){unwind, (uintptr_t)code->address, (uint32_t)code->size,
                                    (uint32_t)fde};
        memcpy(entry->section, out->bytes, out->size);
    }
    return entry;
}

static void tell_unwinder(const jts_code_event *event, void *user)
{
    jts_unwind *unwind = user;
    const jts_code *code = event->code;
    if (!code || !is_ours_to_unwind(code->frame))
        return;
    const bool stays = event->type != JTS_EVENT_REMOVED;
    jts_unwind_entry *entry = stays ? make_unwind_entry(unwind, code) : NULL;
    lock_unwinding();
    if (event->type != JTS_EVENT_ADDED)
        jts_unwind_groups_remove(&unwinding.groups, unwind,
                                 (uintptr_t)(stays ? event->from : code->address));
    if (stays && !(entry && jts_unwind_groups_add(&unwinding.groups, entry))) {
        free(entry);
        unwind->dropped++;
    }
    unlock_unwinding();
}

static jts_status create_unwind(jts_runtime *runtime)
{
    if (runtime->machine->guest)
        return JTS_OK;
    pthread_once(&unwinding.once, find_unwinder);
    jts_unwind *unwind = calloc(1, sizeof *unwind);
    if (!unwind)
        return JTS_FAIL_MEMORY();
    /* Looking for the unwinder may have loaded it. */
    jts_status status = jts_walk_prepare(runtime);
    if (status == JTS_OK && unwinding.groups.unwinder.add_fde)
        status = jts_listener_add(runtime, tell_unwinder, unwind, false);
    if (status != JTS_OK) {
        free(unwind);
        return status;
    }
    unwind->runtime = runtime;
    lock_unwinding();
    unwind->next = unwinding.runtimes;
    unwinding.runtimes = runtime->unwind = unwind;
    unlock_unwinding();
    return JTS_OK;
}

static jts_status finish_unwind(jts_runtime *runtime)
{
    const size_t dropped = runtime->unwind ? runtime->unwind->dropped : 0;
    if (dropped)
        return JTS_FAIL(JTS_ERR_MEMORY, "out of memory: %zu functions had no unwind data", dropped);
    return JTS_OK;
}

static void destroy_unwind(jts_runtime *runtime)
{
    jts_unwind *unwind = runtime->unwind;
    if (!unwind)
        return;
    if (unwinding.groups.unwinder.add_fde)
        (void)jts_listener_remove(runtime, tell_unwinder, unwind);
    lock_unwinding();
    _Atomic(jts_unwind *) *link = &unwinding.runtimes;
    while (*link != unwind)
        link = &(*link)->next;
    *link = unwind->next;
    jts_unwind_groups_remove_all(&unwinding.groups, unwind);
    unlock_unwinding();
    while (unwinding.readers)
        sched_yield();
    jts_writer_free(&unwind->scratch);
    free(unwind);
}

const jts_module jts_unwind_module = {
    .create = create_unwind, .finish = finish_unwind, .destroy = destroy_unwind};
