#ifndef TCC_RUN_PROCESS_H
#define TCC_RUN_PROCESS_H

#include <jitscope/jitscope.h>

/* Has the program's threads sampled, and its log kept however it ends. `bind` makes a name in the
 * program stand for an address. */
void process_watch(jts_runtime *watched,
                   void (*bind)(void *linker, const char *name, const void *address), void *linker);

#endif
