/* Adapters for jitscope's own stubs, in each of their forms. */
#include "base/error.h"
#include "check/harness.h"

#include <jitscope/check.h>

enum { OWN_MAX_STEPS = 32 };

typedef struct own_form {
    const char *name;
    jts_site_options site;
    bool late_exit_hook; /* none is set when the site is emitted, which gives another stub */
} own_form;

/* Private conventions. The bits beyond an ISA's registers are dropped. */
#define OWN_SPARSE                                                                                 \
    .save = JTS_SAVE_DECLARED,                                                                     \
    .live_at_entry = {.general = 0x55555555, .vector = 0x40010192, .flags = true},                 \
    .live_at_exit = {.general = 0xaaaaaaaa, .vector = 0x00020049, .vector_bytes = 8, .x87 = true}

static const own_form own_forms[] = {
    {"all", {.save = JTS_SAVE_ALL}, false},
    {"arguments", {.save = JTS_SAVE_ARGUMENTS}, false},
    {"declared", {OWN_SPARSE}, false},
    {"nothing-live", {.save = JTS_SAVE_DECLARED}, true},
    {"all/patchable/late-exit-hook",
     {.save = JTS_SAVE_ALL, .patchable = true, .landing_pad = true},
     true},
    {"all/explicit-exits", {.save = JTS_SAVE_ALL, .explicit_exits = true}, false},
    {"arguments/patchable/explicit-exits",
     {.save = JTS_SAVE_ARGUMENTS, .patchable = true, .explicit_exits = true, .landing_pad = true},
     false},
};

typedef struct own_function {
    const jts_port *port;
    const jts_probe *probe;
    const jts_arch *arch;
    const jts_harness *harness;
    const jts_harness_convention *convention;
    jts_writer out;
    jts_site entry;
    jts_frame_step steps[OWN_MAX_STEPS];
    size_t step_count;
} own_function;

static int32_t own_offset(const own_function *function)
{
    return (int32_t)(function->out.size - function->entry.size);
}

static void own_step(own_function *function, jts_frame_rule rule, unsigned reg, int32_t value)
{
    function->steps[function->step_count++] =
        (jts_frame_step){own_offset(function), rule, reg, value};
}

static void own_put_signing(own_function *function, jts_opcode opcode, bool is_signed)
{
    jts_put_opcode(&function->out, opcode);
    if (opcode.size)
        own_step(function, JTS_FRAME_SIGNED, JTS_REG_RETURN, is_signed);
}

static void own_put_prologue(own_function *function)
{
    const int32_t word = (int32_t)function->arch->info.word_bytes;
    const unsigned fp = function->convention->fp;
    own_put_signing(function, function->harness->sign, true);
    jts_put_opcode(&function->out, function->convention->push_record);
    own_step(function, JTS_FRAME_CFA, function->arch->sp, 2 * word);
    own_step(function, JTS_FRAME_SAVED, JTS_REG_RETURN, -word);
    own_step(function, JTS_FRAME_SAVED, fp, -2 * word);
    jts_put_opcode(&function->out, function->convention->set_fp);
    own_step(function, JTS_FRAME_CFA, fp, 2 * word);
}

static void own_put_epilogue(own_function *function)
{
    const jts_arch *arch = function->arch;
    jts_put_opcode(&function->out, function->convention->pop_record);
    own_step(function, JTS_FRAME_CFA, arch->sp,
             arch->link == JTS_REG_NONE ? (int32_t)arch->info.word_bytes : 0);
    own_step(function, JTS_FRAME_RESTORED, JTS_REG_RETURN, 0);
    own_step(function, JTS_FRAME_RESTORED, function->convention->fp, 0);
    own_put_signing(function, function->harness->authenticate, false);
}

