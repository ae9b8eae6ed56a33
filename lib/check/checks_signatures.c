/* Arguments and results of random signatures pass through a hooked probe.
 *
 * libffi, or the simulator, lays out a call and makes it to the kit's host function. That stores
 * the registers, and `relay_call` takes them through the probe, on the same stack; the body hands
 * them on to a libffi closure. So both ends are laid out by code that knows nothing of the port. */
#include "check/checks.h"
#include "check/signature.h"

enum { SIGNATURES_PER_CHECK = 24 };

typedef struct relay {
    jts_drawn drawn;
    jts_addr callee, relay;
} relay;

static relay *current_relay;

/* Extends an integer as its letter says. libffi and the simulator both want whole words. */
static int64_t relay_widen(const jts_drawn_value *value)
{
    uint64_t bits;
    memcpy(&bits, value->sent.bytes, sizeof bits);
    const unsigned spare = 64 - 8 * (unsigned)value->type->size;
    return strchr("bhi", value->letters[0]) ? (int64_t)(bits << spare) >> spare : (int64_t)bits;
}

static void relay_receive(ffi_cif *cif, void *result, void **args, void *user)
{
    jts_drawn *drawn = user;
    for (unsigned i = 0; i < cif->nargs; i++)
        memcpy(drawn->args[i].received.bytes, args[i], drawn->types[i]->size);
    const jts_drawn_value *value = &drawn->result;
    if (!value->is_struct && strchr("bBhHiI", value->letters[0]))
        *(ffi_sarg *)result = (ffi_sarg)relay_widen(value);
    else
        memcpy(result, value->sent.bytes, value->type->size);
}

static void relay_call(void)
{
    jts_rig *rig = jts_current_rig;
    jts_rig_unload(rig, &rig->data->host, &rig->state);
    const jts_addr caller = jts_state_pop_return(rig);
    jts_trial call = {0};
    jts_trial_begin_here(rig, &call);
    jts_trial_enter(rig, &call);

    const jts_addr sp = *jts_state_sp(rig);
    jts_rig_call_c(rig, current_relay->callee);
    /* A callee may pop a hidden argument as it returns, which is after any explicit exit site. */
    const jts_addr popped_later = rig->port->site.explicit_exits ? *jts_state_sp(rig) - sp : 0;
    const jts_addr return_address = jts_state_pop_return(rig);
    *jts_state_sp(rig) -= popped_later;
    jts_state_push_return(rig, return_address);
    jts_trial_leave(rig, &call);
    *jts_state_sp(rig) += popped_later;

    jts_state_push_return(rig, caller);
    jts_rig_load(rig, &rig->state, rig->host.tail, &rig->data->host);
}

static void relay_make_call(jts_rig *rig, jts_drawn *drawn, jts_addr function)
{
    void *pointers[JTS_DRAWN_MAX_ARGS];
    jts_drawn_bytes copies[JTS_DRAWN_MAX_ARGS]; /* a callee owns a struct passed by reference */
    jts_value values[JTS_DRAWN_MAX_ARGS], result;
    drawn->result.received = (jts_drawn_bytes){0};
    for (unsigned i = 0; i < drawn->count; i++) {
        drawn->args[i].received = (jts_drawn_bytes){0};
        copies[i] = drawn->args[i].sent;
        pointers[i] = &copies[i];
    }
    if (!rig->simulator) {
        ffi_call(&drawn->cif, (jts_host_function)(uintptr_t)function, &drawn->result.received,
                 pointers);
        return;
    }
    for (unsigned i = 0; i < drawn->count; i++)
        values[i].integer = relay_widen(&drawn->args[i]);
    if (rig->simulator->call(rig->machine, function, drawn->text, values, &result) != JTS_OK)
        jts_rig_fail_guest(rig);
    memcpy(drawn->result.received.bytes, &result, sizeof result);
}

