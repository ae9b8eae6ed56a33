/* The sites and stubs of AArch64. A site pushes x16 and x30, which are the stub's scratch
 * registers, and passes the address of its tail in x30. */
#include "arch/stubs.h"

#include "arch/arm64/encode.h"

enum {
    ARM64_X16 = JTS_ARM64_IP0,
    ARM64_X30 = JTS_ARM64_LR,
    ARM64_XZR = 31,
    ARM64_FAR_JUMP_BYTES = 20,
    ARM64_BRANCH_REACH = 128 << 20,
    ARM64_CFA_FROM_FP = 32,
    ARM64_PREDICATES = 16,
    ARM64_PREDICATE_VECTORS = 3, /* room for them and ffr, in z registers */
    /* The save area, from sp. SVE's registers follow it. */
    ARM64_NZCV_AT = 0,
    ARM64_ERRNO_AT = 8,
    ARM64_FP_CONTROL_AT = 16,
    ARM64_GENERAL_AT = 32
};

typedef struct arm64_frame {
    jts_stub_code *code;
    jts_writer *out;
    jts_saves saves;
    bool in_thunk;
    bool sve;
    int32_t vectors_at;
    bool has_thread; /* x16 holds the thread pointer */
} arm64_frame;

static void arm64_push_scratch(jts_stub_code *code)
{
    jts_arm64_stp(&code->out, ARM64_X16, ARM64_X30, JTS_ARM64_SP, -16, JTS_ARM64_PRE_INDEX);
    jts_stub_cfa_from_sp(code, 16);
}

static void arm64_pop_scratch(jts_stub_code *code)
{
    jts_arm64_ldp(&code->out, ARM64_X16, ARM64_X30, JTS_ARM64_SP, 16, JTS_ARM64_POST_INDEX);
    jts_stub_cfa_from_sp(code, 0);
    jts_stub_step(code, JTS_FRAME_RESTORED, JTS_REG_RETURN, 0);
}

static void arm64_put_site(jts_stub_code *code, jts_addr stub, bool on)
{
    jts_writer *out = &code->out;
    if (code->plan->landing_pad)
        jts_arm64_plain(out, JTS_ARM64_BTI_C);
    const size_t gate = out->size;
    if (code->plan->patchable && on)
        jts_arm64_plain(out, JTS_ARM64_NOP);
    else if (code->plan->patchable)
        jts_arm64_b(out);
    arm64_push_scratch(code);
    jts_stub_step(code, JTS_FRAME_SAVED, JTS_REG_RETURN, -8);
    const size_t adr = jts_arm64_adr(out, ARM64_X30);
    const size_t tail = out->size + ARM64_FAR_JUMP_BYTES;
    jts_arm64_link(out, adr, tail);
    if (stub - code->address - out->size + ARM64_BRANCH_REACH < 2 * ARM64_BRANCH_REACH) {
        jts_arm64_link(out, jts_arm64_b(out), stub - code->address);
    } else {
        jts_arm64_mov_imm(out, ARM64_X16, stub);
        jts_arm64_br(out, ARM64_X16);
    }
    while (out->size < tail)
        jts_arm64_plain(out, JTS_ARM64_NOP);
    if (code->plan->landing_pad)
        jts_arm64_plain(out, JTS_ARM64_BTI_C); /* the stub comes back by an indirect branch */
    arm64_pop_scratch(code);
    if (code->plan->patchable && !on)
        jts_arm64_link(out, gate, out->size);
}

static bool arm64_site_is_on(const jts_stub_plan *plan, const uint8_t *site)
{
    return site[plan->landing_pad ? 7 : 3] == 0xd5; /* a nop's top byte */
}

