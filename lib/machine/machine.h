/* The interface behind jts_machine. It has two implementations: native.c and the simulator. */
#ifndef JTS_MACHINE_MACHINE_H
#define JTS_MACHINE_MACHINE_H

#include "arch/arch.h"
#include "hook/thread.h"
#include "machine/heap.h"
#include "machine/signature.h"
#include "stack/thread.h"

#include <pthread.h>

/* Per-thread state that emitted code reaches from the thread pointer (fs, gs, tpidr_el0,
 * tpidruro). It mirrors the thread's stack, so runtimes on one machine share it. It starts zeroed,
 * and its fields are of fixed width, since a 32-bit guest reads them too. */
typedef struct jts_thread_block {
    jts_hook_thread hook;
    jts_stack_thread stack;
} jts_thread_block;

/* Takes `count` samples at `regs`, on the thread that is simulating and outside any handler. */
typedef void (*jts_machine_sampler)(const jts_regs *regs, unsigned count, void *user);

/* What only a simulator does. */
typedef struct jts_guest_ops {
    /* The guest's registers now: at the trampoline during a host call. False if none is running. */
    bool (*regs)(jts_machine *machine, jts_regs *regs);
    void (*stack)(const jts_machine *machine, jts_addr *low, jts_addr *high);
    /* The host function whose trampoline is at `pc`, or 0. A trampoline is a frameless leaf. */
    jts_addr (*host_function)(const jts_machine *machine, jts_addr pc);
    /* For a walk that has reached `host_return` with the stack pointer at `sp`: the registers at
     * the trampoline whose host function made that call. False at the outermost call. */
    bool (*outer_regs)(const jts_machine *machine, jts_addr sp, jts_regs *regs);
    /* Sets or clears the sampler. It is called after `interrupt`, or else every `instructions`. */
    jts_status (*watch)(jts_machine *machine, jts_machine_sampler sampler, void *user,
                        uint64_t instructions);
    /* Asks for samples before the next instruction. False if the calling thread is not running the
     * guest, or is in a host call, where `regs` serves a handler too. Signal-safe. */
    bool (*interrupt)(jts_machine *machine, unsigned count);
} jts_guest_ops;

typedef struct jts_machine_ops {
    jts_status (*write_code)(jts_machine *machine, const jts_code_region *region, jts_addr address,
                             const void *bytes, size_t size);
    void (*flush_code)(jts_machine *machine, jts_addr address, size_t size);
    /* Fails, with the reason, if no more memory may be mapped. NULL where there is no such limit.
     */
    jts_status (*check_room)(const jts_machine *machine);
    void *(*alloc_data)(jts_machine *machine, size_t size);
    void (*free_data)(jts_machine *machine, void *memory, size_t size);
    jts_status (*call)(jts_machine *machine, jts_addr function, const jts_addr *args, size_t count,
                       jts_addr *result);
    jts_status (*bind)(jts_machine *machine, jts_host_function function,
                       const jts_signature *signature, jts_addr *address);
} jts_machine_ops;

struct jts_machine {
    const jts_arch *arch;
    jts_cpu cpu;
    const jts_machine_ops *ops;
    jts_code_heap heap;
    pthread_mutex_t heap_lock;
    int32_t block_offset; /* of the thread block from the thread pointer */
    int32_t errno_offset; /* of errno; a guest's is copied to and from the host's at each call */
    /* The rest is zero natively. A simulator has one guest thread. */
    const jts_guest_ops *guest;
    jts_thread_block *guest_block;
    jts_addr host_return; /* the return address of each call from the host */
};

extern _Thread_local jts_thread_block jts_native_block;

/* The calling thread's. Signal-safe. */
static inline jts_thread_block *jts_machine_block(const jts_machine *machine)
{
    return machine->guest_block ? machine->guest_block : &jts_native_block;
}

/* As jts_machine_alloc_code, but within JTS_NEAR_BYTES of `near` if any such place is free. */
enum { JTS_NEAR_BYTES = 15 << 20 };
jts_status jts_machine_alloc_code_near(jts_machine *machine, size_t size, jts_addr near,
                                       jts_addr *address);

/* Whether jts_machine_write_code can write the range. */
bool jts_machine_owns_code(jts_machine *machine, jts_addr address, size_t size);

/* Drops cached instructions, after a write into the JIT's own code memory. */
void jts_machine_flush_code(jts_machine *machine, jts_addr address, size_t size);

#endif
