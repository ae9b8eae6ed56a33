/* The walker's part of a runtime. */
#ifndef JTS_STACK_STATE_H
#define JTS_STACK_STATE_H

#include "base/map.h"
#include "base/util.h"
#include "runtime/runtime.h"
#include "stack/describe.h"
#include "stack/native.h"

#include <jitscope/stack.h>

#include <pthread.h>
#include <stdatomic.h>

/* Never changed or freed while the runtime lives, since a walk may hold it. */
typedef struct jts_resolver_entry {
    jts_resolver resolve;
    void *user;
    struct jts_resolver_entry *next;
} jts_resolver_entry;

typedef struct jts_stacks {
    struct jts_cache_slot *cache;
    _Atomic(const jts_resolver_entry *) resolver;
    atomic_bool has_exit_frames;

    pthread_mutex_t lock; /* for changes to these two */
    jts_native native;
    jts_resolver_entry *resolvers;

    /* Under the registry's lock. */
    jts_map tables; /* by hash */
    jts_steps scratch;
} jts_stacks;

#endif
