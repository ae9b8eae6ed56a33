/* A machine that runs any ISA's code on this host, through Unicorn. Link jitscope-sim, which brings
 * Unicorn's GPL-2.0 licence with it. One thread at a time may use a simulator. */
#ifndef JITSCOPE_SIM_H
#define JITSCOPE_SIM_H

#include <jitscope/machine.h>

typedef struct jts_sim_options {
    size_t stack_bytes; /* default: 16 MiB */
    /* A call from the host, with those nested in it, fails after this many instructions. 0 is no
     * limit. */
    uint64_t instruction_budget;
} jts_sim_options;

JTS_API jts_status jts_sim_create(jts_isa isa, const jts_sim_options *options, jts_machine **sim);
JTS_API void jts_sim_destroy(jts_machine *sim);

/* A scalar of a signature. Integers and pointers of any width are in `integer`. */
typedef union jts_value {
    int64_t integer;
    float f32;
    double f64;
} jts_value;

/* As jts_machine_call, with any signature that jts_machine_bind takes. A host function that the
 * guest called may call the guest again. A signature that starts with "W:" is in the Win64
 * convention, here and in jts_machine_bind. `result` may be NULL. */
JTS_API jts_status jts_sim_call(jts_machine *sim, jts_addr function, const char *signature,
                                const jts_value *args, jts_value *result);

typedef enum jts_fault_kind {
    JTS_FAULT_NONE,
    JTS_FAULT_MEMORY,
    JTS_FAULT_INSTRUCTION,
    JTS_FAULT_BUDGET,
    JTS_FAULT_MISALIGNED_STACK, /* at a call to the host */
    JTS_FAULT_ABORTED           /* by jts_sim_abort */
} jts_fault_kind;

typedef struct jts_fault {
    jts_fault_kind kind;
    jts_addr address; /* that a memory fault touched */
    jts_regs regs;
    char function[128]; /* at regs.pc, if a runtime on this machine knows it */
} jts_fault;

/* Why the latest call returned JTS_ERR_GUEST; jts_error_message says the same in words. */
JTS_API const jts_fault *jts_sim_fault(const jts_machine *sim);

/* From a host function or a step: fails every call in progress once control comes back. */
JTS_API void jts_sim_abort(jts_machine *sim);

/* Called before each guest instruction. A trampoline, with its return, counts as one. */
typedef void (*jts_sim_step)(const jts_regs *regs, void *user);

/* NULL turns stepping off. */
JTS_API jts_status jts_sim_set_step(jts_machine *sim, jts_sim_step step, void *user);

/* The guest's registers during a host call or a step. False if the guest is not running. */
JTS_API bool jts_sim_regs(jts_machine *sim, jts_regs *regs);

#endif
