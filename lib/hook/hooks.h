/* What the other modules need from the hooks. */
#ifndef JTS_HOOK_HOOKS_H
#define JTS_HOOK_HOOKS_H

#include <jitscope/frame.h>
#include <jitscope/hook.h>

/* The frame steps inside an entry site, from the function's first byte; by the site's end they
 * are all undone. NULL if it has none. Takes no lock, since the registry's is held. */
const jts_frame *jts_hooks_site_frame(const jts_runtime *runtime, jts_site site);

/* The exit hooks' own resolver, which a walk applies before the embedder's: where the return
 * address that belongs at `location` is kept. Signal-safe. */
uintptr_t jts_hooks_resolve(const jts_runtime *runtime, uintptr_t location);

/* Counts and traces watch calls through this second pair of hooks, so that turning them on leaves
 * the embedder's free. Either may be NULL. Sites are emitted as for the embedder's hooks. */
jts_status jts_hooks_observe(jts_runtime *runtime, jts_entry_hook entry, jts_exit_hook exit,
                             void *user);

#endif
