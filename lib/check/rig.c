/* Lays out the guest code, and moves control between it and the host. */
#include "check/rig.h"

#include "base/error.h"
#include "check/trial.h"

#include <errno.h>

enum {
    RIG_CODE_BYTES = 16 << 10,
    RIG_STACK_GAP = 256 << 10,
    RIG_SIM_STACK_BYTES = 2 << 20,
    RIG_BODY_MAX_BYTES = 64
};

jts_rig *jts_current_rig;

static jts_stop_code rig_put_stop(const jts_rig *rig, jts_writer *out, jts_addr mode, jts_addr swap)
{
    jts_stop_code stop = {.address = (rig->code + out->size) | mode};
    rig->harness->put_stop(out, mode, swap);
    stop.tail = (rig->code + out->size) | mode;
    rig->harness->put_stop_tail(out, mode);
    return stop;
}

/* The gap before each piece leaves room for a walker to look just before a return address. */
static jts_addr rig_begin_piece(const jts_rig *rig, jts_writer *out)
{
    jts_put_int(out, 0, JTS_STOP_MARGIN);
    jts_put_padding(out, JTS_STOP_MARGIN, 0);
    return rig->code + out->size;
}

static jts_addr rig_put_tail(const jts_rig *rig, jts_writer *out)
{
    const jts_addr tail = rig_begin_piece(rig, out);
    rig->harness->put_stop_tail(out, 0);
    return tail;
}

static void rig_put_stops(jts_rig *rig, jts_writer *out)
{
    const jts_harness *harness = rig->harness;
    for (size_t i = 0; i < harness->convention_count; i++) {
        const jts_harness_convention *convention = &harness->conventions[i];
        for (jts_stop stop = 0; stop < JTS_STOP_BODY; stop++) {
            rig_begin_piece(rig, out);
            rig->stops[i][stop] = rig_put_stop(rig, out, convention->mode, rig->leave);
            jts_put_opcode(out, convention->ret);
        }
    }
    for (size_t i = 0; i < JTS_MAX_HOST_CALLS; i++) {
        rig_begin_piece(rig, out);
        rig->host_calls[i].stop = rig_put_stop(rig, out, 0, rig->leave);
        jts_put_opcode(out, harness->conventions[0].ret);
    }
}

static void rig_put_code(jts_rig *rig, jts_writer *out)
{
    const jts_harness *harness = rig->harness;
    const jts_addr host = jts_address(&rig->data->host), guest = jts_address(&rig->data->guest);
    harness->put_swap(out, &rig->machine->cpu, host, guest);
    rig->leave = rig_begin_piece(rig, out);
    harness->put_swap(out, &rig->machine->cpu, guest, host);
    rig_begin_piece(rig, out);
    rig->host = rig_put_stop(rig, out, 0, rig->code);
    jts_put_opcode(out, harness->conventions[0].ret);

    rig_put_stops(rig, out);
    rig->jump_to_scratch = rig_put_tail(rig, out);
    jts_put_opcode(out, harness->jump_to_scratch);
    rig->sign = rig_put_tail(rig, out);
    jts_put_opcode(out, harness->sign);
    harness->put_jump(out, rig->code, rig->stops[0][JTS_STOP_HELPER].address);
    if (harness->put_rest_query) {
        rig->rest_query = rig_put_tail(rig, out);
        harness->put_rest_query(out, &rig->machine->cpu);
        harness->put_jump(out, rig->code, rig->stops[0][JTS_STOP_HELPER].address);
    }
    for (size_t i = 0; i < JTS_PROBE_COUNT; i++) {
        jts_probe_code *probe = &rig->probes[i];
        probe->address = rig->code_end + i * JTS_PROBE_MAX_BYTES;
        probe->jump = rig_put_tail(rig, out);
        harness->put_jump(out, rig->code, probe->address | rig->convention->mode);
    }
}

static void rig_build_code(jts_rig *rig)
{
    void *data;
    jts_rig_require(rig, jts_machine_alloc_data(rig->machine, sizeof *rig->data, &data),
                    "allocating data");
    rig->data = data;
    const size_t size = RIG_CODE_BYTES + JTS_PROBE_COUNT * JTS_PROBE_MAX_BYTES;
    jts_rig_require(rig, jts_machine_alloc_code(rig->machine, size, &rig->code), "allocating code");
    rig->code_end = rig->code + RIG_CODE_BYTES;

    uint8_t bytes[RIG_CODE_BYTES];
    jts_writer out = jts_writer_over(bytes, sizeof bytes);
    rig_put_code(rig, &out);
    jts_rig_require(rig, jts_writer_finish(&out), "building the harness");
    jts_rig_require(rig, jts_machine_write_code(rig->machine, rig->code, bytes, out.size),
                    "writing the harness");
}

