/* What the other modules need from the hooks. */
#ifndef JTS_HOOK_HOOKS_H
#define JTS_HOOK_HOOKS_H

#include "base/writer.h"

#include <jitscope/hook.h>

/* The exit hooks' own resolver, which a walk applies before the embedder's. A thunk's description
 * gives an odd location, which this turns into the word that holds the true return address. Any
 * other location comes back as it is. Signal-safe. */
uintptr_t jts_hooks_resolve(const jts_runtime *runtime, uintptr_t location);

/* The same for an odd location of this process, as DWARF operations on the top of their stack. */
void jts_hooks_put_resolve_expression(const jts_runtime *runtime, jts_writer *out);

/* Counts and traces watch calls through this second pair of hooks, so that turning them on leaves
 * the embedder's free. It replaces the pair, and either may be NULL. Sites are emitted as for the
 * embedder's hooks, and patchable ones start switched on. */
jts_status jts_hooks_observe(jts_runtime *runtime, jts_entry_hook entry, jts_exit_hook exit,
                             void *user);

#endif
