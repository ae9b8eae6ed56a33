/* What a stub reads to find the hooks. */
#ifndef JTS_HOOK_BINDING_H
#define JTS_HOOK_BINDING_H

#include <jitscope/hook.h>

/* A stub calls `function` with `user` as its third argument. */
typedef struct jts_target {
    jts_addr function;
    jts_addr user;
} jts_target;

typedef enum jts_target_index {
    /* These three take a function, which only the first is given, and a location. They keep the
     * side stack; with no exit hook, the first is the entry hook itself. */
    JTS_TARGET_ENTRY_SITE,
    JTS_TARGET_EXIT_SITE,
    JTS_TARGET_THUNK,
    /* For a stub that keeps the side stack itself. The second is zero with no exit hook. */
    JTS_TARGET_ENTRY_HOOK,
    JTS_TARGET_EXIT_HOOK,
    JTS_TARGET_COUNT
} jts_target_index;

enum { JTS_EMBEDDER, JTS_OBSERVER, JTS_SUBSCRIBERS };

typedef struct jts_hook_pair {
    jts_entry_hook entry;
    void *entry_user;
    jts_exit_hook exit;
    void *exit_user;
} jts_hook_pair;

/* One combination of hooks. It never changes and lives as long as its runtime, so one load gives a
 * stub each hook with its own `user`. */
typedef struct jts_binding {
    jts_target targets[JTS_TARGET_COUNT];
    jts_hook_pair subscribers[JTS_SUBSCRIBERS];
    struct jts_hooks *_Atomic hooks; /* written last */
    struct jts_binding *next;        /* with the same hash */
} jts_binding;

#endif
