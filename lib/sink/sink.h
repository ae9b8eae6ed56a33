/* What the sinks share. Each is a listener that learns of code through the public API alone. */
#ifndef JTS_SINK_SINK_H
#define JTS_SINK_SINK_H

#include <jitscope/jitscope.h>

/* The first member of each sink's own state, which starts zeroed. */
typedef struct jts_sink_state {
    jts_runtime *runtime;
    const jts_isa_info *isa;
    bool idle; /* its tool is absent, so it need not listen */
    uint64_t lost_events;
    int first_errno;
} jts_sink_state;

typedef struct jts_sink_type {
    const char *word;
    size_t size;
    jts_status (*open)(void *sink); /* cleans up after itself if it fails */
    jts_listener hear;
    void (*close)(void *sink);
    bool has_file;              /* so a forked child starts it afresh */
    void (*forked)(void *sink); /* or NULL */
} jts_sink_type;

extern const jts_sink_type jts_perfmap_sink, jts_jitdump_sink, jts_gdb_sink, jts_vtune_sink;

/* Takes the code out of GDB's sight until it has moved. */
void jts_gdb_sink_hide(void *sink, uint64_t id);
void jts_gdb_sink_reveal(void *sink, uint64_t id, const jts_code *code);

/* A move to the same address is no event, but it ends what jts_code_will_move began. It needs the
 * registry's lock. */
void jts_sinks_code_stayed(jts_runtime *runtime, uint64_t id, const jts_code *code);

/* Of the runtimes that exist, how many have ever had the sink on. */
unsigned jts_sinks_count_runtimes(jts_sink sink);

/* Guards what all runtimes share: the perf files, GDB's list and VTune's collector. No other lock
 * is taken under it. */
void jts_sinks_lock_process(void);
void jts_sinks_unlock_process(void);

static inline void jts_sink_lose(jts_sink_state *sink, size_t events, int cause)
{
    if (!sink->lost_events)
        sink->first_errno = cause;
    sink->lost_events += events;
}

/* The tools pass over code that has no name, and lines that have no file. */
static inline const char *jts_sink_name(const char *name)
{
    return *name ? name : "<anonymous>";
}

static inline const char *jts_sink_file(const jts_code *code, const jts_inlined *inlined)
{
    const char *file = inlined && inlined->file && *inlined->file ? inlined->file : code->file;
    return file && *file ? file : "<unknown>";
}

#endif
