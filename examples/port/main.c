/* Runs the kit on the adapter in this process, as a test suite on ARM or under qemu would. */
#include <jitscope/check.h>

int main(void)
{
    jts_check_report report = {0};
    if (jts_check_run(&jts_check_port, NULL, &report) != JTS_OK ||
        jts_check_write(&report, JTS_CHECK_TABLE, stdout) != JTS_OK)
        fprintf(stderr, "%s\n", jts_error_message());
    const bool passed = jts_check_passed(&report);
    jts_check_report_free(&report);
    return passed ? 0 : 1;
}