/* Moves general or q registers, in pairs where it can. */
static void arm64_transfer_set(jts_writer *out, uint32_t set, bool vector, bool load, int32_t at)
{
    for (; set; at += vector ? 32 : 16) {
        const unsigned first = (unsigned)__builtin_ctz(set);
        set &= set - 1;
        const unsigned second = set ? (unsigned)__builtin_ctz(set) : 0;
        if (set && vector)
            (load ? jts_arm64_ldp_q : jts_arm64_stp_q)(out, first, second, JTS_ARM64_SP, at);
        else if (set)
            (load ? jts_arm64_ldp : jts_arm64_stp)(out, first, second, JTS_ARM64_SP, at,
                                                   JTS_ARM64_OFFSET);
        else if (vector)
            (load ? jts_arm64_ldr_q : jts_arm64_str_q)(out, first, JTS_ARM64_SP, at);
        else
            (load ? jts_arm64_ldr : jts_arm64_str)(out, first, JTS_ARM64_SP, at, JTS_ARM64_OFFSET);
        set &= set - 1;
    }
}

static void arm64_transfer_vectors(arm64_frame *frame, bool load)
{
    jts_writer *out = frame->out;
    if (!frame->sve) {
        arm64_transfer_set(out, frame->saves.live.vector, true, load, frame->vectors_at);
        return;
    }
    jts_arm64_add_imm(out, ARM64_X16, JTS_ARM64_SP, frame->vectors_at);
    frame->has_thread = false;
    for (unsigned reg = 0; reg < 32; reg++)
        if (frame->saves.live.vector >> reg & 1)
            jts_arm64_transfer_sve(out, load, false, reg, ARM64_X16, ARM64_PREDICATE_VECTORS + reg);
    if (!frame->saves.everything)
        return;
    if (load) {
        jts_arm64_transfer_sve(out, true, true, 0, ARM64_X16, ARM64_PREDICATES);
        jts_arm64_wrffr(out, 0);
    }
    for (unsigned reg = 0; reg < ARM64_PREDICATES; reg++)
        jts_arm64_transfer_sve(out, load, true, reg, ARM64_X16, reg);
    if (!load) {
        jts_arm64_rdffr(out, 0);
        jts_arm64_transfer_sve(out, false, true, 0, ARM64_X16, ARM64_PREDICATES);
    }
}

/* Points x16 at or near a thread-local variable, and returns the offset that remains. It may
 * overwrite x1. */
static int32_t arm64_reach_thread(arm64_frame *frame, int32_t offset)
{
    if (!frame->has_thread)
        jts_arm64_mrs(frame->out, ARM64_X16, JTS_ARM64_TPIDR);
    frame->has_thread = offset >= 0 && offset < 4 * 4096;
    if (frame->has_thread)
        return offset;
    jts_arm64_mov_imm(frame->out, 1, (uint64_t)offset);
    jts_arm64_add(frame->out, ARM64_X16, ARM64_X16, 1);
    return 0;
}

static arm64_frame arm64_open_frame(jts_stub_code *code, bool in_thunk)
{
    jts_writer *out = &code->out;
    const jts_saves saves = in_thunk ? code->plan->at_thunk : code->plan->at_site;
    const int32_t pairs = (__builtin_popcount(saves.live.general) + 1) / 2;
    const bool wide = saves.live.vector_bytes > 16 || saves.everything;
    const arm64_frame frame = {.code = code,
                               .out = out,
                               .saves = saves,
                               .in_thunk = in_thunk,
                               .sve = code->machine->cpu.sve && wide,
                               .vectors_at = ARM64_GENERAL_AT + 16 * pairs};
    jts_arm64_stp(out, JTS_ARM64_FP, ARM64_X30, JTS_ARM64_SP, -16, JTS_ARM64_PRE_INDEX);
    jts_stub_cfa_from_sp(code, ARM64_CFA_FROM_FP);
    jts_stub_step(code, JTS_FRAME_SAVED, JTS_ARM64_FP, -ARM64_CFA_FROM_FP);
    jts_arm64_mov(out, JTS_ARM64_FP, JTS_ARM64_SP);
    jts_stub_step(code, JTS_FRAME_CFA, JTS_ARM64_FP, ARM64_CFA_FROM_FP);
    const int32_t q_bytes = frame.sve ? 0 : 16 * __builtin_popcount(saves.live.vector);
    jts_arm64_add_imm(out, ARM64_X16, JTS_ARM64_SP, -frame.vectors_at - q_bytes);
    if (frame.sve) {
        jts_arm64_addvl(out, ARM64_X16, ARM64_X16, -32);
        jts_arm64_addvl(out, ARM64_X16, ARM64_X16, -ARM64_PREDICATE_VECTORS);
    }
    jts_arm64_align16(out, JTS_ARM64_SP, ARM64_X16);
    arm64_transfer_set(out, saves.live.general, false, false, ARM64_GENERAL_AT);
    if (saves.live.flags) {
        jts_arm64_mrs(out, ARM64_X16, JTS_ARM64_NZCV);
        jts_arm64_str(out, ARM64_X16, JTS_ARM64_SP, ARM64_NZCV_AT, JTS_ARM64_OFFSET);
    }
    return frame;
}

