/* The simulator's state, and how its parts call each other. */
#ifndef JTS_SIM_SIM_H
#define JTS_SIM_SIM_H

#include "machine/machine.h"
#include "sim/guest.h"

#include <jitscope/sim.h>

#include <stdatomic.h>

/* Unicorn itself stops at 64. */
enum { JTS_SIM_MAX_DEPTH = 60 };

enum { JTS_SIM_TRAMPOLINES = JTS_HEAP_REGION_BYTES / JTS_TRAMPOLINE_BYTES };

/* What the guest's thread pointer points at. */
typedef struct jts_sim_thread {
    uint64_t self; /* x86 code learns the thread pointer by reading this */
    uint64_t result;
    int32_t guest_errno;
    jts_thread_block block;
} jts_sim_thread;

/* One call from the host that is in progress. */
typedef struct jts_sim_level {
    uc_context *before; /* put back if it faults */
    jts_regs outer;     /* at the trampoline that led to it */
    jts_addr sp;        /* that it returns with */
} jts_sim_level;

typedef struct jts_sim_range {
    jts_addr start;
    size_t size;
} jts_sim_range;

typedef struct jts_sim {
    jts_machine machine;
    const jts_guest *guest;
    uc_engine *engine;

    JTS_ARRAY(jts_sim_range) data;
    jts_addr data_end; /* of the latest piece, or 0 */
    jts_sim_range stack;
    jts_sim_thread *thread;
    jts_addr trampolines; /* the first is machine.host_return */
    JTS_ARRAY(struct jts_binding *) bindings;

    jts_sim_level levels[JTS_SIM_MAX_DEPTH];
    unsigned depth;
    _Atomic(pthread_t) runner; /* 0 when the guest is not running */
    jts_addr pc;               /* Unicorn's own is stale inside a hook */
    volatile bool in_host;     /* a signal handler may then read the registers */
    bool called_back;          /* by the host function that is running */
    bool halting;              /* the innermost run has faulted */
    jts_fault fault;
    uc_hook access_hook; /* or 0 */

    bool attentive; /* a step, a budget or a count needs each instruction */
    jts_sim_step step;
    void *step_user;
    uint64_t budget;
    uint64_t instructions;
    _Atomic(jts_machine_sampler) sampler;
    void *sampler_user;
    uint64_t sample_every;
    uint64_t until_sample;
    atomic_uint pending_samples;
} jts_sim;

/* NULL unless the machine is a simulator. */
static inline jts_sim *jts_sim_of(const jts_machine *machine)
{
    return machine && machine->guest ? (jts_sim *)machine : NULL;
}

/* Turns a Unicorn error into ours. */
jts_status jts_sim_check(uc_err error, const char *action);

/* memory.c */
jts_addr jts_sim_map_code(jts_machine *machine, size_t size, jts_addr near);
jts_status jts_sim_write_code(jts_machine *machine, const jts_code_region *region, jts_addr address,
                              const void *bytes, size_t size);
void jts_sim_flush_code(jts_machine *machine, jts_addr address, size_t size);
jts_status jts_sim_check_room(const jts_machine *machine);
void *jts_sim_alloc_data(jts_machine *machine, size_t size);
void jts_sim_free_data(jts_machine *machine, void *memory, size_t size);
bool jts_sim_is_data(const jts_sim *sim, jts_addr address, size_t size);
bool jts_sim_is_code(const jts_sim *sim, jts_addr address);
void jts_sim_unmap_all(jts_sim *sim);

/* access.c */
jts_status jts_sim_watch_accesses(jts_sim *sim);
void jts_sim_forget_bad_access(jts_sim *sim); /* after a run that did not return */

/* trampoline.c */
jts_status jts_sim_bind(jts_machine *machine, jts_host_function function,
                        const jts_signature *signature, jts_addr *address);
jts_addr jts_sim_host_function(const jts_machine *machine, jts_addr pc);
/* sim->pc is the start of a trampoline. */
void jts_sim_call_host(jts_sim *sim);

/* call.c */
void jts_sim_plan(const jts_sim *sim, const jts_signature *signature, jts_plan *plan);
jts_status jts_sim_call_words(jts_machine *machine, jts_addr function, const jts_addr *args,
                              size_t count, jts_addr *result);
bool jts_sim_outer_regs(const jts_machine *machine, jts_addr sp, jts_regs *regs);

/* fault.c */
jts_status jts_sim_watch_faults(jts_sim *sim);
/* At sim->pc, unless the innermost run has a fault already. */
void jts_sim_record_fault(jts_sim *sim, jts_fault_kind kind);
/* From a hook: records the fault and ends the innermost run. */
void jts_sim_halt(jts_sim *sim, jts_fault_kind kind);
/* After a run that did not return: completes sim->fault and sets the error message. */
jts_status jts_sim_report_fault(jts_sim *sim);

/* watch.c */
jts_status jts_sim_start_watching(jts_sim *sim);
jts_status jts_sim_watch(jts_machine *machine, jts_machine_sampler sampler, void *user,
                         uint64_t instructions);
bool jts_sim_interrupt(jts_machine *machine, unsigned count);
void jts_sim_take_samples(jts_sim *sim);

static inline void jts_sim_poll_samples(jts_sim *sim)
{
    if (JTS_UNLIKELY(atomic_load_explicit(&sim->pending_samples, memory_order_relaxed)))
        jts_sim_take_samples(sim);
}

#endif
