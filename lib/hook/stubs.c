/* Plans, writes and registers the stubs: one for each distinct set of site options. */
#include "hook/state.h"

#include "base/error.h"
#include "hook/side_stack.h"

#include <jitscope/code.h>

#include <stdlib.h>

const jts_convention_facts *jts_convention_find(const jts_arch *arch, jts_convention convention)
{
    for (size_t i = 0; i < arch->stubs->convention_count; i++)
        if (arch->stubs->conventions[i].convention == convention)
            return &arch->stubs->conventions[i];
    return NULL;
}

static uint32_t stub_low_bits(unsigned count)
{
    return (uint32_t)((UINT64_C(1) << count) - 1);
}

static jts_status stub_check_live_set(const jts_machine *machine, const jts_live_set *live)
{
    const char *isa = machine->arch->info.name;
    const unsigned bytes = live->vector_bytes;
    if (live->general & ~stub_low_bits(machine->arch->general_count))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the live set %#x names a general register that %s lacks",
                        live->general, isa);
    if (live->vector & ~stub_low_bits(machine->cpu.vector_count))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the live set %#x names more than this CPU's %u vectors",
                        live->vector, machine->cpu.vector_count);
    if (bytes > machine->cpu.vector_bytes || bytes & (bytes - 1))
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "vector_bytes is %u, and must be a power of two up to this CPU's %u", bytes,
                        machine->cpu.vector_bytes);
    return JTS_OK;
}

static jts_live_set stub_live_union(jts_live_set a, const jts_live_set *b)
{
    return (jts_live_set){a.general | b->general, a.vector | b->vector,
                          JTS_MAX(a.vector_bytes, b->vector_bytes), a.flags || b->flags,
                          a.x87 || b->x87};
}

static jts_saves stub_choose_saves(const jts_machine *machine, const jts_convention_facts *facts,
                                   jts_save save, jts_live_set live)
{
    if (save == JTS_SAVE_ALL)
        live = (jts_live_set){UINT32_MAX, UINT32_MAX, 0, true, true};
    live.general &= facts->clobbered.general;
    live.vector &= facts->clobbered.vector & stub_low_bits(machine->cpu.vector_count);
    live.x87 &= facts->clobbered.x87;
    if (!live.vector || !live.vector_bytes)
        live.vector_bytes = live.vector ? machine->cpu.vector_bytes : 0;
    return (jts_saves){stub_live_union(live, &facts->kept), save == JTS_SAVE_ALL};
}

jts_status jts_stub_plan_make(const jts_machine *machine, const jts_site_options *options,
                              jts_stub_role role, jts_stub_plan *plan)
{
    const jts_convention_facts *facts = jts_convention_find(machine->arch, options->convention);
    if (!facts)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "%s has no calling convention %d",
                        machine->arch->info.name, (int)options->convention);
    if ((unsigned)options->save > JTS_SAVE_DECLARED)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "%d is not a jts_save", (int)options->save);
    const bool is_exit = role == JTS_STUB_EXPLICIT_EXIT;
    /* An exit site may come before a tail jump, with arguments live. */
    jts_live_set at_site =
        is_exit ? stub_live_union(facts->arguments, &facts->results) : facts->arguments;
    jts_live_set at_thunk = facts->results;
    if (options->save == JTS_SAVE_DECLARED) {
        JTS_TRY(stub_check_live_set(machine, &options->live_at_entry));
        JTS_TRY(stub_check_live_set(machine, &options->live_at_exit));
        at_site = is_exit ? options->live_at_exit : options->live_at_entry;
        at_thunk = options->live_at_exit;
    }
    *plan = (jts_stub_plan){.role = role,
                            .convention = options->convention,
                            .patchable = options->patchable && !is_exit,
                            .landing_pad = options->landing_pad,
                            .at_site = stub_choose_saves(machine, facts, options->save, at_site)};
    if (role == JTS_STUB_ENTRY)
        plan->at_thunk = stub_choose_saves(machine, facts, options->save, at_thunk);
    return JTS_OK;
}

static bool stub_same_saves(const jts_saves *a, const jts_saves *b)
{
    return a->live.general == b->live.general && a->live.vector == b->live.vector &&
           a->live.vector_bytes == b->live.vector_bytes && a->live.flags == b->live.flags &&
           a->live.x87 == b->live.x87 && a->everything == b->everything;
}

