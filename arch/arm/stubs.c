/* The sites and stubs of ARM. A site is A32 or Thumb and runs at any address; a stub is always A32.
 * A site pushes ip and lr, which are the stub's scratch registers, and passes the address of its
 * tail in lr. */
#include "arch/stubs.h"

#include "arch/arm/encode.h"

enum {
    ARM_IP = 1 << JTS_ARM_IP,
    ARM_LR = 1 << JTS_ARM_LR,
    ARM_FP = 1 << JTS_ARM_FP,
    ARM_CFA_FROM_FP = 16,
    ARM_SITE_BYTES = 24,
    ARM_THUMB_SITE_BYTES = 20,
    ARM_TAIL_BYTES = 4
};

typedef struct arm_frame {
    jts_stub_code *code;
    jts_arm a;
    jts_saves saves;
    bool in_thunk;
    uint32_t pushed; /* lr stands for the flags */
    bool has_thread; /* ip holds the thread pointer */
} arm_frame;

static void arm_put_site(jts_stub_code *code, jts_addr stub, bool on)
{
    const jts_arm a = {&code->out, code->plan->convention == JTS_CONVENTION_THUMB};
    if (code->plan->patchable && on)
        jts_arm_nop(&a);
    else if (code->plan->patchable)
        jts_arm_skip(&a, a.thumb ? ARM_THUMB_SITE_BYTES : ARM_SITE_BYTES);
    jts_arm_push(&a, ARM_IP | ARM_LR);
    jts_stub_cfa_from_sp(code, 8);
    jts_stub_step(code, JTS_FRAME_SAVED, JTS_REG_RETURN, -4);
    jts_arm_movw(&a, JTS_ARM_IP, (uint16_t)stub);
    jts_arm_movt(&a, JTS_ARM_IP, (uint16_t)(stub >> 16));
    jts_arm_mov(&a, JTS_ARM_LR, JTS_ARM_PC); /* pc reads two instructions ahead */
    jts_arm_bx(&a, JTS_ARM_IP);
    jts_arm_pop(&a, ARM_IP | ARM_LR);
    jts_stub_cfa_from_sp(code, 0);
    jts_stub_step(code, JTS_FRAME_RESTORED, JTS_REG_RETURN, 0);
}

static bool arm_site_is_on(const jts_stub_plan *plan, const uint8_t *site)
{
    (void)plan;
    return site[0] == 0; /* a nop's low byte, where a branch has its distance */
}

/* Moves each run of d registers, pushing downwards or popping upwards. */
static void arm_transfer_vectors(const arm_frame *frame, bool pop)
{
    const uint32_t set = frame->saves.live.vector;
    for (unsigned i = 0; i < 32; i++) {
        const unsigned first = pop ? i : 31 - i;
        if (!(set >> first & 1) || (first && set >> (first - 1) & 1))
            continue;
        const unsigned count = (unsigned)__builtin_ctz(~(set >> first));
        (pop ? jts_arm_vpop : jts_arm_vpush)(&frame->a, first, count);
    }
}

/* Points ip at or near a thread-local variable, and returns the offset that remains. It may
 * overwrite r2. */
static int32_t arm_reach_thread(arm_frame *frame, int32_t offset)
{
    if (!frame->has_thread)
        jts_arm_mrc_tpidruro(&frame->a, JTS_ARM_IP);
    frame->has_thread = offset >= 0 && offset < 4096;
    if (frame->has_thread)
        return offset;
    jts_arm_mov_imm(&frame->a, 2, (uint32_t)offset);
    jts_arm_add(&frame->a, JTS_ARM_IP, JTS_ARM_IP, 2);
    return 0;
}

