#include "kit.h"

#include <stdlib.h>
#include <string.h>

jts_isa kit_isa(void)
{
    jts_isa isa = jts_machine_isa(jts_machine_native());
    if (test_is_simulated())
        assert_ok(jts_isa_parse(getenv("TEST_GUEST"), &isa));
    return isa;
}

jts_check_options kit_options(void)
{
    jts_check_options options = {0};
#ifdef JTS_CHECK_SIM
    if (test_is_simulated())
        options.simulator = jts_check_unicorn();
#endif
    return options;
}

const jts_check_report *kit_run(const jts_port *port, const char *only)
{
    static jts_check_report report;
    jts_check_report_free(&report);
    jts_check_options options = kit_options();
    options.only = only;
    assert_ok(jts_check_run(port, &options, &report));
    return &report;
}

const jts_check_result *kit_result(const jts_check_report *report, const char *check)
{
    for (size_t i = 0; i < report->count; i++)
        if (!strcmp(report->items[i].check, check))
            return &report->items[i];
    return NULL;
}

void kit_require_passed(const jts_check_report *report)
{
    if (jts_check_passed(report))
        return;
    assert_ok(jts_check_write(report, JTS_CHECK_TABLE, stderr));
    fail_with("the port did not pass");
}
