#include "check/walk.h"

#include <stdarg.h>

enum { WALK_CALLER_FRAME_BYTES = 256, WALK_MAX_FRAMES = 16 };

static void walk_register_stop(jts_rig *rig, jts_stop stop, const char *name,
                               const jts_frame *frame)
{
    const jts_stop_code *code = jts_rig_stop(rig, rig->convention, stop);
    const jts_code description = {.name = name,
                                  .address =
                                      (code->address & ~rig->arch->mode_bits) - JTS_STOP_MARGIN,
                                  .size = (size_t)(code->tail - code->address) + JTS_STOP_MARGIN,
                                  .thumb = rig->convention->mode,
                                  .frame = frame};
    jts_rig_require(rig, jts_code_added(rig->runtime, &description), "describing the caller");
}

static jts_addr walk_sign(jts_rig *rig, jts_addr address, jts_addr sp)
{
    jts_state_fill(rig, &rig->kept_by_callee, sp);
    jts_state_push_return(rig, address);
    jts_rig_resume(rig, rig->sign);
    return jts_state_pop_return(rig);
}

void jts_walk_begin_call(jts_rig *rig, jts_trial *call, unsigned base, bool signs)
{
    const int32_t word = (int32_t)rig->word;
    const jts_frame_step steps[] = {{0, JTS_FRAME_CFA, base, 2 * word},
                                    {0, JTS_FRAME_SAVED, JTS_REG_RETURN, -word},
                                    {0, JTS_FRAME_SAVED, base, -2 * word},
                                    {0, JTS_FRAME_SIGNED, JTS_REG_RETURN, 1}};
    const jts_frame frame = {.steps = steps, .count = JTS_COUNT(steps) - !signs};
    walk_register_stop(rig, JTS_STOP_CALLER, "caller", &frame);
    walk_register_stop(rig, JTS_STOP_OUTERMOST, "outermost", &frame);

    const jts_addr cfa = rig->stack_top + WALK_CALLER_FRAME_BYTES;
    jts_addr outermost = jts_rig_stop(rig, rig->convention, JTS_STOP_OUTERMOST)->address;
    if (signs)
        outermost = walk_sign(rig, outermost, cfa);
    jts_word_store(cfa - rig->word, rig->word, outermost);
    jts_word_store(cfa - 2 * rig->word, rig->word, cfa);
    jts_trial_begin(rig, call, rig->stack_top);
    rig->state.cpu.general[base] = cfa - 2 * rig->word;
}

/* Skips the C functions that a stub has called. */
static bool walk_next_generated(jts_walker *walker, jts_stack_frame *frame, bool first)
{
    for (unsigned skipped = 0; skipped < WALK_MAX_FRAMES && jts_walk_next(walker, frame); skipped++)
        if (!first || frame->kind == JTS_FRAME_KIND_GENERATED)
            return true;
    return false;
}

static __attribute__((noreturn, format(printf, 3, 4))) void
walk_fail(jts_rig *rig, const jts_regs *regs, const char *format, ...)
{
    char problem[192], place[192] = "";
    va_list args;
    va_start(args, format);
    vsnprintf(problem, sizeof problem, format, args);
    va_end(args);
    jts_writer out = jts_writer_over(place, sizeof place - 1);
    if (jts_rig_is_own_code(rig, regs->pc))
        jts_put_text(&out, "the function's body");
    else
        jts_rig_describe(rig, regs->pc, &out);
    jts_rig_fail(rig, JTS_BLAME_NONE, "%s\nwalking from %s", problem, place);
}

static void walk_require_frame(jts_rig *rig, const jts_regs *regs, const jts_walker *walker,
                               const jts_stack_frame *frame, jts_stop stop, jts_addr sp)
{
    static const char *const reasons[] = {
        [JTS_WALK_RUNNING] = "met no generated code",
        [JTS_WALK_COMPLETE] = "ended",
        [JTS_WALK_OUT_OF_BOUNDS] = "left the stack",
        [JTS_WALK_NO_PROGRESS] = "found a frame that is not above its callee's",
        [JTS_WALK_UNKNOWN_CODE] = "met code that nothing describes",
        [JTS_WALK_TOO_DEEP] = "went too deep",
        [JTS_WALK_ONLY_C_LEFT] = "met C code with no unwind data"};
    const char *name = stop == JTS_STOP_CALLER ? "the caller" : "the caller's caller";
    const jts_addr pc = jts_rig_stop(rig, rig->convention, stop)->address & ~rig->arch->mode_bits;
    if (!frame)
        walk_fail(rig, regs, "the frame of %s: expected pc %#llx, but the walk %s", name,
                  JTS_HEX(pc), reasons[jts_walk_stopped(walker)]);
    if (frame->pc != pc || frame->sp != sp)
        walk_fail(rig, regs,
                  "the frame of %s: expected pc %#llx and sp %#llx, found pc %#llx and sp %#llx",
                  name, JTS_HEX(pc), JTS_HEX(sp), JTS_HEX(frame->pc), JTS_HEX(frame->sp));
}

jts_addr jts_walk_require(jts_rig *rig, const jts_trial *call, const jts_regs *regs)
{
    const jts_addr probe = rig->probes[call->probe].address;
    jts_walker walker;
    jts_stack_frame frame;
    jts_walk_from_regs(&walker, rig->runtime, regs);
    bool found = walk_next_generated(&walker, &frame, true);

    /* A stub runs before the function has begun or after it has ended, so it may hide it. */
    jts_addr location = 0;
    if (found && frame.code.address == probe) {
        location = frame.return_addr_location;
        found = walk_next_generated(&walker, &frame, false);
    } else if (regs->pc - probe < JTS_PROBE_MAX_BYTES &&
               !jts_code_lookup(rig->runtime, regs->pc, NULL, NULL, 0)) {
        walk_fail(rig, regs,
                  rig->probes[call->probe].registered
                      ? "the size given to jts_code_added ends before the probe does"
                      : "the probe is not registered with jts_code_added");
    }
    walk_require_frame(rig, regs, &walker, found ? &frame : NULL, JTS_STOP_CALLER, call->sp);
    found = walk_next_generated(&walker, &frame, false);
    walk_require_frame(rig, regs, &walker, found ? &frame : NULL, JTS_STOP_OUTERMOST,
                       call->sp + WALK_CALLER_FRAME_BYTES);
    return location;
}

jts_addr jts_walk_require_at_body(jts_rig *rig, const jts_trial *call)
{
    const jts_regs regs = jts_state_regs(rig, rig->probes[call->probe].body.address);
    return jts_walk_require(rig, call, &regs);
}
