/* Named CPU profiles of the running process, and what a profile holds.
 *
 * A listener must not make the jts_profiler_ calls, but for jts_profiler_is_running. */
#ifndef JITSCOPE_PROFILE_H
#define JITSCOPE_PROFILE_H

#include <jitscope/sampler.h>

/* Finished and unchanging, so any number of threads may read one. Each call that gives a profile
 * gives a reference, which stays valid until jts_profile_release, even after the profile is deleted
 * or its runtime destroyed. */
typedef struct jts_profile jts_profile;

typedef struct jts_profile_options {
    /* Keeps no list of samples, which costs 16 bytes a tick. The trees are whole without it. */
    bool without_samples;
} jts_profile_options;

/* Sampling starts with the first profile. A title that is running already is JTS_ERR_BUSY. */
JTS_API jts_status jts_profiler_start(jts_runtime *runtime, const char *title,
                                      const jts_profile_options *options);

/* Finishes the profile with every tick taken so far, and lists it until it is deleted. A title that
 * is not running is JTS_ERR_NOT_FOUND. `token` is as in jts_profile_view_options. `profile` may be
 * NULL. */
JTS_API jts_status jts_profiler_stop(jts_runtime *runtime, const char *title, jts_token token,
                                     jts_profile **profile);

/* Whether any named profile is running. One atomic load. Signal-safe. */
JTS_API bool jts_profiler_is_running(const jts_runtime *runtime);

/* The finished profiles, in the order that they stopped. */
JTS_API size_t jts_profiler_count(jts_runtime *runtime);
JTS_API jts_status jts_profiler_get(jts_runtime *runtime, size_t index, jts_token token,
                                    jts_profile **profile);
JTS_API jts_status jts_profiler_find(jts_runtime *runtime, uint64_t id, jts_token token,
                                     jts_profile **profile);
JTS_API jts_status jts_profiler_delete(jts_runtime *runtime, uint64_t id);
JTS_API void jts_profiler_delete_all(jts_runtime *runtime);

/* How many references to the runtime's profiles and their views have yet to be released. */
JTS_API size_t jts_profiler_held(jts_runtime *runtime);

/* NULL is allowed. */
JTS_API void jts_profile_release(jts_profile *profile);

/* Bottom-up views and exports keep at most this many frames of a stack. A deeper one keeps its
 * outermost frames and its innermost, with "(deeper frames)" between them. */
#define JTS_PROFILE_MAX_DEPTH 1024

typedef struct jts_profile_view_options {
    /* Leaves out all of other origins, and gives their ticks to the nearest visible caller.
     * JTS_TOKEN_NONE leaves out nothing. */
    jts_token token;
    /* Makes one symbol of all tiers and inlined copies of a function. */
    bool merge_tiers;
    /* The root's children are the functions that ran, and a node's children its callers. `total`
     * counts the stacks that end in that chain, and `self` those that are no longer than it. Such a
     * view has no samples or lines, and cannot be exported or viewed again. */
    bool bottom_up;
} jts_profile_view_options;

/* Another profile with the same title, id and total. */
JTS_API jts_status jts_profile_view(const jts_profile *profile,
                                    const jts_profile_view_options *options, jts_profile **view);

typedef enum jts_symbol_kind {
    JTS_SYMBOL_FUNCTION,
    JTS_SYMBOL_STUB, /* builtins and regular expressions too */
    JTS_SYMBOL_CALLBACK,
    JTS_SYMBOL_NATIVE, /* `file` is its module */
    JTS_SYMBOL_SPECIAL /* "(root)", "(garbage collector)", "(program)", "(idle)" and the like */
} jts_symbol_kind;

typedef struct jts_symbol {
    const char *name;
    const char *file; /* empty if unknown */
    uint32_t line;    /* of the definition; both count from 1, and are 0 if unknown */
    uint32_t column;
    jts_symbol_kind kind;
    jts_tier tier;
    bool inlined;
    jts_token token;
    uint64_t function; /* if nonzero, the same for all tiers of one function */
} jts_symbol;

/* In the profile's unit. Only a trace counts calls. */
typedef struct jts_weight {
    uint64_t self;
    uint64_t total;
    uint64_t calls;
} jts_weight;

/* One call path. Links are indexes of nodes; 0 is the root, and so also means "none". A node comes
 * after its parent, and children are linked heaviest first. */
typedef struct jts_profile_node {
    uint32_t symbol;
    uint32_t parent;
    uint32_t first_child;
    uint32_t next_sibling;
    jts_weight weight;
} jts_profile_node;

/* The part of a node's self weight that fell on one line of its symbol's file. */
typedef struct jts_profile_line {
    uint32_t node;
    uint32_t line;
    uint64_t self;
} jts_profile_line;

typedef struct jts_profile_sample {
    uint64_t time_ns;
    uint32_t thread;
    uint32_t node; /* the innermost frame */
} jts_profile_sample;

typedef enum jts_profile_unit { JTS_UNIT_TICKS, JTS_UNIT_NANOSECONDS } jts_profile_unit;

typedef struct jts_profile_summary {
    const char *title;
    uint64_t id; /* counts from 1, and is never reused in a runtime */
    jts_profile_unit unit;
    jts_clock clock;
    uint64_t interval_ns; /* that a tick stands for; 0 if the clock does not count time */
    uint64_t start_ns;    /* on the samples' clock, which is monotonic */
    uint64_t end_ns;
    uint64_t epoch_ns;  /* the start, since 1970; 0 if unknown */
    uint64_t lost;      /* samples that were dropped, and are in no node */
    uint64_t truncated; /* samples whose outer frames are missing */
} jts_profile_summary;

typedef struct jts_profile_data {
    jts_profile_summary summary;
    const jts_profile_node *nodes; /* nodes[0].weight.total is the profile's total */
    size_t node_count;
    const jts_symbol *symbols;
    const jts_weight *symbol_weights; /* over all of a symbol's nodes, recursion counted once */
    size_t symbol_count;
    const jts_profile_line *lines; /* by node, then by line */
    size_t line_count;
    const jts_profile_sample *samples; /* by time */
    size_t sample_count;
} jts_profile_data;

/* Valid as long as the reference is. Signal-safe. */
JTS_API const jts_profile_data *jts_profile_get_data(const jts_profile *profile);

#endif