static const jts_machine_ops *rig_simulator_ops;

static bool rig_returns_a_word(const jts_signature *signature)
{
    return !signature->win64 && !strchr("lfd", signature->result);
}

/* A simulated stub reaches the host through jts_machine_bind. That is answered with the kit's own
 * stop for a hook, and with a stop before the trampoline for any other function. */
static jts_status rig_bind(jts_machine *machine, jts_host_function function,
                           const jts_signature *signature, jts_addr *address)
{
    jts_rig *rig = jts_current_rig;
    const bool entry = function == (jts_host_function)jts_trial_entry_hook_on_host;
    if (entry || function == (jts_host_function)jts_trial_exit_hook_on_host) {
        const jts_stop stop = entry ? JTS_STOP_ENTRY_HOOK : JTS_STOP_EXIT_HOOK;
        *address = jts_rig_stop(rig, rig->hook_convention, stop)->address;
        return JTS_OK;
    }
    JTS_TRY(rig_simulator_ops->bind(machine, function, signature, address));
    for (size_t i = 0; i < JTS_MAX_HOST_CALLS && rig_returns_a_word(signature); i++) {
        jts_host_call *call = &rig->host_calls[i];
        if (!call->trampoline || call->trampoline == *address) {
            call->trampoline = *address;
            *address = call->stop.address;
            break;
        }
    }
    return JTS_OK;
}

jts_addr jts_rig_bind(jts_rig *rig, jts_host_function function, const char *signature)
{
    jts_addr address = (uintptr_t)function;
    jts_signature parsed;
    jts_rig_require(rig, jts_signature_parse(signature, rig->port->isa, &parsed), "binding");
    if (rig->simulator)
        jts_rig_require(rig, rig_simulator_ops->bind(rig->machine, function, &parsed, &address),
                        "binding");
    return address;
}

/* Returns the top of the machine's stack. */
static jts_addr rig_open_machine(jts_rig *rig)
{
    if (!rig->simulator) {
        rig->machine = jts_machine_native();
        return jts_address(__builtin_frame_address(0));
    }
    const jts_sim_options options = {.stack_bytes = RIG_SIM_STACK_BYTES,
                                     .instruction_budget = JTS_LOOP_INSTRUCTIONS};
    jts_rig_require(rig, rig->simulator->create(rig->port->isa, &options, &rig->machine),
                    "creating the simulator");
    static jts_machine_ops ops;
    rig_simulator_ops = rig->machine->ops;
    ops = *rig_simulator_ops;
    ops.bind = rig_bind;
    rig->machine->ops = &ops;
    jts_addr low, high;
    rig->machine->guest->stack(rig->machine, &low, &high);
    return high;
}

static jts_kept rig_kept_by_stub(const jts_rig *rig, bool at_exit)
{
    const jts_site_options *site = &rig->port->site;
    const jts_harness_convention *convention = rig->convention;
    const jts_live_set all = {.general = UINT32_MAX, .vector = UINT32_MAX, .flags = true};
    const jts_live_set *live = at_exit ? &convention->results : &convention->arguments;
    if (site->save == JTS_SAVE_ALL)
        live = &all;
    else if (site->save == JTS_SAVE_DECLARED)
        live = at_exit ? &site->live_at_exit : &site->live_at_entry;

    jts_kept kept = jts_kept_of(rig, live, convention);
    /* An explicit exit site may come before a tail jump. */
    if (at_exit && site->explicit_exits && site->save == JTS_SAVE_ARGUMENTS)
        jts_kept_add(rig, &convention->arguments, &kept);
    kept.general &= ~rig->port->scratch;
    kept.everything = site->save == JTS_SAVE_ALL;
    /* A declared stack has room for one more value. */
    if ((kept.everything || live->x87) && rig->harness->float_stack)
        kept.floats = rig->harness->float_stack->capacity - !kept.everything;
    else if (site->save == JTS_SAVE_ARGUMENTS && at_exit)
        kept.floats = convention->float_results;
    return kept;
}

static void rig_use_odd_sp(jts_rig *rig)
{
    jts_state_fill(rig, &rig->kept_by_callee, rig->stack_top + rig->word);
    jts_rig_resume(rig, rig->sign);
}

/* jitscope's stubs align whatever they find, even an sp that only an emulator lets them use. */
static unsigned rig_choose_sp_step(jts_rig *rig)
{
    const unsigned granule = rig->harness->sp_granule;
    if (granule == rig->word || rig->port->set_hooks)
        return granule;
    return rig->simulator || jts_rig_survives(rig, rig_use_odd_sp) ? rig->word : granule;
}