static void relay_through_probe(jts_rig *rig, relay *self)
{
    const size_t used = strlen(rig->situation);
    snprintf(rig->situation + used, sizeof rig->situation - used, ", in a call of %s",
             self->drawn.text);
    jts_state_fill(rig, &rig->kept_by_callee, rig->stack_top);
    rig->state.cpu.general[rig->harness->scratch] = self->relay;
    jts_state_push_return(rig, rig->stops[0][JTS_STOP_HELPER].address);
    jts_rig_load(rig, &rig->state, rig->jump_to_scratch, &rig->data->guest);
    relay_make_call(rig, &self->drawn, rig->host.address);

    jts_drawn_loss loss;
    if (!jts_drawn_find_loss(&self->drawn, &loss))
        return;
    char name[48];
    const int size =
        snprintf(name, sizeof name, loss.argument ? "argument %u" : "the result", loss.argument);
    if ((loss.argument ? &self->drawn.args[loss.argument - 1] : &self->drawn.result)->is_struct)
        snprintf(name + size, sizeof name - (size_t)size, ", field %u", loss.field + 1);
    jts_rig_fail(rig, JTS_BLAME_NONE, "%s: expected %#llx, found %#llx", name, JTS_HEX(loss.sent),
                 JTS_HEX(loss.received));
}

/* False for a signature that libffi itself gets wrong. */
static bool relay_prepare(jts_rig *rig, relay *self, ffi_closure *closure, void *code)
{
    jts_drawn *drawn = &self->drawn;
    if (ffi_prep_closure_loc(closure, &drawn->cif, relay_receive, drawn, code) != FFI_OK)
        return false;
    self->callee = jts_address(code);
    if (rig->simulator) {
        self->callee = jts_rig_bind(rig, (jts_host_function)(uintptr_t)code, drawn->text);
        return true;
    }
    jts_drawn_loss loss;
    relay_make_call(rig, drawn, self->callee);
    return !jts_drawn_find_loss(drawn, &loss);
}

static bool kept_covers(const jts_kept *kept, const jts_kept *needed)
{
    for (unsigned reg = 0; reg < JTS_VECTOR_COUNT; reg++)
        if (kept->vector_bytes[reg] < needed->vector_bytes[reg])
            return false;
    return !(needed->general & ~kept->general);
}

static bool relay_keeps_convention(const jts_rig *rig)
{
    const jts_harness_convention *convention = rig->convention;
    const jts_kept arguments = jts_kept_of(rig, &convention->arguments, convention);
    const jts_kept results = jts_kept_of(rig, &convention->results, convention);
    return kept_covers(&rig->kept_at_entry, &arguments) &&
           (!(rig->port->offers & JTS_OFFERS_EXIT_HOOK) ||
            (kept_covers(&rig->kept_at_exit, &results) &&
             rig->kept_at_exit.floats >= convention->float_results));
}

static const char *relay_signatures(jts_rig *rig, jts_drawn_kind kind)
{
    if (rig->simulator && kind != JTS_DRAWN_SCALAR)
        return "the simulator passes scalars only, so run it natively or under qemu";
    if (!relay_keeps_convention(rig))
        return "the port has a private convention";
    static relay self;
    current_relay = &self;
    void *code;
    ffi_closure *closure = ffi_closure_alloc(sizeof *closure, &code);
    if (!closure)
        return "libffi cannot make a closure here";
    self.relay = jts_rig_bind(rig, relay_call, "v()");
    jts_rig_probe(rig, JTS_PROBE_LEAF);

    unsigned checked = 0;
    for (unsigned i = 0; i < SIGNATURES_PER_CHECK; i++) {
        jts_drawn_draw(rig, kind, &self.drawn);
        if (!relay_prepare(rig, &self, closure, code))
            continue;
        checked++;
        jts_rig_set_hooks(rig, 0);
        snprintf(rig->situation, sizeof rig->situation, "with no hook set");
        relay_through_probe(rig, &self);
        for (unsigned hooks = 0; jts_next_hooks(rig, &hooks, rig->port->offers & JTS_BOTH_HOOKS);)
            relay_through_probe(rig, &self);
    }
    ffi_closure_free(closure);
    return checked ? NULL : "libffi cannot make such calls here";
}

static const char *check_scalars(jts_rig *rig)
{
    return relay_signatures(rig, JTS_DRAWN_SCALAR);
}

static const char *check_structs(jts_rig *rig)
{
    return relay_signatures(rig, JTS_DRAWN_STRUCT);
}

static const char *check_variadic(jts_rig *rig)
{
    return relay_signatures(rig, JTS_DRAWN_VARIADIC);
}

const jts_check jts_signature_checks[] = {
    {"signatures-scalar", check_scalars, .needs_any = JTS_BOTH_HOOKS},
    {"signatures-struct", check_structs, .needs_any = JTS_BOTH_HOOKS},
    {"signatures-variadic", check_variadic, .needs_any = JTS_BOTH_HOOKS},
    {0},
};