/* Leaves the processor's flags as they are, the saved ones in x30, and the tail's address in x16.
 */
static void arm64_close_frame(const arm64_frame *frame)
{
    jts_writer *out = frame->out;
    arm64_transfer_set(out, frame->saves.live.general, false, true, ARM64_GENERAL_AT);
    if (frame->saves.live.flags)
        jts_arm64_ldr(out, ARM64_X30, JTS_ARM64_SP, ARM64_NZCV_AT, JTS_ARM64_OFFSET);
    jts_arm64_mov(out, JTS_ARM64_SP, JTS_ARM64_FP);
    jts_arm64_ldp(out, JTS_ARM64_FP, ARM64_X16, JTS_ARM64_SP, 16, JTS_ARM64_POST_INDEX);
    jts_stub_cfa_from_sp(frame->code, 16);
    jts_stub_step(frame->code, JTS_FRAME_RESTORED, JTS_ARM64_FP, 0);
}

static void arm64_restore_flags(const arm64_frame *frame)
{
    if (frame->saves.live.flags)
        jts_arm64_msr(frame->out, JTS_ARM64_NZCV, ARM64_X30);
}

static void arm64_save_state(arm64_frame *frame)
{
    jts_writer *out = frame->out;
    arm64_transfer_vectors(frame, false);
    if (!frame->saves.everything)
        return;
    jts_arm64_mrs(out, 0, JTS_ARM64_FPCR);
    jts_arm64_mrs(out, 1, JTS_ARM64_FPSR);
    jts_arm64_stp(out, 0, 1, JTS_ARM64_SP, ARM64_FP_CONTROL_AT, JTS_ARM64_OFFSET);
    jts_arm64_ldr32(out, 0, ARM64_X16,
                    arm64_reach_thread(frame, frame->code->machine->errno_offset));
    jts_arm64_str32(out, 0, JTS_ARM64_SP, ARM64_ERRNO_AT);
}

static void arm64_restore_state(arm64_frame *frame)
{
    jts_writer *out = frame->out;
    arm64_transfer_vectors(frame, true);
    if (!frame->saves.everything)
        return;
    jts_arm64_ldp(out, 0, 1, JTS_ARM64_SP, ARM64_FP_CONTROL_AT, JTS_ARM64_OFFSET);
    jts_arm64_msr(out, JTS_ARM64_FPCR, 0);
    jts_arm64_msr(out, JTS_ARM64_FPSR, 1);
    jts_arm64_ldr32(out, 0, JTS_ARM64_SP, ARM64_ERRNO_AT);
    jts_arm64_str32(out, 0, ARM64_X16,
                    arm64_reach_thread(frame, frame->code->machine->errno_offset));
}

static void arm64_call_target(arm64_frame *frame, jts_target_index target)
{
    jts_writer *out = frame->out;
    const jts_stub_code *code = frame->code;
    if (target == JTS_TARGET_ENTRY_SITE) {
        const int32_t tail_bytes = code->plan->landing_pad ? 8 : 4;
        jts_arm64_add_imm(out, 0, ARM64_X30, tail_bytes - (int32_t)code->site_bytes);
    }
    jts_arm64_add_imm(out, 1, JTS_ARM64_FP, ARM64_CFA_FROM_FP - 8);
    jts_arm64_mov_imm(out, ARM64_X16, code->binding_slot);
    jts_arm64_ldr(out, ARM64_X16, ARM64_X16, 0, JTS_ARM64_OFFSET);
    jts_arm64_ldp(out, ARM64_X16, 2, ARM64_X16, JTS_STUB_TARGET(target, function),
                  JTS_ARM64_OFFSET);
    jts_arm64_blr(out, ARM64_X16);
    frame->has_thread = false;
}

