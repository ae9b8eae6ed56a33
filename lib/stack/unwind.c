/* Makes described code known to the unwinder behind C++ exceptions and backtrace(). */
#include "stack/unwind.h"

#include "arch/frames.h"
#include "arch/host.h"
#include "base/error.h"
#include "code/registry.h"
#include "hook/hooks.h"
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
    jts_unwinder_context context; /* unset where the ISA has a personality routine of its own */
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

/* What is found stays valid while the code is registered, as code with a frame to unwind is. */
static jts_runtime *find_described(jts_addr pc, jts_code_view *code)
{
    jts_runtime *found = NULL;
    unwinding.readers++;
    for (const jts_unwind *unwind = unwinding.runtimes; unwind && !found; unwind = unwind->next) {
        jts_registry *registry = unwind->runtime->registry;
        const unsigned ticket = jts_registry_enter(registry);
        if (jts_registry_find(registry, pc, code) &&
            is_ours_to_unwind(jts_frame_table_description(code->frame)))
            found = unwind->runtime;
        jts_registry_leave(registry, ticket);
    }
    unwinding.readers--;
    return found;
}

static jts_runtime *find_described_row(jts_addr pc, jts_row *row)
{
    jts_code_view code;
    jts_runtime *runtime = find_described(pc, &code);
    if (runtime)
        jts_frame_table_row(code.frame, runtime->arch, pc - code.info.address, code.info.size, row);
    return runtime;
}

static const void *answer_fde(uintptr_t pc, uintptr_t *start)
{
    jts_code_view code;
    if (!find_described(pc, &code))
        return NULL;
    const jts_shared_fdes *fdes = jts_frame_table_fdes(code.frame);
    const uintptr_t end = (uintptr_t)(code.info.address + code.info.size);
    const bool in_tail = end - pc <= fdes->tail_bytes;
    const jts_unwind_entry *entry = in_tail ? fdes->tail : fdes->body;
    *start = in_tail ? end - entry->size : (uintptr_t)code.info.address;
    return entry->section + entry->fde;
}

static bool answer_is_described(jts_addr pc)
{
    jts_code_view code;
    return find_described(pc, &code) != NULL;
}

static bool answer_unwind(jts_regs *regs, jts_addr vectors[JTS_SAVED_VECTORS])
{
    jts_row row;
    jts_runtime *runtime = find_described_row((regs->pc & ~jts_host_arch->mode_bits) - 1, &row);
    if (!runtime)
        return false;
    const jts_addr cfa = regs->general[row.cfa_reg] + (jts_addr)row.cfa_offset;
    for (size_t i = 0; i < JTS_SAVED_VECTORS; i++)
        vectors[i] = row.vectors[i] ? cfa + (jts_addr)row.vectors[i] : 0;
    return jts_walk_unwind(runtime, regs);
}

/* Where the unwinder will read the return address of the frame that it is at. */
static uintptr_t unwinder_return_location(jts_runtime *runtime, const jts_row *row, void *context)
{
    /* The CFA below a frame is its sp, or one more; see eh_put_hooked_row. */
    const uintptr_t base = row->cfa_reg == runtime->arch->sp
                               ? unwinding.context.cfa(context) & ~(uintptr_t)1
                               : unwinding.context.reg(context, row->cfa_reg);
    const uintptr_t slot = base + (uintptr_t)(row->cfa_offset + jts_rule_value(row->return_rule));
    return jts_row_may_be_hooked(row) ? jts_hooks_resolve(runtime, slot) : slot;
}

/* The personality routine of generated code. Unwind data cannot call the embedder's resolver, so a
 * frame that an exception is leaving gets its original return address back before that is read. */
static int resolve_for_unwinder(int version, int actions, uint64_t language, void *exception,
                                void *context)
{
    enum { CONTINUE_UNWIND = 8 };
    (void)version;
    (void)actions;
    (void)language;
    (void)exception;
    int interrupted;
    const uintptr_t pc = unwinding.context.pc(context, &interrupted);
    jts_row row;
    jts_runtime *runtime = find_described_row(pc - !interrupted, &row);
    const jts_resolver_entry *resolver = runtime ? atomic_load(&runtime->stacks->resolver) : NULL;
    if (!resolver || jts_rule_place(row.return_rule) != JTS_PLACE_AT_CFA)
        return CONTINUE_UNWIND;
    const uintptr_t location = unwinder_return_location(runtime, &row, context);
    const uintptr_t kept = resolver->resolve(location, resolver->user);
    if (kept && kept != location)
        jts_os_copy(jts_pointer(location), kept, sizeof(uintptr_t));
    return CONTINUE_UNWIND;
}

static void find_unwinder(void)
{
    static const jts_unwind_answers answers = {answer_is_described, answer_unwind};
    /* Ahead of the runtime's own handlers, so that a fork takes this lock after theirs. */
    pthread_atfork(lock_unwinding, unlock_unwinding, reset_unwinding);
    if (jts_host_arch->frames->answer_unwinder) {
        jts_host_arch->frames->answer_unwinder(&answers);
    } else {
        unwinding.groups.unwinder = jts_os_unwinder(answer_fde);
        unwinding.context = jts_os_unwinder_context();
    }
}

static jts_unwind_entry *make_unwind_entry(jts_unwind *unwind, const jts_code *code)
{
    jts_writer *out = &unwind->scratch;
    out->size = 0;
    const size_t fde = jts_eh_frame_put(out, unwind->runtime, code, 0,
                                        unwinding.context.pc ? (uintptr_t)resolve_for_unwinder : 0);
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

jts_status jts_shared_fdes_make(jts_runtime *runtime, jts_site site, const jts_frame *frame,
                                uint64_t least_size, jts_shared_fdes *fdes)
{
    if (!runtime->unwind || !unwinding.groups.unwinder.asks || !is_ours_to_unwind(frame))
        return JTS_OK;
    jts_os_unwinder_keep_asking();
    jts_frame body = *frame;
    while (body.count && body.steps[body.count - 1].offset < 0)
        fdes->tail_bytes = -(uint32_t)body.steps[--body.count].offset;
    jts_code code = {.size = (size_t)(site.size + least_size), .entry_site = site, .frame = frame};
    if (fdes->tail_bytes && !(fdes->tail = make_unwind_entry(runtime->unwind, &code)))
        return JTS_FAIL_MEMORY();
    code.size++; /* so that the last step is inside */
    code.frame = &body;
    fdes->body = make_unwind_entry(runtime->unwind, &code);
    return fdes->body ? JTS_OK : JTS_FAIL_MEMORY();
}

void jts_shared_fdes_free(jts_shared_fdes *fdes)
{
    free(fdes->body);
    free(fdes->tail);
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
