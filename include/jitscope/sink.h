/* Listeners that pass code events on to other people's tools. docs/tools.md has a recipe for each.
 */
#ifndef JITSCOPE_SINK_H
#define JITSCOPE_SINK_H

#include <jitscope/base.h>

/* JITSCOPE turns each on by its name in lower case. */
typedef enum jts_sink {
    JTS_SINK_PERFMAP, /* /tmp/perf-PID.map */
    JTS_SINK_JITDUMP, /* jit-PID.dump, in the runtime's directory */
    JTS_SINK_GDB,
    JTS_SINK_VTUNE /* idle unless VTune started the process */
} jts_sink;

/* The tool first hears of the code that exists. A sink that is on already is left as it is. */
JTS_API jts_status jts_sink_start(jts_runtime *runtime, jts_sink sink);

/* Returns the first error that the sink met, such as a full disk, with the count of events lost.
 * jts_runtime_destroy does the same for the sinks still on. One that is off is left as it is. */
JTS_API jts_status jts_sink_stop(jts_runtime *runtime, jts_sink sink);

/* Call it before copying code that is to move, or the copy may hold a debugger's breakpoints. GDB
 * takes them out, and sets them again when jts_code_moved gives the code's address, new or not. */
JTS_API jts_status jts_code_will_move(jts_runtime *runtime, jts_addr address);

#endif
