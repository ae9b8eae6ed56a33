#include "check/trial.h"

enum {
    CALL_SCRIBBLE_BYTES = 12 << 10, /* more than the widest stub saves */
    CALL_MAX_STOPS = 64
};

static const char *const call_stop_names[JTS_STOP_COUNT] = {
    [JTS_STOP_ENTRY_HOOK] = "the entry hook",
    [JTS_STOP_EXIT_HOOK] = "the exit hook",
    [JTS_STOP_CALLER] = "the caller",
    [JTS_STOP_DIVERTED] = "the address written to return_addr_location",
    [JTS_STOP_OUTERMOST] = "the caller's caller",
    [JTS_STOP_HELPER] = "other code",
    [JTS_STOP_BODY] = "a function's body",
};

/* So that nothing stale below `end` can stand in for a store that was never made. */
static void call_scribble(jts_rig *rig, jts_addr end, size_t size)
{
    memset(jts_pointer(end - size), rig->fills_zeros ? 0 : (int)(jts_rig_random(rig) | 0x81), size);
}

static jts_addr call_guarded(const jts_rig *rig, const jts_trial *call)
{
    return call->sp + rig->convention->shadow_bytes;
}

static void call_frame_pattern(const jts_trial *call, uint8_t *bytes)
{
    for (unsigned i = 0; i < JTS_GUARDED_BYTES; i++)
        bytes[i] = (uint8_t)(call->frame_byte + 7 * i);
}

static void call_compare_frame(jts_rig *rig, const jts_trial *call, const char *where)
{
    if (!(rig->watch & JTS_WATCH_CALLER_FRAME) || !call->frame_byte)
        return;
    uint8_t pattern[JTS_GUARDED_BYTES];
    call_frame_pattern(call, pattern);
    for (unsigned at = 0; at < sizeof pattern; at += rig->word) {
        const jts_addr wanted = jts_word_load(jts_address(pattern + at), rig->word);
        const jts_addr found = jts_word_load(call_guarded(rig, call) + at, rig->word);
        if (found != wanted)
            jts_rig_fail(rig, JTS_BLAME_GUARD,
                         "the caller's stack slot [%s+%u] %s: expected %#llx, found %#llx",
                         rig->arch->register_names[rig->arch->sp],
                         rig->convention->shadow_bytes + at, where, JTS_HEX(wanted),
                         JTS_HEX(found));
    }
}

void jts_trial_begin_here(jts_rig *rig, jts_trial *call)
{
    jts_rig_probe(rig, call->probe);
    call->sp = *jts_state_sp(rig);
    call->lands = jts_rig_stop(rig, call->caller ? call->caller : rig->convention, JTS_STOP_CALLER);
    call->depth = rig->pending_count;
    call_scribble(rig, call->sp, CALL_SCRIBBLE_BYTES);
    jts_state_push_return(rig, call->lands->address);
    rig->trace.guarded = 0;
    rig->trace.count = rig->trace.guard_writer = 0;
}

void jts_trial_begin(jts_rig *rig, jts_trial *call, jts_addr sp)
{
    jts_state_fill(rig, &rig->kept_at_entry, sp);
    jts_trial_begin_here(rig, call);
    call->frame_byte = (uint8_t)(jts_rig_random(rig) | 1);
    rig->trace.guarded = call_guarded(rig, call);
    call_frame_pattern(call, rig->trace.guarded_bytes);
    call_frame_pattern(call, jts_pointer(rig->trace.guarded));
}

static jts_addr call_argument_slot(jts_rig *rig, unsigned index)
{
    return *jts_state_sp(rig) + jts_rig_pushed(rig) + index * rig->word;
}

static jts_addr call_argument(jts_rig *rig, unsigned index)
{
    const unsigned reg = rig->hook_convention->hook_arguments[index];
    return reg == JTS_REG_NONE ? jts_word_load(call_argument_slot(rig, index), rig->word)
                               : rig->state.cpu.general[reg];
}

static __attribute__((noreturn)) void call_fail_argument(jts_rig *rig, unsigned index,
                                                         const char *name, const char *wanted,
                                                         jts_addr found)
{
    const unsigned reg = rig->hook_convention->hook_arguments[index];
    jts_rig_fail(rig, reg == JTS_REG_NONE ? JTS_BLAME_LATEST : reg,
                 "%s (argument %u, %s%s): expected %s, found %#llx", name, index + 1,
                 reg == JTS_REG_NONE ? "on the stack" : "in ",
                 reg == JTS_REG_NONE ? "" : rig->arch->register_names[reg], wanted, JTS_HEX(found));
}

static void call_require_argument(jts_rig *rig, unsigned index, const char *name, jts_addr wanted,
                                  jts_addr found)
{
    if (!(rig->watch & JTS_WATCH_ARGUMENTS) || found == wanted)
        return;
    char text[24];
    snprintf(text, sizeof text, "%#llx", JTS_HEX(wanted));
    call_fail_argument(rig, index, name, text, found);
}

