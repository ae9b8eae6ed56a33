/* The conformance kit on the machine under test, and a hand-written port for it. */
#ifndef TEST_CHECK_KIT_H
#define TEST_CHECK_KIT_H

#include "support.h"

#include <jitscope/check.h>

/* Neither creates a simulator, which would make each fork slower. */
jts_isa kit_isa(void);
jts_check_options kit_options(void);

/* The report lives until the next call. `only` may be NULL. */
const jts_check_report *kit_run(const jts_port *port, const char *only);

/* NULL if the report has no such check. */
const jts_check_result *kit_result(const jts_check_report *report, const char *check);

/* Prints the table if any check failed. */
void kit_require_passed(const jts_check_report *report);

/* The stub in ports/, with one of the faults that ports/slots.s lists. */
jts_port kit_written_port(const char *fault);

#endif
