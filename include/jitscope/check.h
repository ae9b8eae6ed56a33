/* The conformance kit: proves that a back end's entry sites, stubs and frame descriptions keep the
 * stack, the registers and the return addresses. Link jitscope-check.
 *
 * The checks run in forked children, so a port's callbacks start from the state that the process
 * had at jts_check_run, and need not clean up. The calling thread needs 1 MiB of free stack.
 */
#ifndef JITSCOPE_CHECK_H
#define JITSCOPE_CHECK_H

#include <jitscope/jitscope.h>
#include <jitscope/sim.h>

#include <stdio.h>

enum { JTS_PORT_VERSION = 1, JTS_PROBE_MAX_BYTES = 2048 };

/* A function for the back end to compile:
 *
 *     entry site;  [prologue];  body;  [epilogue];  [explicit exit site];  return
 *
 * The body is the kit's own code. It runs at any address, and falls through at its end. */
typedef struct jts_probe {
    jts_runtime *runtime;
    const char *name;
    jts_addr address; /* of JTS_PROBE_MAX_BYTES, which jts_machine_write_code can write */
    const void *body;
    size_t body_size;
    /* With the back end's prologue and epilogue. The body then acts as a call: it overwrites the
     * link register and the other volatile ones. Otherwise the function is a bare leaf. */
    bool framed;
} jts_probe;

/* The addresses that a stub calls, or 0 for a hook that is cleared. */
typedef struct jts_port_hooks {
    jts_addr entry; /* a jts_entry_hook */
    jts_addr exit;  /* a jts_exit_hook */
    jts_addr user;  /* the last argument of both */
} jts_port_hooks;

/* What a port can do. A check that needs anything else is reported as not checked. */
enum {
    JTS_OFFERS_ENTRY_HOOK = 1 << 0,
    JTS_OFFERS_EXIT_HOOK = 1 << 1,
    JTS_OFFERS_FRAMES = 1 << 2,       /* framed probes, and a description of all code and stubs */
    JTS_OFFERS_NO_RECURSION = 1 << 3, /* hooked code that a hook runs calls no hook */
    JTS_OFFERS_UNWINDING = 1 << 4,    /* frames that longjmp skips get their exits */
    JTS_OFFERS_ALL = (1 << 5) - 1
};

/* The adapter. For `jitscope check --port`, a shared object exports one as jts_check_port. */
typedef struct jts_port {
    unsigned version; /* JTS_PORT_VERSION */
    const char *name;
    jts_isa isa;
    unsigned offers;
    /* The functions' convention and what their stubs keep. JTS_SAVE_DECLARED and its live sets
     * declare a private convention. */
    jts_site_options site;
    /* Writes the probe at its address, and registers it with jts_code_added. */
    jts_status (*compile)(const struct jts_port *port, const jts_probe *probe);
    void *user;

    /* The rest is for a port that brings its own stubs. */

    /* Called before the first probe is compiled, and for each change. NULL: the kit calls
     * jts_set_entry_hook and jts_set_exit_hook. */
    jts_status (*set_hooks)(const struct jts_port *port, jts_runtime *runtime,
                            const jts_port_hooks *hooks);
    jts_convention hook_convention; /* in which the stubs call the hooks */
    uint32_t scratch;               /* a bit per general register that they may destroy */
} jts_port;

/* Declared so that an adapter's definition is exported, from C++ too. */
#ifndef __cplusplus
extern
#endif
    JTS_API const jts_port jts_check_port;

/* What the kit needs of a simulator, kept apart so that jitscope-check does not link one. */
typedef struct jts_check_simulator {
    jts_status (*create)(jts_isa isa, const jts_sim_options *options, jts_machine **sim);
    jts_status (*set_step)(jts_machine *sim, jts_sim_step step, void *user);
    jts_status (*call)(jts_machine *sim, jts_addr function, const char *signature,
                       const jts_value *args, jts_value *result);
    const jts_fault *(*fault)(const jts_machine *sim);
    /* During a step: a number that changes with a vector register, or with the flags (`index` 0)
     * or a floating-point control register (1 and 2). */
    uint64_t (*fingerprint)(jts_machine *sim, bool vector, unsigned index);
    /* The instruction at `address`, as text. False if it is none. */
    bool (*disassemble)(jts_isa isa, bool thumb, jts_addr address, char *text, size_t capacity);
} jts_check_simulator;

/* Unicorn and Capstone. Link jitscope-check-sim, which brings Unicorn's GPL-2.0 licence. */
JTS_API const jts_check_simulator *jts_check_unicorn(void);

typedef struct jts_check_options {
    const jts_check_simulator *simulator; /* NULL: the port runs in this process's ISA */
    uint64_t seed;                        /* default: 1 */
    const char *only;                     /* one check, or a group such as "stack" */
    bool stop_at_failure;                 /* and spend no time on finding its instruction */
} jts_check_options;

typedef enum jts_verdict { JTS_CHECK_PASSED, JTS_CHECK_FAILED, JTS_CHECK_NOT_CHECKED } jts_verdict;

typedef struct jts_check_result {
    jts_isa isa;
    bool simulated;
    char port[64];
    const char *check;
    jts_verdict verdict;
    uint64_t seed;
    char detail[640]; /* what to fix, or why it was not checked; may have several lines */
} jts_check_result;

/* Start it zeroed. Each run adds to it. */
typedef struct jts_check_report {
    jts_check_result *items;
    size_t count;
    size_t capacity;
} jts_check_report;

/* Runs every check that applies to the port's ISA and convention. A check that fails is a result;
 * an error means that none could run. */
JTS_API jts_status jts_check_run(const jts_port *port, const jts_check_options *options,
                                 jts_check_report *report);

/* Fills in the `index`th of the ports that cover every form of jitscope's own stubs on an ISA.
 * False past the last. The port's name is valid until this thread's next call. */
JTS_API bool jts_check_own_port(jts_isa isa, size_t index, jts_port *port);

/* True if no check failed and at least one passed. */
JTS_API bool jts_check_passed(const jts_check_report *report);

typedef enum jts_check_format { JTS_CHECK_TABLE, JTS_CHECK_TAP, JTS_CHECK_JUNIT } jts_check_format;

JTS_API jts_status jts_check_write(const jts_check_report *report, jts_check_format format,
                                   FILE *file);

JTS_API void jts_check_report_free(jts_check_report *report);

#endif
