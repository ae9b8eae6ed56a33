/* A listener that writes down what it hears, as text. */
#ifndef TEST_JOURNAL_H
#define TEST_JOURNAL_H

#include "support.h"

#include <inttypes.h>

/* "+name@address", "-name@address", "name:from>to" or "from=>to", then "," if more follows and ";"
 * if not. `user` points to the text so far. */
static inline void journal_hear(const jts_code_event *event, void *user)
{
    const char **text = user;
    const jts_code *code = event->code;
    const char *end = event->more ? "," : ";";
    if (event->type == JTS_EVENT_FUNCTION_MOVED)
        *text = test_format("%s%" PRIx64 "=>%" PRIx64 "%s", *text, event->from, event->to, end);
    else if (event->type == JTS_EVENT_MOVED)
        *text = test_format("%s%s:%" PRIx64 ">%" PRIx64 "%s", *text, code->name, event->from,
                            code->address, end);
    else
        *text =
            test_format("%s%c%s@%" PRIx64 "%s", *text, event->type == JTS_EVENT_ADDED ? '+' : '-',
                        code->name, code->address, end);
}

#endif
