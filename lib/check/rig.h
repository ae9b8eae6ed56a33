/* A rig is one port on one machine, with the kit's guest code around its probes. It lives in a
 * child process, which a failure ends; so nothing here returns an error or frees anything. */
#ifndef JTS_CHECK_RIG_H
#define JTS_CHECK_RIG_H

#include "check/harness.h"
#include "machine/machine.h"

#include <jitscope/check.h>

/* For printing addresses and register values. */
#define JTS_HEX(value) ((unsigned long long)(value))

enum {
    JTS_MAX_CONVENTIONS = 2,
    JTS_MAX_HOST_CALLS = 16,
    JTS_TRACED_CONTROLS = 3,
    JTS_LOOP_INSTRUCTIONS = 100000, /* more than any stub runs */
    JTS_BOTH_HOOKS = JTS_OFFERS_ENTRY_HOOK | JTS_OFFERS_EXIT_HOOK,
    JTS_STOP_MARGIN = 8,     /* free bytes before each stop */
    JTS_STACK_PERIOD = 64,   /* the largest alignment that a stub may want */
    JTS_GUARDED_BYTES = 128, /* of the caller's frame */
    JTS_TRACE_STEPS = 1024,  /* the latest that are kept */
    JTS_MAX_NESTING = 8      /* of probes */
};

/* Where guest code can stop. */
typedef enum jts_stop {
    JTS_STOP_ENTRY_HOOK,
    JTS_STOP_EXIT_HOOK,
    JTS_STOP_CALLER,
    JTS_STOP_DIVERTED,
    JTS_STOP_OUTERMOST, /* the caller's caller, which only a walk reaches */
    JTS_STOP_HELPER,    /* where C functions and the signing instruction come back */
    JTS_STOP_BODY,
    JTS_STOP_HOST_CALL, /* a simulated stub is calling a host function */
    JTS_STOP_COUNT
} jts_stop;

typedef struct jts_stop_code {
    jts_addr address; /* both with their mode bits */
    jts_addr tail;
} jts_stop_code;

/* Two leaves, so that hooks can confuse them. */
typedef enum jts_probe_id {
    JTS_PROBE_LEAF,
    JTS_PROBE_OTHER,
    JTS_PROBE_FRAMED,
    JTS_PROBE_COUNT
} jts_probe_id;

typedef struct jts_probe_code {
    jts_addr address;
    jts_addr jump;      /* resuming here enters the probe */
    jts_stop_code body; /* zero until it is compiled */
    bool registered;
    jts_site site; /* as registered */
} jts_probe_code;

/* A host function that a simulated stub calls. A stop comes before its trampoline, so that the kit
 * can overwrite the same registers after it as after a hook. */
typedef struct jts_host_call {
    jts_stop_code stop;
    jts_addr trampoline;
} jts_host_call;

/* The machine as it was on reaching a stop. */
typedef struct jts_state {
    jts_cpu_state cpu;
    int error_number;
} jts_state;

/* Parts of the state that something must leave alone. */
typedef struct jts_kept {
    uint32_t general;
    unsigned vector_bytes[JTS_VECTOR_COUNT];
    bool flags;
    bool everything; /* masks, floating-point control and errno too */
    unsigned floats; /* the most values on the register stack */
} jts_kept;

/* What a check looks at. Every check fails on a crash, or if control goes astray. */
enum {
    JTS_WATCH_ALIGNMENT = 1 << 0,
    JTS_WATCH_SP = 1 << 1,
    JTS_WATCH_CALLER_FRAME = 1 << 2,
    JTS_WATCH_GENERAL = 1 << 3,
    JTS_WATCH_VECTORS = 1 << 4,
    JTS_WATCH_FULL_WIDTH = 1 << 5,
    JTS_WATCH_FLAGS = 1 << 6,
    JTS_WATCH_FLOAT_CONTROL = 1 << 7,
    JTS_WATCH_FLOAT_STACK = 1 << 8,
    JTS_WATCH_ERRNO = 1 << 9,
    JTS_WATCH_ARGUMENTS = 1 << 10,
    JTS_WATCH_LOCATION = 1 << 11,
    JTS_WATCH_ALL = (1 << 12) - 1
};