void jts_rig_open(jts_rig *rig)
{
    const jts_port *port = rig->port;
    rig->arch = jts_arch_get(port->isa);
    rig->word = rig->arch->info.word_bytes;
    rig->harness = jts_harness_get(port->isa);
    rig->convention = jts_harness_convention_get(rig->harness, port->site.convention);
    rig->hook_convention = jts_harness_convention_get(rig->harness, port->hook_convention);
    rig->stack_top = jts_align_up(rig_open_machine(rig) - RIG_STACK_GAP, JTS_STACK_PERIOD);

    const jts_live_set none = {0};
    rig->kept_at_entry = rig_kept_by_stub(rig, false);
    rig->kept_at_exit = rig_kept_by_stub(rig, true);
    rig->kept_by_callee = jts_kept_of(rig, &none, rig->convention);
    rig->kept_by_hook = jts_kept_of(rig, &none, rig->hook_convention);

    const jts_runtime_options options = {.machine = rig->machine, .ignore_environment = true};
    jts_rig_require(rig, jts_runtime_create(&options, &rig->runtime), "creating a runtime");
    rig_build_code(rig);
    jts_advice_start(rig);
    rig->sp_step = rig_choose_sp_step(rig);
    rig->can_step = jts_rig_try_stepping(rig);
}

const jts_stop_code *jts_rig_stop(const jts_rig *rig, const jts_harness_convention *convention,
                                  jts_stop stop)
{
    return &rig->stops[convention - rig->harness->conventions][stop];
}

static jts_status rig_set_library_hooks(jts_rig *rig, const jts_port_hooks *hooks)
{
    jts_entry_hook entry = (jts_entry_hook)(uintptr_t)hooks->entry;
    jts_exit_hook exit = (jts_exit_hook)(uintptr_t)hooks->exit;
    if (rig->simulator) {
        entry = entry ? jts_trial_entry_hook_on_host : NULL;
        exit = exit ? jts_trial_exit_hook_on_host : NULL;
    }
    jts_set_entry_hook(rig->runtime, NULL, NULL);
    jts_set_exit_hook(rig->runtime, NULL, NULL);
    if (entry)
        JTS_TRY(jts_set_entry_hook(rig->runtime, entry, jts_pointer(hooks->user)));
    return exit ? jts_set_exit_hook(rig->runtime, exit, jts_pointer(hooks->user)) : JTS_OK;
}

void jts_rig_set_hooks(jts_rig *rig, unsigned hooks)
{
    jts_port_hooks addresses = {.user = jts_address(rig->data)};
    if (hooks & JTS_OFFERS_ENTRY_HOOK)
        addresses.entry = jts_rig_stop(rig, rig->hook_convention, JTS_STOP_ENTRY_HOOK)->address;
    if (hooks & JTS_OFFERS_EXIT_HOOK)
        addresses.exit = jts_rig_stop(rig, rig->hook_convention, JTS_STOP_EXIT_HOOK)->address;
    rig->hooks = hooks;
    jts_rig_require(rig,
                    rig->port->set_hooks ? rig->port->set_hooks(rig->port, rig->runtime, &addresses)
                                         : rig_set_library_hooks(rig, &addresses),
                    "setting the hooks");
}

static void rig_compile(jts_rig *rig, jts_probe_id id)
{
    static const char *const names[] = {"leaf_probe", "other_probe", "framed_probe"};
    jts_probe_code *code = &rig->probes[id];
    uint8_t body[RIG_BODY_MAX_BYTES];
    jts_writer out = jts_writer_over(body, sizeof body);
    const jts_stop_code stop = rig_put_stop(rig, &out, rig->convention->mode, rig->leave);
    const jts_probe probe = {.runtime = rig->runtime,
                             .name = names[id],
                             .address = code->address,
                             .body = body,
                             .body_size = out.size,
                             .framed = id == JTS_PROBE_FRAMED};
    jts_error_set("it gave no reason");
    jts_rig_require(rig, rig->port->compile(rig->port, &probe), "compiling a probe");

    const void *found = memmem(jts_pointer(code->address), JTS_PROBE_MAX_BYTES, body, out.size);
    if (!found)
        jts_rig_fail(rig, JTS_BLAME_NONE,
                     "%s: the code at the probe's address does not hold its body; write it there "
                     "with jts_machine_write_code",
                     probe.name);
    code->body.address = jts_address(found) | rig->convention->mode;
    code->body.tail = code->body.address + (stop.tail - stop.address);
    if (!rig->advice)
        rig->advice = jts_advice_on(rig, code);
}