static bool stub_same_plan(const jts_stub_plan *a, const jts_stub_plan *b)
{
    return a->role == b->role && a->convention == b->convention && a->patchable == b->patchable &&
           a->landing_pad == b->landing_pad && a->expects_exits == b->expects_exits &&
           stub_same_saves(&a->at_site, &b->at_site) && stub_same_saves(&a->at_thunk, &b->at_thunk);
}

/* With the size and the description of its sites. NULL if memory is out. */
static jts_stub *stub_new(const jts_machine *machine, const jts_stub_plan *plan)
{
    uint8_t bytes[JTS_SITE_MAX_BYTES];
    jts_stub_code site = {
        .machine = machine, .plan = plan, .out = jts_writer_over(bytes, sizeof bytes)};
    machine->arch->stubs->put_site(&site, 0, true);
    const size_t steps_size = site.step_count * sizeof site.steps[0];
    jts_stub *stub = calloc(1, sizeof *stub + steps_size);
    if (stub) {
        stub->plan = *plan;
        stub->site_bytes = (uint32_t)site.out.size;
        stub->site_frame = (jts_frame){.steps = stub->site_steps, .count = site.step_count};
        memcpy(stub->site_steps, site.steps, steps_size);
    }
    return stub;
}

static jts_status stub_generate(jts_stub_code *code)
{
    code->out.size = 0;
    code->step_count = 0;
    code->machine->arch->stubs->put_stub(code);
    return jts_writer_finish(&code->out);
}

static jts_status stub_install(jts_runtime *runtime, jts_stub *stub, jts_stub_code *code,
                               jts_addr near)
{
    JTS_TRY(stub_generate(code));
    const size_t size = code->out.size;
    const size_t padded = size + (code->thunk ? JTS_THUNK_ALIGNMENT : 0);
    JTS_TRY(jts_machine_alloc_code_near(runtime->machine, padded, near, &stub->memory));
    stub->memory_size = padded;
    stub->address = stub->memory;
    if (code->thunk)
        stub->address = jts_align_up(stub->memory + code->thunk, JTS_THUNK_ALIGNMENT) - code->thunk;
    code->address = stub->address;
    JTS_TRY(stub_generate(code));
    stub->thunk = code->thunk ? stub->address + code->thunk : 0;
    JTS_TRY(jts_machine_write_code(runtime->machine, stub->address, code->out.bytes, size));
    const jts_frame frame = {.steps = code->steps, .count = code->step_count};
    return jts_code_added(runtime, &(jts_code){.name = "jitscope hook stub",
                                               .address = stub->address,
                                               .size = size,
                                               .kind = JTS_CODE_HOOK_STUB,
                                               .frame = &frame});
}

static void stub_free(jts_machine *machine, jts_stub *stub)
{
    jts_machine_free_code(machine, stub->memory, stub->memory_size);
    free(stub);
}

/* No lock is held while listeners hear of a stub. Two threads may each write the same one. */
jts_status jts_stub_get(jts_hooks *hooks, const jts_stub_plan *plan, jts_addr near,
                        const jts_stub **stub)
{
    for (*stub = hooks->stubs; *stub; *stub = (*stub)->next)
        if (stub_same_plan(&(*stub)->plan, plan))
            return JTS_OK;
    JTS_TRY(jts_hooks_prepare(hooks));
    jts_machine *machine = hooks->runtime->machine;
    /* A stub reads the top call unchecked, and a guest has no idle one. */
    if (machine->guest && !jts_side_stack_claim(machine))
        return JTS_FAIL_MEMORY();
    jts_stub *made = stub_new(machine, plan);
    if (!made)
        return JTS_FAIL_MEMORY();
    jts_stub_code code = {.machine = machine,
                          .plan = plan,
                          .binding_slot = jts_address(hooks->binding_slot),
                          .site_bytes = made->site_bytes};
    const jts_status status = stub_install(hooks->runtime, made, &code, near);
    jts_writer_free(&code.out);
    if (status != JTS_OK) {
        stub_free(machine, made);
        return status;
    }
    made->next = hooks->stubs;
    do
        made->form = made->next ? made->next->form + 1 : 1;
    while (!atomic_compare_exchange_weak(&hooks->stubs, &made->next, made));
    *stub = made;
    return JTS_OK;
}

void jts_stubs_free(jts_hooks *hooks)
{
    for (jts_stub *stub = hooks->stubs, *next; stub; stub = next) {
        next = stub->next;
        stub_free(hooks->runtime->machine, stub);
    }
}
