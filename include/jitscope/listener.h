/* Code events, for tools and for the sinks. */
#ifndef JITSCOPE_LISTENER_H
#define JITSCOPE_LISTENER_H

#include <jitscope/code.h>

typedef enum jts_event_type {
    JTS_EVENT_ADDED,
    JTS_EVENT_MOVED,
    JTS_EVENT_REMOVED, /* an eviction too, told before the event that causes it */
    JTS_EVENT_FUNCTION_MOVED
} jts_event_type;

/* Valid during the call only. */
typedef struct jts_code_event {
    jts_event_type type;
    uint64_t id;          /* as in jts_code_info */
    const jts_code *code; /* at its newest address; NULL for JTS_EVENT_FUNCTION_MOVED */
    jts_addr from;        /* both kinds of move */
    jts_addr to;
    bool more; /* another event of the same call follows, so a sink may hold its write */
} jts_code_event;

/* Called on the thread that made the change, one event at a time, in one order for all listeners.
 * It may look code up and add or remove listeners, but not add, move or remove code. */
typedef void (*jts_listener)(const jts_code_event *event, void *user);

/* With `existing`, the listener first hears of the code that exists, and no event is missed or
 * repeated. A listener is known by its function and `user` together. */
JTS_API jts_status jts_listener_add(jts_runtime *runtime, jts_listener listener, void *user,
                                    bool existing);

/* Once this returns, the listener is not running on another thread and is not called again. */
JTS_API jts_status jts_listener_remove(jts_runtime *runtime, jts_listener listener, void *user);

#endif
