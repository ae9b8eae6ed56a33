/* The process in which checks run, and what it shares with the one that watches it. */
#ifndef JTS_CHECK_CHILD_H
#define JTS_CHECK_CHILD_H

#include "check/checks.h"

#include <signal.h>
#include <stdatomic.h>

/* Asks a child where it is looping. ThreadSanitizer delivers this one at once, even in code that it
 * has not instrumented. */
enum { JTS_CHILD_LOOP_SIGNAL = SIGSYS };

typedef struct jts_board {
    atomic_uint progress; /* changes whenever guest code is entered or left */
    atomic_bool in_port;  /* the port's code is running, natively and at full speed */
    size_t current;
    bool reported; /* the current check's failure is written */
    bool located;  /* and repeating it would tell no more */
    jts_check_result results[];
} jts_board;

typedef struct jts_job {
    const jts_port *port;
    const jts_check_options *options;
    const jts_check *const *checks;
    jts_board *board;
} jts_job;

/* Runs checks from board->current up to `end`, or to the first that fails. */
__attribute__((noreturn)) void jts_child_run(const jts_job *job, size_t end, bool tracing);

/* Returns the status of waitpid. */
int jts_child_wait(pid_t child);

#endif
