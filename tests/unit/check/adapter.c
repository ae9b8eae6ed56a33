/* An adapter that is itself wrong gets an error or a failed check, and never takes the kit down. */
#include "support.h"

#include "base/error.h"

#include <jitscope/check.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static jts_port own_port(void)
{
    jts_port port;
    require(jts_check_own_port(jts_machine_isa(jts_machine_native()), 0, &port));
    return port;
}

static void require_refused(jts_port port, const char *message)
{
    jts_check_report report = {0};
    assert_fails(jts_check_run(&port, NULL, &report), JTS_ERR_ARGUMENT, message);
    assert_int_equal(report.count, 0);
}

static void an_incomplete_port_is_refused(void **state)
{
    (void)state;
    const jts_port good = own_port();
    jts_port port = good;
    port.version = 0;
    require_refused(port, "the adapter has version 0");
    port = good, port.compile = NULL;
    require_refused(port, "no compile function");
    port = good, port.name = NULL;
    require_refused(port, "no name");
    port = good, port.isa = 0;
    require_refused(port, "is not a jts_isa");
    port = good, port.offers = 1 << 20;
    require_refused(port, "unknown bits");
    port = good,
    port.site.convention = good.isa == JTS_ISA_ARM ? JTS_CONVENTION_WIN64 : JTS_CONVENTION_THUMB;
    require_refused(port, "site.convention does not exist");
    assert_fails(jts_check_run(NULL, NULL, &(jts_check_report){0}), JTS_ERR_ARGUMENT, "NULL");
    assert_fails(jts_check_write(NULL, JTS_CHECK_TAP, stdout), JTS_ERR_ARGUMENT, "NULL");
}

static void a_port_that_offers_nothing_has_not_passed(void **state)
{
    (void)state;
    jts_port port = own_port();
    port.offers = 0;
    jts_check_report report = {0};
    assert_ok(jts_check_run(&port, NULL, &report));
    assert_true(report.count > 0);
    for (size_t i = 0; i < report.count; i++)
        assert_int_equal(report.items[i].verdict, JTS_CHECK_NOT_CHECKED);
    assert_false(jts_check_passed(&report));
    jts_check_report_free(&report);
}

typedef enum misdeed { FAILS, WRITES_NOTHING, CRASHES, EXITS, IS_KILLED } misdeed;

static jts_status misbehave(const jts_port *port, const jts_probe *probe)
{
    switch (*(const misdeed *)port->user) {
    case FAILS:
        return jts_code_added(probe->runtime, &(jts_code){.name = "empty", .address = 16});
    case CRASHES:
        raise(SIGSEGV);
        break;
    case EXITS:
        _exit(0);
    case IS_KILLED:
        raise(SIGKILL);
        break;
    case WRITES_NOTHING:
        break;
    }
    return JTS_OK;
}

static void an_adapter_that_misbehaves_fails_each_check(void **state)
{
    (void)state;
    static const char *const messages[] = {[FAILS] = "compiling a probe failed: ",
                                           [WRITES_NOTHING] = "does not hold its body",
                                           [CRASHES] = "outside generated code",
                                           [EXITS] = "the port exited with status 0",
                                           [IS_KILLED] = "a crash: Killed"};
    for (misdeed deed = FAILS; deed <= IS_KILLED; deed++) {
        jts_port port = own_port();
        port.compile = misbehave;
        port.user = &deed;
        jts_check_report report = {0};
        assert_ok(jts_check_run(&port, &(jts_check_options){.only = "hook"}, &report));
        assert_int_equal(report.count, 2);
        for (size_t i = 0; i < report.count; i++) {
            assert_int_equal(report.items[i].verdict, JTS_CHECK_FAILED);
            assert_contains(report.items[i].detail, messages[deed]);
        }
        jts_check_report_free(&report);
    }
}

typedef enum slip { SITE_IS_LATE, SITE_IS_OFF, SITE_IS_NOT_GIVEN } slip;

/* The body alone, after a site that does not work. */
static jts_status slip_up(const jts_port *port, const jts_probe *probe)
{
    const slip kind = *(const slip *)port->user;
    uint8_t bytes[JTS_PROBE_MAX_BYTES] = {0};
    const size_t start = kind == SITE_IS_LATE ? 16 : 0;
    jts_code code = {.name = probe->name, .address = probe->address, .size = sizeof bytes};
    JTS_TRY(jts_emit_entry_site(probe->runtime, &(jts_site_options){.patchable = true},
                                bytes + start, JTS_SITE_MAX_BYTES, probe->address + start,
                                &code.entry_site));
    memcpy(bytes + start + code.entry_site.size, probe->body, probe->body_size);
    if (kind == SITE_IS_NOT_GIVEN)
        code.entry_site = (jts_site){0};
    JTS_TRY(jts_machine_write_code(jts_runtime_machine(probe->runtime), probe->address, bytes,
                                   sizeof bytes));
    return jts_code_added(probe->runtime, &code);
}

static void a_failure_names_the_adapters_slip(void **state)
{
    (void)state;
    static const char *const messages[] = {[SITE_IS_LATE] = "does not begin with its entry site",
                                           [SITE_IS_OFF] = "call jts_site_switch",
                                           [SITE_IS_NOT_GIVEN] = "entry_site is empty"};
    for (slip kind = SITE_IS_LATE; kind <= SITE_IS_NOT_GIVEN; kind++) {
        jts_port port = own_port();
        port.compile = slip_up;
        port.user = &kind;
        jts_check_report report = {0};
        assert_ok(jts_check_run(&port, &(jts_check_options){.only = "return-function"}, &report));
        assert_int_equal(report.items[0].verdict, JTS_CHECK_FAILED);
        assert_contains(report.items[0].detail, messages[kind]);
        jts_check_report_free(&report);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_incomplete_port_is_refused),
        cmocka_unit_test(a_port_that_offers_nothing_has_not_passed),
        cmocka_unit_test(an_adapter_that_misbehaves_fails_each_check),
        cmocka_unit_test(a_failure_names_the_adapters_slip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
