/* The calls that await their exit hooks. */
#ifndef JTS_HOOK_CALLS_H
#define JTS_HOOK_CALLS_H

#include "machine/machine.h"

#include <jitscope/hook.h>

/* What stubs call, with in_hook set and a jts_binding as the last argument. The first two only call
 * the binding's hooks. The others serve an entry site, an exit site and a thunk. */
void jts_deliver_entry(uintptr_t function, uintptr_t location, void *binding);
void jts_deliver_exit(uintptr_t function, jts_exit_kind kind, void *binding);
void jts_call_enter(uintptr_t function, uintptr_t location, void *binding);
void jts_call_leave(uintptr_t unused, uintptr_t location, void *binding);
void jts_call_return(uintptr_t unused, uintptr_t location, void *binding);

/* Reports a call as over to the exit hooks that saw it begin and are still set. */
void jts_call_report(const jts_call *call, jts_exit_kind kind);

/* Reports every call of the native thread as unwound. */
void jts_calls_abandon_thread(void);

/* These two change the calls of every thread, and the suspended ones. The first gives those to one
 * function its new address; the second parts those whose bindings lie in a range from them. */
void jts_calls_rename(const jts_machine *machine, jts_addr from, jts_addr to);
void jts_calls_orphan(const jts_machine *machine, jts_addr bindings, size_t size);

void jts_calls_forked(void);

#endif
