/* What each ISA writes for the hooks: sites, and the stubs behind them.
 *
 * A site spills a scratch register, puts the address of its own tail in it and jumps to the stub.
 * The stub goes back to the tail, which reloads the register. So no return address ever points into
 * a site, and one stub serves every function.
 *
 * When the return is to be watched, the stub *calls* the tail, and the function's return address
 * becomes that of the call: the thunk, where the stub's exit half begins. Calls and returns stay
 * paired for the branch predictor.
 */
#ifndef JTS_ARCH_STUBS_H
#define JTS_ARCH_STUBS_H

#include "base/writer.h"
#include "hook/binding.h"
#include "machine/machine.h"

#include <jitscope/hook.h>

/* Names no register that a C callee preserves, and gives the vectors' width. */
typedef struct jts_saves {
    jts_live_set live;
    bool everything; /* errno and floating-point control too */
} jts_saves;

typedef enum jts_stub_role {
    JTS_STUB_ENTRY, /* with a thunk */
    JTS_STUB_EXPLICIT_ENTRY,
    JTS_STUB_EXPLICIT_EXIT
} jts_stub_role;

/* All that tells one stub, and its sites, from another. */
typedef struct jts_stub_plan {
    jts_stub_role role;
    jts_convention convention;
    bool patchable;
    bool landing_pad;
    bool expects_exits; /* a hint: any stub serves any hooks */
    jts_saves at_site;
    jts_saves at_thunk;
} jts_stub_plan;

enum { JTS_STUB_MAX_STEPS = 64 };

/* So one byte tells nearly every other return address from a thunk. */
enum { JTS_THUNK_ALIGNMENT = 256 };

/* A site or a stub being written, with its frame description. */
typedef struct jts_stub_code {
    const jts_machine *machine;
    const jts_stub_plan *plan;
    jts_addr address;
    jts_writer out;
    jts_frame_step steps[JTS_STUB_MAX_STEPS];
    size_t step_count;
    /* The rest is for stubs. One is written twice, and the first pass finds `thunk`. */
    jts_addr binding_slot;
    uint32_t site_bytes;
    uint32_t thunk;
} jts_stub_code;

/* The registers that a convention passes values in, and those that a hook may overwrite. */
typedef struct jts_convention_facts {
    jts_convention convention;
    unsigned granule; /* the alignment of instructions, and the size of a switch's write */
    jts_live_set arguments;
    jts_live_set results;
    jts_live_set kept;      /* by this convention's callees but not by a hook */
    jts_live_set clobbered; /* by a hook */
} jts_convention_facts;

typedef struct jts_arch_stubs {
    const jts_convention_facts *conventions;
    size_t convention_count;
    /* A plan's sites have one size and one frame description, wherever they and the stub are. */
    void (*put_site)(jts_stub_code *code, jts_addr stub, bool on);
    bool (*site_is_on)(const jts_stub_plan *plan, const uint8_t *site);
    void (*put_stub)(jts_stub_code *code);
} jts_arch_stubs;

extern const jts_arch_stubs jts_arm_stubs, jts_arm64_stubs, jts_x86_stubs, jts_x64_stubs;

static inline void jts_stub_step_at(jts_stub_code *code, size_t offset, jts_frame_rule rule,
                                    unsigned reg, int32_t value)
{
    code->steps[code->step_count++] = (jts_frame_step){(int32_t)offset, rule, reg, value};
}

/* What the instruction just written did. */
static inline void jts_stub_step(jts_stub_code *code, jts_frame_rule rule, unsigned reg,
                                 int32_t value)
{
    jts_stub_step_at(code, code->out.size, rule, reg, value);
}

static inline void jts_stub_cfa_from_sp(jts_stub_code *code, int32_t bytes)
{
    jts_stub_step(code, JTS_FRAME_CFA, code->machine->arch->sp, bytes);
}

/* Follows the call to the tail. When the function returns here its frame is gone, and a return
 * address is looked up one byte early, so the call's last byte is described as the thunk is. */
static inline void jts_stub_begin_thunk(jts_stub_code *code)
{
    const jts_arch *arch = code->machine->arch;
    code->thunk = (uint32_t)code->out.size;
    jts_stub_step_at(code, code->thunk - 1, JTS_FRAME_CFA, arch->sp, 0);
    jts_stub_step_at(code, code->thunk - 1, JTS_FRAME_SAVED, JTS_REG_RETURN,
                     JTS_THUNK_KEY - (int32_t)arch->info.word_bytes);
}

/* From the thread pointer to a member of jts_hook_thread. */
#define JTS_STUB_THREAD(code, member)                                                              \
    ((code)->machine->block_offset + (int32_t)offsetof(jts_thread_block, hook.member))

/* From a binding to a member of one of its targets. */
#define JTS_STUB_TARGET(index, member)                                                             \
    ((int32_t)((index) * sizeof(jts_target) + offsetof(jts_target, member)))

static inline jts_target_index jts_stub_site_target(const jts_stub_plan *plan)
{
    return plan->role == JTS_STUB_EXPLICIT_EXIT ? JTS_TARGET_EXIT_SITE : JTS_TARGET_ENTRY_SITE;
}

#endif
