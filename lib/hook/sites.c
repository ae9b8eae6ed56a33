/* Emits, moves and switches sites. */
#include "hook/state.h"

#include "base/error.h"

#include <jitscope/listener.h>

typedef struct site_bytes {
    uint8_t of[JTS_SITE_MAX_BYTES];
} site_bytes;

static site_bytes site_encode(const jts_runtime *runtime, const jts_stub *stub, jts_addr address,
                              bool on)
{
    site_bytes bytes = {0};
    jts_stub_code code = {.machine = runtime->machine,
                          .plan = &stub->plan,
                          .address = address,
                          .out = jts_writer_over(bytes.of, sizeof bytes.of)};
    runtime->arch->stubs->put_site(&code, stub->address, on);
    return bytes;
}

static unsigned site_granule(const jts_runtime *runtime, const jts_stub_plan *plan)
{
    return jts_convention_find(runtime->arch, plan->convention)->granule;
}

static jts_status site_check_address(const jts_runtime *runtime, const jts_stub_plan *plan,
                                     jts_addr address)
{
    if (address % site_granule(runtime, plan))
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "a site's address must be a multiple of %u, with no mode bit; it is %#llx",
                        site_granule(runtime, plan), (unsigned long long)address);
    if (runtime->arch->info.word_bytes == 4 && address > UINT32_MAX)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the address %#llx is too wide for %s",
                        (unsigned long long)address, runtime->arch->info.name);
    return JTS_OK;
}

static bool site_has_hook(const jts_binding *binding, size_t subscriber)
{
    return binding &&
           (binding->subscribers[subscriber].entry || binding->subscribers[subscriber].exit);
}

static jts_status site_emit(jts_runtime *runtime, const jts_site_options *options,
                            jts_stub_role role, jts_writer out, jts_addr address, jts_site *site)
{
    if (!runtime || !out.bytes || !site)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime, the buffer or the site's result is NULL");
    *site = (jts_site){0};
    jts_stub_plan plan;
    JTS_TRY(jts_stub_plan_make(runtime->machine, options, role, &plan));
    JTS_TRY(site_check_address(runtime, &plan, address));
    const jts_binding *binding = jts_hooks_binding(runtime->hooks);
    const bool observed = site_has_hook(binding, JTS_OBSERVER);
    if (!options->patchable && !observed && !site_has_hook(binding, JTS_EMBEDDER))
        return JTS_OK;
    const bool has_exits = binding && binding->targets[JTS_TARGET_EXIT_HOOK].function;
    if (role == JTS_STUB_ENTRY && has_exits && runtime->machine->cpu.shadow_stack)
        return jts_hooks_refuse_rewriting();
    /* A patchable site is usually emitted before any hook is set. */
    plan.expects_exits = role == JTS_STUB_ENTRY && (has_exits || plan.patchable);
    const jts_stub *stub;
    JTS_TRY(jts_stub_get(runtime->hooks, &plan, address, &stub));
    if (out.capacity < stub->site_bytes)
        return JTS_FAIL(JTS_ERR_TOO_SMALL, "the site takes %u bytes, and the buffer has %zu",
                        stub->site_bytes, out.capacity);
    const site_bytes bytes =
        site_encode(runtime, stub, address, observed || runtime->hooks->all_on);
    memcpy(out.bytes, bytes.of, stub->site_bytes);
    *site = (jts_site){.size = stub->site_bytes, .form = stub->form};
    return JTS_OK;
}

jts_status jts_emit_entry_site(jts_runtime *runtime, const jts_site_options *options, void *buffer,
                               size_t capacity, jts_addr address, jts_site *site)
{
    static const jts_site_options defaults;
    options = options ? options : &defaults;
    return site_emit(runtime, options,
                     options->explicit_exits ? JTS_STUB_EXPLICIT_ENTRY : JTS_STUB_ENTRY,
                     jts_writer_over(buffer, capacity), address, site);
}

jts_status jts_emit_exit_site(jts_runtime *runtime, const jts_site_options *options, void *buffer,
                              size_t capacity, jts_addr address, jts_site *site)
{
    if (!options || !options->explicit_exits)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "an exit site needs options with explicit_exits, the "
                                          "same as its entry site's");
    return site_emit(runtime, options, JTS_STUB_EXPLICIT_EXIT, jts_writer_over(buffer, capacity),
                     address, site);
}

static const jts_stub *site_stub(const jts_runtime *runtime, jts_site site)
{
    const jts_stub *stub = runtime && site.size ? runtime->hooks->stubs : NULL;
    while (stub && (stub->form != site.form || stub->site_bytes != site.size))
        stub = stub->next;
    return stub;
}

const jts_frame *jts_site_frame(const jts_runtime *runtime, jts_site site)
{
    const jts_stub *stub = site_stub(runtime, site);
    return stub ? &stub->site_frame : NULL;
}