static void call_require_location(jts_rig *rig, const jts_trial *call)
{
    const jts_addr low = *jts_state_sp(rig), location = call->location;
    if (location < low || location >= call_guarded(rig, call) + JTS_GUARDED_BYTES ||
        location % rig->word)
        call_fail_argument(rig, 1, "return_addr_location", "a word of the stack", location);
    const jts_addr found = jts_word_load(location, rig->word);
    if (found == call->lands->address)
        return;
    const bool in_probe = found - rig->probes[call->probe].address < JTS_PROBE_MAX_BYTES;
    jts_rig_fail(rig, rig->hook_convention->hook_arguments[1],
                 "the slot at return_addr_location: expected the caller's address %#llx, found "
                 "%#llx%s",
                 JTS_HEX(call->lands->address), JTS_HEX(found),
                 in_probe ? ", which is the stub's own return address" : "");
}

void jts_trial_divert(jts_rig *rig, jts_trial *call, const jts_harness_convention *convention)
{
    call_require_location(rig, call);
    call->lands = jts_rig_stop(rig, convention, JTS_STOP_DIVERTED);
    call->diverted = true;
    jts_word_store(call->location, rig->word, call->lands->address);
}

static void call_require_hook_set(jts_rig *rig, const jts_trial *call, unsigned hook)
{
    const char *name = hook == JTS_OFFERS_ENTRY_HOOK ? "entry hook" : "exit hook";
    if (!(rig->hooks & hook))
        jts_rig_fail(rig, JTS_BLAME_LATEST, "the %s was called after it was cleared", name);
    if (call->unhooked)
        jts_rig_fail(rig, JTS_BLAME_LATEST, "the %s was called where no hook may be", name);
    jts_state_require_c(rig, name);
}

static void call_take_entry(jts_rig *rig, jts_addr function, jts_addr location, jts_addr user)
{
    jts_trial *call = rig->call;
    call_require_hook_set(rig, call, JTS_OFFERS_ENTRY_HOOK);
    rig->entries++;
    call_require_argument(rig, 0, "the entry hook's function", rig->probes[call->probe].address,
                          function);
    call_require_argument(rig, 2, "the entry hook's user", jts_address(rig->data), user);
    call->location = location;
    if (rig->watch & JTS_WATCH_LOCATION)
        call_require_location(rig, call);
    if (call->in_entry_hook)
        call->in_entry_hook(rig, call);
    rig->call = call;
}

static void call_take_exit(jts_rig *rig, jts_addr function, jts_addr kind, jts_addr user)
{
    jts_trial *call = rig->call;
    call_require_hook_set(rig, call, JTS_OFFERS_EXIT_HOOK);
    if (!rig->pending_count)
        jts_rig_fail(rig, JTS_BLAME_LATEST, "the exit hook was called with no entry to match");
    call_require_argument(rig, 0, "the exit hook's function", rig->pending[--rig->pending_count],
                          function);
    call_require_argument(rig, 2, "the exit hook's user", jts_address(rig->data), user);
    if (kind == JTS_EXIT_UNWOUND) {
        rig->unwinds++;
    } else {
        call_require_argument(rig, 1, "the exit hook's kind", JTS_EXIT_RETURNED, kind);
        rig->returns++;
    }
    if (call->in_exit_hook)
        call->in_exit_hook(rig, call);
    rig->call = call;
}

void jts_trial_entry_hook_on_host(uintptr_t function, uintptr_t location, void *user)
{
    call_take_entry(jts_current_rig, function, location, jts_address(user));
}

void jts_trial_exit_hook_on_host(uintptr_t function, jts_exit_kind kind, void *user)
{
    call_take_exit(jts_current_rig, function, kind, jts_address(user));
}

static void call_clobber_as_hook(jts_rig *rig)
{
    const jts_harness_convention *convention = rig->hook_convention;
    unsigned owned = rig->uses_shadow_space ? convention->shadow_bytes : 0;
    if (convention->hook_arguments[0] == JTS_REG_NONE)
        owned = (unsigned)JTS_COUNT(convention->hook_arguments) * rig->word;
    call_scribble(rig, call_argument_slot(rig, 0) + owned, owned);
    call_scribble(rig, *jts_state_sp(rig), CALL_SCRIBBLE_BYTES);
    jts_state_clobber(rig, &rig->kept_by_hook);
    rig->clobbers = rig->state;
}

/* The result is in register 0 on every ISA. */
static void call_take_host_call(jts_rig *rig)
{
    const jts_host_call *host_call = rig->host_calls;
    while (host_call->stop.tail != rig->tail)
        host_call++;
    rig->host_call_count++;
    jts_state_require_c(rig, "host function");
    jts_rig_call_c(rig, host_call->trampoline);
    const jts_addr result = rig->state.cpu.general[0];
    const jts_harness_convention *platform = &rig->harness->conventions[0];
    const jts_kept kept = jts_kept_of(rig, &platform->preserved, platform);
    call_scribble(rig, *jts_state_sp(rig), CALL_SCRIBBLE_BYTES);
    jts_state_clobber(rig, &kept);
    rig->state.cpu.general[0] = result;
    rig->clobbers = rig->state;
}

