/* Mistakes in an adapter that show only far from their cause. They explain a failure, and are none
 * by themselves. */
#include "check/rig.h"

#include "hook/state.h"
#include "runtime/runtime.h"

static void advice_note_code(const jts_code_event *event, void *user)
{
    jts_rig *rig = user;
    for (size_t i = 0; i < JTS_PROBE_COUNT && event->type == JTS_EVENT_ADDED; i++) {
        if (event->code->address == rig->probes[i].address) {
            rig->probes[i].registered = true;
            rig->probes[i].site = event->code->entry_site;
        }
    }
}

void jts_advice_start(jts_rig *rig)
{
    jts_rig_require(rig, jts_listener_add(rig->runtime, advice_note_code, rig, false), "listening");
}

static bool advice_is_switched_off(const jts_rig *rig, const jts_probe_code *probe)
{
    for (const jts_stub *stub = rig->runtime->hooks->stubs; stub; stub = stub->next)
        if (stub->form == probe->site.form)
            return stub->plan.patchable &&
                   !rig->arch->stubs->site_is_on(&stub->plan, jts_pointer(probe->address));
    return false;
}

const char *jts_advice_on(const jts_rig *rig, const jts_probe_code *probe)
{
    if (rig->port->set_hooks || !(rig->port->offers & JTS_BOTH_HOOKS) || !probe->registered)
        return NULL;
    if (!probe->site.size)
        return "jts_code.entry_site is empty: give jts_code_added the site from "
               "jts_emit_entry_site";
    uint8_t site[JTS_SITE_MAX_BYTES];
    memcpy(site, jts_pointer(probe->address), probe->site.size);
    if (jts_site_relocate(rig->runtime, probe->site, site, probe->address) != JTS_OK ||
        memcmp(site, jts_pointer(probe->address), probe->site.size) != 0)
        return "the probe does not begin with its entry site: emit that first, for probe->address";
    if (advice_is_switched_off(rig, probe))
        return "the entry site is switched off: call jts_site_switch after jts_code_added";
    return NULL;
}