static arm_frame arm_open_frame(jts_stub_code *code, bool in_thunk)
{
    const jts_saves saves = in_thunk ? code->plan->at_thunk : code->plan->at_site;
    const arm_frame frame = {.code = code,
                             .a = {&code->out, false},
                             .saves = saves,
                             .in_thunk = in_thunk,
                             .pushed = saves.live.general | (saves.live.flags ? ARM_LR : 0)};
    const jts_arm *a = &frame.a;
    jts_arm_push(a, ARM_FP | ARM_LR);
    jts_stub_cfa_from_sp(code, ARM_CFA_FROM_FP);
    jts_stub_step(code, JTS_FRAME_SAVED, JTS_ARM_FP, -ARM_CFA_FROM_FP);
    jts_arm_mov(a, JTS_ARM_FP, JTS_ARM_SP);
    jts_stub_step(code, JTS_FRAME_CFA, JTS_ARM_FP, ARM_CFA_FROM_FP);
    if (saves.live.flags)
        jts_arm_mrs_apsr(a, JTS_ARM_LR);
    if (frame.pushed)
        jts_arm_push(a, frame.pushed);
    return frame;
}

/* Leaves the processor's flags as they are, the saved ones in lr, and the tail's address in ip. */
static void arm_close_frame(const arm_frame *frame)
{
    if (frame->pushed)
        jts_arm_pop(&frame->a, frame->pushed);
    jts_arm_pop(&frame->a, ARM_FP | ARM_IP);
    jts_stub_cfa_from_sp(frame->code, 8);
    jts_stub_step(frame->code, JTS_FRAME_RESTORED, JTS_ARM_FP, 0);
}

static void arm_restore_flags(const arm_frame *frame)
{
    if (frame->saves.live.flags)
        jts_arm_msr_apsr(&frame->a, JTS_ARM_LR);
}

static void arm_save_state(arm_frame *frame)
{
    const jts_arm *a = &frame->a;
    arm_transfer_vectors(frame, false);
    if (frame->saves.everything) {
        jts_arm_vmrs_fpscr(a, 0);
        jts_arm_ldr(a, 1, JTS_ARM_IP, arm_reach_thread(frame, frame->code->machine->errno_offset));
        jts_arm_push(a, 0x3);
    }
    jts_arm_bic_imm(a, JTS_ARM_SP, JTS_ARM_SP, 7);
}

static void arm_restore_state(arm_frame *frame)
{
    const jts_arm *a = &frame->a;
    const int32_t doubles = __builtin_popcount(frame->saves.live.vector) + frame->saves.everything;
    jts_arm_add_imm(a, JTS_ARM_SP, JTS_ARM_FP,
                    -4 * __builtin_popcount(frame->pushed) - 8 * doubles);
    if (frame->saves.everything) {
        jts_arm_pop(a, 0x3);
        jts_arm_vmsr_fpscr(a, 0);
        jts_arm_str(a, 1, JTS_ARM_IP, arm_reach_thread(frame, frame->code->machine->errno_offset));
    }
    arm_transfer_vectors(frame, true);
}

static void arm_call_target(arm_frame *frame, jts_target_index target)
{
    const jts_arm *a = &frame->a;
    if (target == JTS_TARGET_ENTRY_SITE) {
        jts_arm_ldr(a, 0, JTS_ARM_FP, 4);
        jts_arm_add_imm(a, 0, 0, ARM_TAIL_BYTES - (int32_t)frame->code->site_bytes);
    }
    jts_arm_add_imm(a, 1, JTS_ARM_FP, ARM_CFA_FROM_FP - 4);
    jts_arm_mov_imm(a, JTS_ARM_IP, (uint32_t)frame->code->binding_slot);
    jts_arm_ldr(a, JTS_ARM_IP, JTS_ARM_IP, 0);
    jts_arm_ldr(a, 2, JTS_ARM_IP, JTS_STUB_TARGET(target, user));
    jts_arm_ldr(a, JTS_ARM_IP, JTS_ARM_IP, JTS_STUB_TARGET(target, function));
    jts_arm_blx(a, JTS_ARM_IP);
    frame->has_thread = false;
}