typedef struct jts_rig jts_rig;
typedef void (*jts_rig_step)(jts_rig *rig, const jts_regs *regs);

typedef struct jts_trace {
    jts_regs steps[JTS_TRACE_STEPS]; /* a visit to the kit's own code is one step */
    size_t count;
    jts_addr guarded;
    uint8_t guarded_bytes[JTS_GUARDED_BYTES];
    size_t guard_writer; /* 1 + the step that first changed them, or 0 */
    /* The vectors and then the controls, and 1 + the step that last changed each. */
    uint64_t fingerprints[JTS_VECTOR_COUNT + JTS_TRACED_CONTROLS];
    size_t writers[JTS_VECTOR_COUNT + JTS_TRACED_CONTROLS];
} jts_trace;

/* What guest code reads and writes. */
typedef struct jts_rig_data {
    jts_cpu_state host, guest;
    uint64_t kept_return_address;
} jts_rig_data;

struct jts_rig {
    const jts_port *port;
    const jts_check_simulator *simulator; /* NULL natively */
    jts_machine *machine;
    jts_runtime *runtime;
    const jts_arch *arch;
    const jts_harness *harness;
    const jts_harness_convention *convention, *hook_convention;
    unsigned word;
    unsigned sp_step; /* between the offsets of sp at which probes are called */
    jts_kept kept_at_entry, kept_at_exit, kept_by_callee, kept_by_hook;

    jts_rig_data *data;
    jts_addr code, code_end; /* the kit's own */
    jts_addr leave;          /* the swap routine that stops call */
    jts_stop_code host;      /* the function that the host calls */
    jts_stop_code stops[JTS_MAX_CONVENTIONS][JTS_STOP_BODY];
    jts_addr jump_to_scratch, sign, rest_query;
    jts_host_call host_calls[JTS_MAX_HOST_CALLS];
    jts_probe_code probes[JTS_PROBE_COUNT];
    jts_addr stack_top; /* on the machine's stack, far below the frames of the kit's C */

    jts_state state;
    jts_addr tail;      /* of the stop reached */
    jts_state clobbers; /* what the latest hook left */

    struct jts_trial *call; /* the one that is running */
    jts_check_result *result;
    unsigned short random[3];
    unsigned float_fills;
    unsigned watch;
    bool uses_shadow_space;
    bool fills_zeros; /* into the general registers and the free stack */
    bool at_rest;     /* callers leave every unit unused, and hooks the floating-point control */
    unsigned hooks;   /* the JTS_OFFERS_ bits of those that are set */
    char situation[256];
    const char *advice; /* or NULL */
    /* The functions whose exits are due, innermost last, and what the hooks have reported. */
    jts_addr pending[JTS_MAX_NESTING];
    size_t pending_count;
    unsigned entries, returns, unwinds, host_call_count;

    bool can_step, tracing, stepping;
    jts_rig_step on_step;
    jts_trace trace;
};

/* The child's rig, for signal handlers and functions that guest code calls. */
extern jts_rig *jts_current_rig;

/* rig.c */

/* Builds the machine, the runtime and the guest code, once port, simulator and result are set. */
void jts_rig_open(jts_rig *rig);
const jts_probe_code *jts_rig_probe(jts_rig *rig, jts_probe_id id);
void jts_rig_set_hooks(jts_rig *rig, unsigned hooks);
const jts_stop_code *jts_rig_stop(const jts_rig *rig, const jts_harness_convention *convention,
                                  jts_stop stop);
bool jts_rig_is_own_code(const jts_rig *rig, jts_addr pc);

/* Runs from `tail` with rig->state, up to the next stop. */
jts_stop jts_rig_resume(jts_rig *rig, jts_addr tail);

/* Calls C with rig->state, which is at a function's first instruction, and comes back to that. */
void jts_rig_call_c(jts_rig *rig, jts_addr function);

/* As jts_machine_bind, with no stop before the trampoline. */
jts_addr jts_rig_bind(jts_rig *rig, jts_host_function function, const char *signature);

