/* Chooses the checks for a port, and collects their results. */
#include "base/array.h"
#include "base/error.h"
#include "check/checks.h"

#include <stdlib.h>

enum { RUN_MAX_CHECKS = 32 };

/* Stepping makes a simulator translate all code again, so those checks come last. */
static const jts_check *const run_lists[] = {
    jts_stack_checks,     jts_register_checks, jts_return_checks, jts_hook_checks,
    jts_signature_checks, jts_stepped_checks,  jts_speed_checks};

static jts_status run_validate_conventions(const jts_port *port)
{
    const jts_harness *harness = jts_harness_get(port->isa);
    const char *isa = jts_isa_describe(port->isa)->name;
    if (!jts_harness_convention_get(harness, port->site.convention))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the port's site.convention does not exist on %s", isa);
    if (!jts_harness_convention_get(harness, port->hook_convention))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the port's hook_convention does not exist on %s", isa);
    if (port->hook_convention != JTS_CONVENTION_PLATFORM && !port->set_hooks)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "a port with a hook_convention needs set_hooks");
    if ((unsigned)port->site.save > JTS_SAVE_DECLARED)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the port's site.save is not a jts_save");
    return JTS_OK;
}

static jts_status run_validate(const jts_port *port, const jts_check_options *options)
{
    if (port->version != JTS_PORT_VERSION)
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "the adapter has version %u, but this kit takes version %d; set .version = "
                        "JTS_PORT_VERSION and rebuild it with jitscope " JTS_VERSION "'s headers",
                        port->version, JTS_PORT_VERSION);
    if (!port->name || !port->compile)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the port has no %s",
                        port->name ? "compile function" : "name");
    if (!jts_harness_get(port->isa))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the port's isa, %d, is not a jts_isa", port->isa);
    if (port->offers & ~(unsigned)JTS_OFFERS_ALL)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the port's offers, %#x, has unknown bits", port->offers);
    const jts_isa host = jts_machine_isa(jts_machine_native());
    if (!options->simulator && port->isa != host)
        return JTS_FAIL(JTS_ERR_UNSUPPORTED, "a port for %s needs a simulator on this %s machine",
                        jts_isa_describe(port->isa)->name, jts_isa_describe(host)->name);
    return run_validate_conventions(port);
}

static bool run_is_chosen(const char *name, const char *only)
{
    const size_t size = only ? strlen(only) : 0;
    return !only || (!strncmp(name, only, size) && (name[size] == '\0' || name[size] == '-'));
}

static jts_status run_fail_unknown(const char *only)
{
    jts_writer names = {0};
    for (size_t i = 0; i < JTS_COUNT(run_lists); i++) {
        for (const jts_check *check = run_lists[i]; check->name; check++) {
            char group[32];
            snprintf(group, sizeof group, " %.*s", (int)strcspn(check->name, "-"), check->name);
            if (!names.size || !memmem(names.bytes, names.size, group, strlen(group)))
                jts_put_text(&names, group);
        }
    }
    jts_error_format("no check or group is named '%s'; the groups are:%.*s", only, (int)names.size,
                     names.size ? (const char *)names.bytes : "");
    jts_writer_free(&names);
    return JTS_ERR_NOT_FOUND;
}

static jts_status run_choose(const jts_port *port, const char *only, const jts_check **checks,
                             size_t *count)
{
    bool known = false;
    *count = 0;
    for (size_t i = 0; i < JTS_COUNT(run_lists); i++) {
        for (const jts_check *check = run_lists[i]; check->name; check++) {
            if (!run_is_chosen(check->name, only))
                continue;
            known = true;
            if (!check->applies || check->applies(jts_harness_get(port->isa), port))
                checks[(*count)++] = check;
        }
    }
    return known ? JTS_OK : run_fail_unknown(only);
}

/* NULL if the port offers all that the check needs. */
static const char *run_missing_offer(const jts_port *port, const jts_check *check)
{
    static const char *const names[] = {"an entry hook", "an exit hook", "frame descriptions",
                                        "a guard against recursion", "unwinding"};
    const unsigned missing = check->needs & ~port->offers;
    if (missing)
        return names[__builtin_ctz(missing)];
    return check->needs_any && !(check->needs_any & port->offers) ? "hooks" : NULL;
}

jts_status jts_check_run(const jts_port *port, const jts_check_options *options,
                         jts_check_report *report)
{
    static const jts_check_options defaults = {0};
    if (!port || !report)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the port or the report is NULL");
    if (!options)
        options = &defaults;
    JTS_TRY(run_validate(port, options));
    const jts_check *checks[RUN_MAX_CHECKS];
    size_t count;
    JTS_TRY(run_choose(port, options->only, checks, &count));
    if (!count)
        return JTS_OK;
    if (!JTS_ARRAY_RESERVE(report, report->count + count))
        return JTS_FAIL_MEMORY();

    jts_check_result *results = report->items + report->count;
    for (size_t i = 0; i < count; i++) {
        const char *missing = run_missing_offer(port, checks[i]);
        results[i] =
            (jts_check_result){.isa = port->isa,
                               .simulated = options->simulator != NULL,
                               .check = checks[i]->name,
                               .verdict = missing ? JTS_CHECK_NOT_CHECKED : JTS_CHECK_FAILED,
                               .seed = options->seed ? options->seed : 1};
        snprintf(results[i].port, sizeof results[i].port, "%s", port->name);
        if (missing)
            snprintf(results[i].detail, sizeof results[i].detail, "the port does not offer %s",
                     missing);
    }
    JTS_TRY(jts_checks_isolate(port, options, checks, results, &count));
    report->count += count;
    return JTS_OK;
}

bool jts_check_passed(const jts_check_report *report)
{
    bool passed = false;
    for (size_t i = 0; report && i < report->count; i++) {
        if (report->items[i].verdict == JTS_CHECK_FAILED)
            return false;
        passed |= report->items[i].verdict == JTS_CHECK_PASSED;
    }
    return passed;
}

void jts_check_report_free(jts_check_report *report)
{
    if (!report)
        return;
    free(report->items);
    *report = (jts_check_report){0};
}
