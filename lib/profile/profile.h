/* Builds a profile, on one thread at a time. Calls that cannot report running out of memory leave
 * that to jts_profile_finish.
 *
 * From ticks:  create, jts_profile_add_tick for each, finish.
 * From calls:  create, jts_profile_symbol and jts_tree_child(&profile->tree, …) for each path, add
 *              to the node's weight.self and weight.calls, finish. */
#ifndef JTS_PROFILE_PROFILE_H
#define JTS_PROFILE_PROFILE_H

#include "profile/code_map.h"
#include "profile/tree.h"

#include <stdatomic.h>

#define JTS_NAME_PROGRAM "(program)"

/* Text that came with a log, which the page shows in place of the file of that name. */
typedef struct jts_source_text {
    char *file;
    char *text;
    size_t size;
} jts_source_text;

/* The part of a node's self weight that one thread spent on one line. Either may be 0, for unknown.
 */
typedef struct jts_share {
    uint32_t node;
    uint32_t line;
    uint32_t thread;
    uint64_t self;
} jts_share;

/* Later threads count as unknown, so that a thread for each request does not grow the shares. */
enum { JTS_PROFILE_MAX_THREADS = 4096 };

struct jts_profile {
    /* The feeder fills in data.summary, but for its title and unit. Finishing sets the rest. */
    jts_profile_data data;
    bool keep_samples; /* the feeder's choice; without it memory does not grow with ticks */
    jts_tree tree;
    JTS_ARRAY(jts_symbol) symbols;
    JTS_ARRAY(jts_share) shares; /* once finished, by node, then line, then thread */
    JTS_ARRAY(jts_profile_sample) samples;
    JTS_ARRAY(jts_source_text) sources;
    jts_map symbol_index;
    jts_map share_index;
    jts_map threads;
    jts_map orphans; /* the root's children that head a truncated stack */
    uint64_t serial; /* unique in the process */
    size_t depth;    /* of the deepest stack, once finished */
    bool bottom_up;
    bool restricted; /* to one origin, so it must show no source text */
    atomic_size_t references;
    /* NULL, or a count that the runtime and each reference given to a caller share. */
    atomic_size_t *holders;
};

/* With one reference, which jts_profile_release drops, finished or not. */
jts_status jts_profile_create(const char *title, jts_profile_unit unit, jts_profile **profile);

/* Finds or adds a copy. `file` may be NULL. Symbol 0 is the root's. */
uint32_t jts_profile_symbol(jts_profile *profile, const jts_symbol *symbol);

/* The child of `parent` with a name such as JTS_NAME_PROGRAM. */
uint32_t jts_profile_special(jts_profile *profile, uint32_t parent, const char *name);

/* The node's self weight is added apart. */
void jts_profile_add_share(jts_profile *profile, jts_share share);

void jts_profile_add_orphan(jts_profile *profile, uint32_t node);

void jts_profile_add_sample(jts_profile *profile, jts_profile_sample sample);

/* Copies both. Of two with one name, the later wins. */
void jts_profile_add_source(jts_profile *profile, const char *file, const char *text, size_t size);

typedef struct jts_resolved_frame {
    jts_code_entry *code; /* NULL if unknown */
    jts_addr address;     /* for a caller, inside its call instruction */
} jts_resolved_frame;

typedef struct jts_resolved_tick {
    uint64_t time_ns;
    uint32_t thread;
    /* A tick in GC, the compiler, idle or other goes to that state's node, whatever its frames. */
    jts_vm_state state;
    bool truncated;
    jts_code_entry *callback;         /* or NULL; it stands for the native frames at the top */
    const jts_resolved_frame *frames; /* innermost first */
    size_t depth;
} jts_resolved_tick;

/* Adds inlined frames and the line. An unknown caller is left out. */
void jts_profile_add_tick(jts_profile *profile, const jts_resolved_tick *tick);

/* Fills in `data`. Nothing is added afterwards. */
jts_status jts_profile_finish(jts_profile *profile);

/* What a view keeps besides its tree. */
enum {
    JTS_KEEP_SHARES = 1, /* and so lines */
    JTS_KEEP_SAMPLES = 2,
    JTS_KEEP_SOURCES = 4,
    JTS_KEEP_DEPTH = 8 /* without it, stacks are cut to JTS_PROFILE_MAX_DEPTH */
};

/* jts_profile_view, but not counted among the references that the embedder holds. */
jts_status jts_profile_derive(const jts_profile *profile, const jts_profile_view_options *options,
                              unsigned keep, jts_profile **view);

/* The one symbol of `merged` that stands for all tiers of `symbol`. `functions` starts empty, and
 * is the caller's to free. */
uint32_t jts_profile_merged_symbol(jts_profile *merged, jts_map *functions, jts_symbol symbol);

/* Drops a reference that `holders` does not count. */
void jts_profile_drop(jts_profile *profile);

/* Drops one share of a `holders` count, and frees it with the last. */
void jts_profile_holders_drop(atomic_size_t *holders);

#endif