/* Between a state and the form in which a swap routine holds it. */
void jts_rig_load(const jts_rig *rig, const jts_state *state, jts_addr tail, jts_cpu_state *raw);
jts_addr jts_rig_unload(const jts_rig *rig, const jts_cpu_state *raw, jts_state *state);

/* advice.c */

void jts_advice_start(jts_rig *rig);
/* What is amiss with a probe that has just been compiled, or NULL. */
const char *jts_advice_on(const jts_rig *rig, const jts_probe_code *probe);

/* state.c */

uint64_t jts_rig_random(jts_rig *rig);
jts_kept jts_kept_of(const jts_rig *rig, const jts_live_set *live,
                     const jts_harness_convention *convention);
void jts_kept_add(const jts_rig *rig, const jts_live_set *live, jts_kept *kept);

/* Gives each register a value of its own, with sp as given. */
void jts_state_fill(jts_rig *rig, const jts_kept *live, jts_addr sp);
/* Changes everything that is not kept, but for sp and the link register. */
void jts_state_clobber(jts_rig *rig, const jts_kept *kept);
/* Fails unless the watched parts of rig->state are as `expected`. */
void jts_state_compare(jts_rig *rig, const jts_state *expected, const jts_kept *kept,
                       const char *where);
/* Fails unless C code may run in rig->state. */
void jts_state_require_c(jts_rig *rig, const char *hook);

/* As a call instruction does, and as a return does. */
void jts_state_push_return(jts_rig *rig, jts_addr address);
jts_addr jts_state_pop_return(jts_rig *rig);
jts_regs jts_state_regs(const jts_rig *rig, jts_addr pc);

static inline jts_addr *jts_state_sp(jts_rig *rig)
{
    return &rig->state.cpu.general[rig->arch->sp];
}

/* The bytes that a call pushes. */
static inline unsigned jts_rig_pushed(const jts_rig *rig)
{
    return rig->arch->link == JTS_REG_NONE ? rig->word : 0;
}

/* step.c */

/* Finds out whether the machine can step. */
bool jts_rig_try_stepping(jts_rig *rig);
/* Has `on_step` called before each instruction that is not the kit's. NULL ends that. */
void jts_rig_step_with(jts_rig *rig, jts_rig_step on_step);
void jts_rig_take_step(const jts_regs *regs, void *user); /* `user` is the rig */
/* Whether the latest steps include a short instruction that ends at `address`. */
bool jts_rig_ran_just_before(const jts_rig *rig, jts_addr address);

/* Which instruction a failure is put down to. Values below these name a general register, and so
 * the last instruction to change it. */
enum {
    JTS_BLAME_VECTOR = JTS_REG_COUNT,                        /* plus its number */
    JTS_BLAME_CONTROL = JTS_BLAME_VECTOR + JTS_VECTOR_COUNT, /* plus its index in the state */
    JTS_BLAME_NONE = JTS_REG_NONE,
    JTS_BLAME_LATEST,
    JTS_BLAME_HOOK,
    JTS_BLAME_GUARD
};

/* "NAME+0x12: mov rax, rbx". The instruction must be readable. */
void jts_rig_describe(const jts_rig *rig, jts_addr pc, jts_writer *out);
void jts_rig_blame(const jts_rig *rig, unsigned suspect, jts_writer *out);

/* child.c */

__attribute__((noreturn, format(printf, 3, 4))) void jts_rig_fail(jts_rig *rig, unsigned suspect,
                                                                  const char *format, ...);
/* Fails with jts_error_message unless `status` is JTS_OK. */
void jts_rig_require(jts_rig *rig, jts_status status, const char *doing);
/* Whether `attempt` returns, in a process of its own. */
bool jts_rig_survives(jts_rig *rig, void (*attempt)(jts_rig *rig));
/* Fails as the simulator's latest fault says. */
__attribute__((noreturn)) void jts_rig_fail_guest(jts_rig *rig);
/* Tells the watchdog that guest code has been entered, or left. */
void jts_rig_watch_guest(const jts_rig *rig, bool running);

#endif