/* Runs through any hooks, which must lead to `goal`. */
static void call_reach(jts_rig *rig, jts_trial *call, jts_addr tail, const jts_stop_code *goal,
                       const char *goal_name)
{
    rig->call = call;
    for (unsigned stops = 0; stops < CALL_MAX_STOPS; stops++) {
        const jts_stop stop = jts_rig_resume(rig, tail);
        tail = rig->tail;
        if (tail == goal->tail)
            return;
        if (stop == JTS_STOP_HOST_CALL) {
            call_take_host_call(rig);
            continue;
        }
        if (stop != JTS_STOP_ENTRY_HOOK && stop != JTS_STOP_EXIT_HOOK)
            jts_rig_fail(rig, JTS_BLAME_LATEST, "control: expected to reach %s, found it at %s",
                         goal_name, call_stop_names[stop]);
        const jts_addr function = call_argument(rig, 0), second = call_argument(rig, 1);
        if (stop == JTS_STOP_ENTRY_HOOK)
            call_take_entry(rig, function, second, call_argument(rig, 2));
        else
            call_take_exit(rig, function, (uint32_t)second, call_argument(rig, 2));
        call_clobber_as_hook(rig);
    }
    jts_rig_fail(rig, JTS_BLAME_HOOK, "a loop through the hooks that never reaches %s", goal_name);
}

void jts_trial_enter(jts_rig *rig, jts_trial *call)
{
    static const char where[] = "at the function's body";
    const jts_probe_code *probe = &rig->probes[call->probe];
    call->entered = rig->state;
    const unsigned hooks = call->unhooked ? 0 : rig->hooks, entries = rig->entries;
    call_reach(rig, call, probe->jump, &probe->body, "the function's body");

    const unsigned wanted = hooks & JTS_OFFERS_ENTRY_HOOK ? 1 : 0;
    if (rig->entries - entries != wanted)
        jts_rig_fail(rig, JTS_BLAME_NONE, "calls of the entry hook: expected %u, found %u", wanted,
                     rig->entries - entries);
    if (hooks & JTS_OFFERS_EXIT_HOOK)
        rig->pending[rig->pending_count++] = probe->address;
    if (call->probe != JTS_PROBE_FRAMED)
        jts_state_compare(rig, &call->entered, &rig->kept_at_entry, where);
    call_compare_frame(rig, call, where);
}

void jts_trial_compute(jts_rig *rig, const jts_trial *call)
{
    const jts_addr sp = *jts_state_sp(rig);
    call_scribble(rig, sp, CALL_SCRIBBLE_BYTES);
    if (rig->uses_shadow_space)
        call_scribble(rig, call_guarded(rig, call), rig->convention->shadow_bytes);
    if (call->probe != JTS_PROBE_FRAMED) {
        jts_state_fill(rig, &rig->kept_at_exit, sp);
        return;
    }
    jts_state_clobber(rig, &rig->kept_by_callee);
    if (rig->arch->link != JTS_REG_NONE)
        jts_state_push_return(rig, rig->probes[call->probe].body.address);
}

void jts_trial_leave(jts_rig *rig, jts_trial *call)
{
    static const char where[] = "back in the caller";
    /* An epilogue owes the caller its registers; a leaf, whatever the body left. */
    const bool framed = call->probe == JTS_PROBE_FRAMED;
    jts_state expected = framed ? call->entered : rig->state;
    expected.cpu.general[rig->arch->sp] = call->sp;
    const unsigned entries = rig->entries;
    call_reach(rig, call, rig->probes[call->probe].body.tail, call->lands,
               call_stop_names[call->diverted ? JTS_STOP_DIVERTED : JTS_STOP_CALLER]);

    if (rig->entries != entries)
        jts_rig_fail(rig, JTS_BLAME_HOOK, "the entry hook was called on the way out");
    if (rig->hooks & JTS_OFFERS_EXIT_HOOK && rig->pending_count != call->depth)
        jts_rig_fail(rig, JTS_BLAME_NONE, "entries still without an exit: expected %zu, found %zu",
                     call->depth, rig->pending_count);
    rig->pending_count = call->depth;
    jts_state_compare(rig, &expected, framed ? &rig->kept_by_callee : &rig->kept_at_exit, where);
    call_compare_frame(rig, call, where);
}

void jts_trial_run(jts_rig *rig, jts_trial *call, jts_addr sp)
{
    jts_trial_begin(rig, call, sp);
    jts_trial_enter(rig, call);
    jts_trial_compute(rig, call);
    jts_trial_leave(rig, call);
}

jts_addr jts_trial_nested_sp(jts_rig *rig)
{
    const jts_addr room = JTS_GUARDED_BYTES + rig->convention->shadow_bytes;
    return (*jts_state_sp(rig) - room) & ~(jts_addr)(rig->arch->stack_alignment - 1);
}