/* Ends with the flags "equal" if the return was diverted. */
static void arm_put_hook(arm_frame *frame, jts_target_index target)
{
    const jts_arm *a = &frame->a;
    const jts_stub_code *code = frame->code;
    const bool may_divert = !frame->in_thunk && code->plan->role == JTS_STUB_ENTRY;
    int32_t in_hook = arm_reach_thread(frame, JTS_STUB_THREAD(code, in_hook));
    size_t nested = 0;
    if (!frame->in_thunk) {
        jts_arm_ldr(a, 0, JTS_ARM_IP, in_hook);
        jts_arm_cmp_imm(a, 0, 0);
        nested = jts_arm_b(a, JTS_ARM_NE);
    }
    if (may_divert)
        jts_arm_add_imm(a, 0, JTS_ARM_PC, (int32_t)code->thunk - (int32_t)a->out->size - 8);
    else
        jts_arm_movw(a, 0, JTS_IN_HOOK);
    jts_arm_str(a, 0, JTS_ARM_IP, in_hook);
    arm_save_state(frame);
    arm_call_target(frame, target);
    arm_restore_state(frame);
    in_hook = arm_reach_thread(frame, JTS_STUB_THREAD(code, in_hook));
    if (may_divert) {
        jts_arm_ldr(a, 0, JTS_ARM_IP, in_hook);
        jts_arm_cmp_imm(a, 0, JTS_IN_HOOK_DIVERTED);
    }
    jts_arm_movw(a, 0, 0);
    jts_arm_str(a, 0, JTS_ARM_IP, in_hook);
    if (nested)
        jts_arm_link(a, nested, a->out->size);
    arm_close_frame(frame);
}

static void arm_put_thunk(jts_stub_code *code, const jts_arm *a)
{
    jts_stub_begin_thunk(code);
    jts_arm_push(a, ARM_IP | ARM_LR);
    jts_stub_cfa_from_sp(code, 8);
    arm_frame frame = arm_open_frame(code, true);
    arm_put_hook(&frame, JTS_TARGET_THUNK);
    arm_restore_flags(&frame);
    jts_arm_pop(a, ARM_IP | 1 << JTS_ARM_PC);
}

static void arm_put_stub(jts_stub_code *code)
{
    jts_stub_cfa_from_sp(code, 8);
    jts_stub_step(code, JTS_FRAME_SAVED, JTS_REG_RETURN, -4);
    arm_frame frame = arm_open_frame(code, false);
    const jts_arm *a = &frame.a;
    arm_put_hook(&frame, jts_stub_site_target(code->plan));
    if (code->plan->convention == JTS_CONVENTION_THUMB)
        jts_arm_add_imm(a, JTS_ARM_IP, JTS_ARM_IP, 1);
    const bool has_thunk = code->plan->role == JTS_STUB_ENTRY;
    const size_t diverted = has_thunk ? jts_arm_b(a, JTS_ARM_EQ) : 0;
    arm_restore_flags(&frame);
    jts_arm_bx(a, JTS_ARM_IP);
    if (has_thunk) {
        jts_arm_link(a, diverted, a->out->size);
        arm_restore_flags(&frame);
        jts_arm_blx(a, JTS_ARM_IP);
        arm_put_thunk(code, a);
    }
}

/* A result may be four vectors, and a hook keeps d8 to d15. */
#define ARM_REGISTERS                                                                              \
    .arguments = {.general = 0xf, .vector = 0xff}, .results = {.general = 0xf, .vector = 0xff},    \
    .clobbered = {.general = 0xf, .vector = 0xffff00ff}

static const jts_convention_facts arm_conventions[] = {
    {.convention = JTS_CONVENTION_PLATFORM, .granule = 4, ARM_REGISTERS},
    {.convention = JTS_CONVENTION_THUMB, .granule = 2, ARM_REGISTERS}};

const jts_arch_stubs jts_arm_stubs = {arm_conventions, JTS_COUNT(arm_conventions), arm_put_site,
                                      arm_site_is_on, arm_put_stub};