static jts_status own_put_exit_site(own_function *function)
{
    const jts_probe *probe = function->probe;
    uint8_t bytes[JTS_SITE_MAX_BYTES];
    jts_site site;
    JTS_TRY(jts_emit_exit_site(probe->runtime, &function->port->site, bytes, sizeof bytes,
                               probe->address + function->out.size, &site));
    const jts_frame *frame = jts_site_frame(probe->runtime, site);
    for (size_t i = 0; frame && i < frame->count; i++) {
        jts_frame_step *step = &function->steps[function->step_count++];
        *step = frame->steps[i];
        step->offset += own_offset(function);
    }
    jts_put(&function->out, bytes, site.size);
    return JTS_OK;
}

static jts_status own_put_function(own_function *function)
{
    const jts_probe *probe = function->probe;
    jts_writer *out = &function->out;
    JTS_TRY(jts_emit_entry_site(probe->runtime, &function->port->site, out->bytes, out->capacity,
                                probe->address, &function->entry));
    out->size = function->entry.size;
    if (probe->framed)
        own_put_prologue(function);
    jts_put(out, probe->body, probe->body_size);
    if (probe->framed)
        own_put_epilogue(function);
    if (function->port->site.explicit_exits)
        JTS_TRY(own_put_exit_site(function));
    jts_put_opcode(out, function->convention->ret);
    return jts_writer_finish(out);
}

static jts_status own_compile(const jts_port *port, const jts_probe *probe)
{
    uint8_t bytes[JTS_PROBE_MAX_BYTES];
    const jts_harness *harness = jts_harness_get(port->isa);
    own_function function = {.port = port,
                             .probe = probe,
                             .arch = jts_arch_get(port->isa),
                             .harness = harness,
                             .convention =
                                 jts_harness_convention_get(harness, port->site.convention),
                             .out = jts_writer_over(bytes, sizeof bytes)};
    if (((const own_form *)port->user)->late_exit_hook)
        jts_set_exit_hook(probe->runtime, NULL, NULL);
    JTS_TRY(own_put_function(&function));
    JTS_TRY(jts_machine_write_code(jts_runtime_machine(probe->runtime), probe->address, bytes,
                                   function.out.size));
    const jts_frame frame = {.steps = function.steps, .count = function.step_count};
    const jts_code code = {.name = probe->name,
                           .address = probe->address,
                           .size = function.out.size,
                           .thumb = function.convention->mode,
                           .frame = &frame,
                           .entry_site = function.entry};
    JTS_TRY(jts_code_added(probe->runtime, &code));
    if (port->site.patchable)
        return jts_site_switch(probe->runtime, function.entry, probe->address, true);
    return JTS_OK;
}

static void own_trim(const jts_arch *arch, const jts_harness *harness, jts_live_set *live)
{
    const uint64_t general = (UINT64_C(1) << arch->general_count) - 1;
    live->general &= (uint32_t)general & ~(UINT32_C(1) << arch->sp);
    live->vector &= (uint32_t)((UINT64_C(1) << harness->base_vector_count) - 1);
    live->x87 &= harness->float_stack != NULL;
}

bool jts_check_own_port(jts_isa isa, size_t index, jts_port *port)
{
    static _Thread_local char name[64];
    const jts_harness *harness = jts_harness_get(isa);
    if (!harness || !port || index >= harness->convention_count * JTS_COUNT(own_forms))
        return false;
    const jts_harness_convention *convention = &harness->conventions[index / JTS_COUNT(own_forms)];
    const own_form *form = &own_forms[index % JTS_COUNT(own_forms)];
    snprintf(name, sizeof name, "%s/%s", convention->name, form->name);
    *port = (jts_port){.version = JTS_PORT_VERSION,
                       .name = name,
                       .isa = isa,
                       .offers = JTS_OFFERS_ALL,
                       .site = form->site,
                       .compile = own_compile,
                       .user = (void *)form};
    port->site.convention = convention->id;
    own_trim(jts_arch_get(isa), harness, &port->site.live_at_entry);
    own_trim(jts_arch_get(isa), harness, &port->site.live_at_exit);
    return true;
}