jts_status jts_site_relocate(jts_runtime *runtime, jts_site site, void *buffer, jts_addr address)
{
    if (!runtime || !buffer)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime or the buffer is NULL");
    if (!site.size)
        return JTS_OK;
    const jts_stub *stub = site_stub(runtime, site);
    if (!stub)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "this runtime emitted no such site");
    JTS_TRY(site_check_address(runtime, &stub->plan, address));
    const bool on = runtime->arch->stubs->site_is_on(&stub->plan, buffer);
    const site_bytes bytes = site_encode(runtime, stub, address, on);
    memcpy(buffer, bytes.of, site.size);
    return JTS_OK;
}

jts_status jts_set_patcher(jts_runtime *runtime, const jts_patcher *patcher)
{
    if (!runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime is NULL");
    if (patcher && patcher->write && patcher->alias_offset)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "a patcher has a callback or an alias, not both");
    pthread_mutex_lock(&runtime->hooks->lock);
    runtime->hooks->patcher = patcher ? *patcher : (jts_patcher){0};
    pthread_mutex_unlock(&runtime->hooks->lock);
    return JTS_OK;
}

static void site_store_at_once(void *to, const uint8_t *bytes, size_t size)
{
    uint32_t value = 0;
    memcpy(&value, bytes, size);
    if (size == sizeof(uint8_t))
        *(_Atomic uint8_t *)to = (uint8_t)value;
    else if (size == sizeof(uint16_t))
        *(_Atomic uint16_t *)to = (uint16_t)value;
    else
        *(_Atomic uint32_t *)to = value;
}

static jts_status site_patch(jts_runtime *runtime, jts_addr address, const uint8_t *bytes,
                             size_t size)
{
    pthread_mutex_lock(&runtime->hooks->lock);
    const jts_patcher patcher = runtime->hooks->patcher;
    pthread_mutex_unlock(&runtime->hooks->lock);
    if (patcher.write) {
        if (!patcher.write(address, bytes, size, patcher.user))
            return JTS_FAIL(JTS_ERR_SYSTEM, "the patcher could not write at %#llx",
                            (unsigned long long)address);
    } else if (jts_machine_owns_code(runtime->machine, address, size)) {
        return jts_machine_write_code(runtime->machine, address, bytes, size);
    } else if (patcher.alias_offset) {
        site_store_at_once(jts_pointer(address + (jts_addr)patcher.alias_offset), bytes, size);
    } else {
        return JTS_FAIL(JTS_ERR_UNSUPPORTED,
                        "the site at %#llx is in the JIT's own memory; call jts_set_patcher first",
                        (unsigned long long)address);
    }
    jts_machine_flush_code(runtime->machine, address, size);
    return JTS_OK;
}

jts_status jts_site_switch(jts_runtime *runtime, jts_site site, jts_addr address, bool on)
{
    const jts_stub *stub = site_stub(runtime, site);
    if (!stub || !stub->plan.patchable || !address)
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "a switch needs a runtime, one of its patchable sites, and an address");
    const site_bytes wanted = site_encode(runtime, stub, address, on);
    const site_bytes other = site_encode(runtime, stub, address, !on);
    site_bytes found;
    memcpy(found.of, jts_pointer(address), site.size);
    if (memcmp(found.of, wanted.of, site.size) == 0)
        return JTS_OK;
    if (memcmp(found.of, other.of, site.size) != 0)
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "the code at %#llx is not that site; a copy needs jts_site_relocate",
                        (unsigned long long)address);
    const unsigned granule = site_granule(runtime, &stub->plan);
    size_t gate = 0;
    while (memcmp(wanted.of + gate, other.of + gate, granule) == 0)
        gate += granule;
    return site_patch(runtime, address + gate, wanted.of + gate, granule);
}

typedef struct site_sweep {
    jts_runtime *runtime;
    bool on;
    pthread_t thread;
    jts_status status;
} site_sweep;

/* Other threads' events reach the listener too, between the replay and its removal. */
static void site_sweep_code(const jts_code_event *event, void *user)
{
    site_sweep *sweep = user;
    if (event->type != JTS_EVENT_ADDED)
        return;
    const jts_stub *stub = site_stub(sweep->runtime, event->code->entry_site);
    if (!stub || !stub->plan.patchable)
        return;
    const jts_status status =
        jts_site_switch(sweep->runtime, event->code->entry_site, event->code->address, sweep->on);
    if (status != JTS_OK && pthread_equal(sweep->thread, pthread_self()))
        sweep->status = status;
}

jts_status jts_site_switch_all(jts_runtime *runtime, bool on)
{
    if (!runtime)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the runtime is NULL");
    runtime->hooks->all_on = on;
    site_sweep sweep = {runtime, on, pthread_self(), JTS_OK};
    JTS_TRY(jts_listener_add(runtime, site_sweep_code, &sweep, true));
    JTS_TRY(jts_listener_remove(runtime, site_sweep_code, &sweep));
    return sweep.status;
}
