/* What the registry's own files share. */
#ifndef JTS_CODE_STATE_H
#define JTS_CODE_STATE_H

#include "base/array.h"
#include "base/map.h"
#include "code/record.h"
#include "code/registry.h"
#include "runtime/runtime.h"

#include <jitscope/listener.h>

#include <pthread.h>
#include <sys/queue.h>

typedef struct jts_listening {
    jts_listener listener; /* NULL in a free slot */
    void *user;
    uint64_t since; /* the clock when it came */
} jts_listening;

struct jts_registry {
    jts_epoch epoch;
    jts_ranges ranges;
    _Atomic uint64_t version;

    pthread_mutex_t lock;
    const void *_Atomic holder; /* names the thread that has the lock */
    unsigned depth;             /* above 1 in a call that a listener makes */
    uint64_t last_id;
    jts_pool pool; /* of records */
    jts_map file_names;
    jts_limbo records;

    /* From a function identity to a list of its records. The first jts_function_moved builds it,
     * so a JIT whose functions never move pays nothing. */
    jts_map functions;
    bool functions_indexed;

    JTS_ARRAY(jts_listening) listeners;
    uint64_t clock; /* ticks for each event and each new listener */

    LIST_HEAD(, jts_source) sources;
    LIST_HEAD(, jts_recording) recordings;
};

static inline void jts_listening_tell(jts_listening listening, const jts_code_event *event)
{
    if (listening.listener)
        listening.listener(event, listening.user);
}

static inline void jts_event_describe(jts_code_event *event, const jts_range *range, jts_code *code)
{
    jts_record_describe(range, code);
    event->code = code;
    event->id = range->record->id;
}

/* These need the lock. False if memory is out. */
bool jts_functions_link(jts_registry *registry, jts_record *record);
void jts_functions_unlink(jts_registry *registry, jts_record *record);
bool jts_functions_move(jts_registry *registry, jts_addr from, jts_addr to);

#endif
