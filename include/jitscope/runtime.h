/* A runtime holds all of one JIT's profiling state. Several can share a process. */
#ifndef JITSCOPE_RUNTIME_H
#define JITSCOPE_RUNTIME_H

#include <jitscope/base.h>

typedef struct jts_runtime_options {
    /* Where the code runs; NULL is this process. It must outlive the runtime. */
    jts_machine *machine;
    /* Features to turn on besides those in JITSCOPE, in the same words: "prof,perfmap". */
    const char *features;
    /* Where files go. Default: JITSCOPE_DIR, or else the working directory. */
    const char *directory;
    /* CPU time between samples. Default: JITSCOPE_INTERVAL_US, or else 1000. */
    unsigned interval_us;
    /* The sampler's signal. Default: SIGURG. The host's own handler for it keeps working. */
    int signal;
    /* Reads no JITSCOPE variable. A setuid or setgid process never does. */
    bool ignore_environment;
} jts_runtime_options;

/* Creates a runtime, attaches the calling thread and turns on the features asked for. With none it
 * starts no thread, timer or signal handler, and opens no file. */
JTS_API jts_status jts_runtime_create(const jts_runtime_options *options, jts_runtime **runtime);

/* Finishes the runtime's files and frees it; a normal exit finishes them too. No thread may use the
 * runtime, or run code that holds one of its sites, afterwards. Returns the first error that any of
 * its files met, such as a full disk. NULL is allowed. */
JTS_API jts_status jts_runtime_destroy(jts_runtime *runtime);

/* Turns on features by the words that JITSCOPE takes; one that is on already is left as it is. An
 * unknown word is an error that lists the known ones, and turns nothing on. */
JTS_API jts_status jts_runtime_enable(jts_runtime *runtime, const char *features);

/* Both are signal-safe. The directory is an absolute path. */
JTS_API jts_machine *jts_runtime_machine(const jts_runtime *runtime);
JTS_API const char *jts_runtime_directory(const jts_runtime *runtime);

#endif