const jts_probe_code *jts_rig_probe(jts_rig *rig, jts_probe_id id)
{
    if (!rig->probes[id].body.address) {
        /* A site is emitted only while there is a hook for it. */
        const unsigned hooks = rig->hooks;
        jts_rig_set_hooks(rig, rig->port->offers & JTS_BOTH_HOOKS);
        rig_compile(rig, id);
        jts_rig_set_hooks(rig, hooks);
    }
    return &rig->probes[id];
}

bool jts_rig_is_own_code(const jts_rig *rig, jts_addr pc)
{
    const jts_addr marked = pc | rig->convention->mode;
    for (size_t i = 0; i < JTS_PROBE_COUNT; i++) {
        const jts_stop_code *body = &rig->probes[i].body;
        if (body->address && marked >= body->address && marked <= body->tail)
            return true;
    }
    for (size_t i = 0; i < JTS_MAX_HOST_CALLS && rig->host_calls[i].trampoline; i++)
        if (pc == rig->host_calls[i].trampoline)
            return true;
    return pc >= rig->code && pc < rig->code_end;
}

/* A stop leaves two words on the stack: its tail and register 0, or register 0 and the link. */

void jts_rig_load(const jts_rig *rig, const jts_state *state, jts_addr tail, jts_cpu_state *raw)
{
    const unsigned link = rig->arch->link;
    *raw = state->cpu;
    const jts_addr sp = raw->general[rig->arch->sp] -= 2 * rig->word;
    const bool pushes = link == JTS_REG_NONE;
    jts_word_store(sp, rig->word, pushes ? tail : raw->general[0]);
    jts_word_store(sp + rig->word, rig->word, raw->general[pushes ? 0 : link]);
    if (!pushes)
        raw->general[link] = tail;
}

jts_addr jts_rig_unload(const jts_rig *rig, const jts_cpu_state *raw, jts_state *state)
{
    const unsigned link = rig->arch->link;
    const jts_addr sp = raw->general[rig->arch->sp];
    const jts_addr low = jts_word_load(sp, rig->word),
                   high = jts_word_load(sp + rig->word, rig->word);
    state->cpu = *raw;
    state->cpu.general[rig->arch->sp] += 2 * rig->word;
    state->cpu.control[0] &= ~(uint64_t)rig->harness->trap_flag;
    if (link == JTS_REG_NONE) {
        state->cpu.general[0] = high;
        return low;
    }
    state->cpu.general[0] = low;
    state->cpu.general[link] = high;
    return raw->general[link];
}

static jts_stop rig_stop_at(jts_rig *rig, jts_addr tail)
{
    for (size_t i = 0; i < JTS_PROBE_COUNT; i++)
        if (rig->probes[i].body.tail == tail)
            return JTS_STOP_BODY;
    for (size_t i = 0; i < rig->harness->convention_count; i++)
        for (jts_stop stop = 0; stop < JTS_STOP_BODY; stop++)
            if (rig->stops[i][stop].tail == tail)
                return stop;
    for (size_t i = 0; i < JTS_MAX_HOST_CALLS; i++)
        if (rig->host_calls[i].stop.tail == tail)
            return JTS_STOP_HOST_CALL;
    jts_rig_fail(rig, JTS_BLAME_LATEST, "control reached the kit's code at a wrong address");
}

jts_stop jts_rig_resume(jts_rig *rig, jts_addr tail)
{
    jts_rig_load(rig, &rig->state, tail, &rig->data->guest);
    if (rig->stepping && !rig->simulator)
        rig->data->guest.control[0] |= rig->harness->trap_flag;
    jts_rig_watch_guest(rig, true);
    errno = rig->state.error_number;
    const jts_status status = jts_machine_call(rig->machine, rig->host.address, NULL, 0, NULL);
    rig->state.error_number = errno;
    jts_rig_watch_guest(rig, false);
    if (status != JTS_OK)
        jts_rig_fail_guest(rig);
    rig->tail = jts_rig_unload(rig, &rig->data->guest, &rig->state);
    return rig_stop_at(rig, rig->tail);
}

void jts_rig_call_c(jts_rig *rig, jts_addr function)
{
    const jts_addr return_address = jts_state_pop_return(rig);
    rig->state.cpu.general[rig->harness->scratch] = function;
    jts_state_push_return(rig, rig->stops[0][JTS_STOP_HELPER].address);
    jts_rig_resume(rig, rig->jump_to_scratch);
    jts_state_push_return(rig, return_address);
}