/* Ends with the flags "equal" if the return was diverted. */
static void arm64_put_hook(arm64_frame *frame, jts_target_index target)
{
    jts_writer *out = frame->out;
    const jts_stub_code *code = frame->code;
    const bool may_divert = !frame->in_thunk && code->plan->role == JTS_STUB_ENTRY;
    int32_t in_hook = arm64_reach_thread(frame, JTS_STUB_THREAD(code, in_hook));
    size_t nested = 0;
    if (!frame->in_thunk) {
        jts_arm64_ldr(out, 0, ARM64_X16, in_hook, JTS_ARM64_OFFSET);
        jts_arm64_cmp_imm(out, 0, 0);
        nested = jts_arm64_b_cond(out, JTS_ARM64_NE);
    }
    if (may_divert)
        jts_arm64_link(out, jts_arm64_adr(out, 0), code->thunk);
    else
        jts_arm64_mov_imm(out, 0, JTS_IN_HOOK);
    jts_arm64_str(out, 0, ARM64_X16, in_hook, JTS_ARM64_OFFSET);
    arm64_save_state(frame);
    arm64_call_target(frame, target);
    arm64_restore_state(frame);
    in_hook = arm64_reach_thread(frame, JTS_STUB_THREAD(code, in_hook));
    if (may_divert) {
        jts_arm64_ldr(out, 0, ARM64_X16, in_hook, JTS_ARM64_OFFSET);
        jts_arm64_cmp_imm(out, 0, JTS_IN_HOOK_DIVERTED);
    }
    jts_arm64_str(out, ARM64_XZR, ARM64_X16, in_hook, JTS_ARM64_OFFSET);
    if (nested)
        jts_arm64_link(out, nested, out->size);
    arm64_close_frame(frame);
}

static void arm64_put_thunk(jts_stub_code *code)
{
    jts_stub_begin_thunk(code);
    arm64_push_scratch(code);
    arm64_frame frame = arm64_open_frame(code, true);
    arm64_put_hook(&frame, JTS_TARGET_THUNK);
    arm64_restore_flags(&frame);
    arm64_pop_scratch(code);
    jts_arm64_ret(&code->out);
}

static void arm64_put_stub(jts_stub_code *code)
{
    jts_writer *out = &code->out;
    jts_stub_cfa_from_sp(code, 16);
    jts_stub_step(code, JTS_FRAME_SAVED, JTS_REG_RETURN, -8);
    arm64_frame frame = arm64_open_frame(code, false);
    arm64_put_hook(&frame, jts_stub_site_target(code->plan));
    const bool has_thunk = code->plan->role == JTS_STUB_ENTRY;
    const size_t diverted = has_thunk ? jts_arm64_b_cond(out, JTS_ARM64_EQ) : 0;
    arm64_restore_flags(&frame);
    jts_arm64_br(out, ARM64_X16);
    if (has_thunk) {
        jts_arm64_link(out, diverted, out->size);
        arm64_restore_flags(&frame);
        jts_arm64_blr(out, ARM64_X16);
        arm64_put_thunk(code);
    }
}

/* x8 points at a large result. A hook keeps only the low halves of v8 to v15. */
static const jts_convention_facts arm64_conventions[] = {
    {.convention = JTS_CONVENTION_PLATFORM,
     .granule = 4,
     .arguments = {.general = 0x1ff, .vector = 0xff, .vector_bytes = 16},
     .results = {.general = 0x003, .vector = 0x0f, .vector_bytes = 16},
     .clobbered = {.general = 0x6ffff, .vector = UINT32_MAX}}};

const jts_arch_stubs jts_arm64_stubs = {arm64_conventions, JTS_COUNT(arm64_conventions),
                                        arm64_put_site, arm64_site_is_on, arm64_put_stub};
