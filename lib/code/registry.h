/* The registry as the walker and the sampler read it. All but its lock is signal-safe. */
#ifndef JTS_CODE_REGISTRY_H
#define JTS_CODE_REGISTRY_H

#include "stack/table.h"

typedef struct jts_registry jts_registry;

/* What is found between these two stays valid until the second. They nest, and never wait. */
unsigned jts_registry_enter(jts_registry *registry);
void jts_registry_leave(jts_registry *registry, unsigned ticket);

typedef struct jts_code_view {
    jts_code_info info; /* without the line */
    const jts_frame_table *frame;
    bool thumb;
    const struct jts_record *record;
} jts_code_view;

bool jts_registry_find(const jts_registry *registry, jts_addr address, jts_code_view *view);

/* All that is known of the code found: its name, file, token, lines and inlined ranges. */
void jts_registry_describe(const jts_code_view *view, jts_code *code);

/* Changes whenever code is added, moved or removed, so that readers can cache what they find. */
uint64_t jts_registry_version(const jts_registry *registry);

/* The lock that listeners run under. It is recursive. */
void jts_registry_lock(jts_registry *registry);
void jts_registry_unlock(jts_registry *registry);

#endif
