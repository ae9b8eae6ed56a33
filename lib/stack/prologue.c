/* Turns ready-made prologues into steps. */
#include "stack/describe.h"

#include "arch/frames.h"
#include "base/error.h"

typedef struct prologue_builder {
    const jts_arch *arch;
    jts_prologue_plan plan;
    jts_steps *steps;
    int32_t depth; /* of sp below the CFA, in the body */
    bool out_of_memory;
} prologue_builder;

static void prologue_add(prologue_builder *builder, int32_t offset, jts_frame_rule rule,
                         unsigned reg, int32_t value)
{
    if (!JTS_ARRAY_PUSH(builder->steps, (jts_frame_step){offset, rule, reg, value}))
        builder->out_of_memory = true;
}

/* SAVED or RESTORED for each register of a push that leaves sp `depth` below the CFA. */
static void prologue_add_registers(prologue_builder *builder, int32_t offset, jts_frame_rule rule,
                                   uint32_t stored, int32_t depth)
{
    for (; stored; stored &= stored - 1, depth -= (int32_t)builder->arch->info.word_bytes) {
        const unsigned reg = (unsigned)__builtin_ctz(stored);
        prologue_add(builder, offset, rule, reg == builder->arch->link ? JTS_REG_RETURN : reg,
                     rule == JTS_FRAME_SAVED ? -depth : 0);
    }
}

static void describe_prologue(prologue_builder *builder, int32_t offset)
{
    bool framed = false;
    for (size_t i = 0; i < builder->plan.count; i++) {
        const jts_prologue_op *op = &builder->plan.ops[i];
        offset += (int32_t)op->bytes;
        builder->depth += (int32_t)op->grows;
        if (!framed)
            prologue_add(builder, offset, JTS_FRAME_CFA,
                         op->grows ? builder->arch->sp : builder->plan.fp, builder->depth);
        framed |= !op->grows;
        prologue_add_registers(builder, offset, JTS_FRAME_SAVED, op->stored, builder->depth);
    }
}

/* `offset` is the return instruction's. With `resumes`, more of the body may follow it. */
static void describe_epilogue(prologue_builder *builder, int32_t offset, bool resumes)
{
    const jts_prologue_plan *plan = &builder->plan;
    const bool framed = plan->fp != JTS_REG_NONE;
    const size_t first = plan->pop_returns;
    if (first == plan->count || (framed && plan->pop_returns))
        return;
    /* With a frame pointer nothing changes until the record is popped. */
    int32_t at = offset;
    for (size_t i = first; !framed && i + 1 < plan->count; i++)
        at -= (int32_t)plan->ops[i].bytes;
    if (resumes)
        prologue_add(builder, at, JTS_FRAME_REMEMBER, 0, 0);
    int32_t depth = builder->depth;
    for (size_t i = plan->count; i-- > first;) {
        depth -= (int32_t)plan->ops[i].grows;
        if (!framed || i == first)
            prologue_add(builder, at, JTS_FRAME_CFA, builder->arch->sp, depth);
        prologue_add_registers(builder, at, JTS_FRAME_RESTORED, plan->ops[i].stored, 0);
        if (!framed && i > first)
            at += (int32_t)plan->ops[i - 1].bytes;
    }
    if (resumes)
        prologue_add(builder, offset + (int32_t)plan->return_bytes, JTS_FRAME_RECALL, 0, 0);
}

static jts_status plan_prologue(const jts_arch *arch, const jts_frame *frame,
                                jts_prologue_plan *plan)
{
    enum { MOST_BYTES = 1 << 30 };
    if (frame->count)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the frame has both steps and a ready-made prologue");
    if ((uint64_t)frame->saved >> arch->general_count || frame->saved >> arch->sp & 1)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the frame saves a register that %s cannot push",
                        arch->info.name);
    if (!arch->frames->plan(frame, plan))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "%s has no such ready-made prologue", arch->info.name);
    if (plan->fp != JTS_REG_NONE && frame->saved & plan->ops[0].stored)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the frame saves a register of its frame record again");
    if (frame->return_count && !frame->returns)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the frame's list of returns is NULL");
    uint32_t largest = JTS_MAX(frame->start, frame->frame_bytes);
    for (size_t i = 0; i < frame->return_count; i++)
        largest = JTS_MAX(largest, frame->returns[i]);
    if (largest > MOST_BYTES)
        return JTS_FAIL(JTS_ERR_LIMIT, "the frame has a size or an offset above 1 GiB");
    return JTS_OK;
}

static jts_status expand_prologue(const jts_arch *arch, const jts_frame *frame, jts_steps *steps)
{
    prologue_builder builder = {.arch = arch, .steps = steps};
    JTS_TRY(plan_prologue(arch, frame, &builder.plan));
    builder.depth = arch->link == JTS_REG_NONE ? (int32_t)arch->info.word_bytes : 0;
    describe_prologue(&builder, (int32_t)frame->start);
    for (size_t i = 0; i < frame->return_count; i++)
        describe_epilogue(&builder, (int32_t)frame->returns[i], true);
    if (!frame->return_count)
        describe_epilogue(&builder, -(int32_t)builder.plan.return_bytes, false);
    return builder.out_of_memory ? JTS_FAIL_MEMORY() : JTS_OK;
}

static bool names_register(const jts_frame_step *step)
{
    return step->rule == JTS_FRAME_SAVED || step->rule == JTS_FRAME_MOVED ||
           step->rule == JTS_FRAME_RESTORED;
}

jts_status jts_frame_expand(const jts_arch *arch, const jts_frame *frame, jts_steps *steps)
{
    if (frame->prologue != JTS_PROLOGUE_LEAF)
        return expand_prologue(arch, frame, steps);
    if (frame->saved || frame->frame_bytes)
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "the frame has saved registers or a size but no prologue");
    if (frame->count && !frame->steps)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the frame's list of steps is NULL");
    if (!JTS_ARRAY_RESERVE(steps, steps->count + frame->count))
        return JTS_FAIL_MEMORY();

    /* As in DWARF, the link register stands for the return address, unless both are named. */
    bool names_return = false;
    for (size_t i = 0; i < frame->count; i++)
        names_return |= frame->steps[i].reg == JTS_REG_RETURN;
    for (size_t i = 0; i < frame->count; i++) {
        jts_frame_step step = frame->steps[i];
        if (!names_return && names_register(&step) && step.reg == arch->link &&
            step.reg != JTS_REG_NONE)
            step.reg = JTS_REG_RETURN;
        steps->items[steps->count++] = step;
    }
    return JTS_OK;
}

const jts_frame *jts_frame_standard(jts_isa isa, jts_prologue prologue)
{
    static const jts_frame frames[] = {{.prologue = JTS_PROLOGUE_LEAF},
                                       {.prologue = JTS_PROLOGUE_FRAME_POINTER},
                                       {.prologue = JTS_PROLOGUE_THUMB},
                                       {.prologue = JTS_PROLOGUE_FRAMELESS},
                                       {.prologue = JTS_PROLOGUE_THUMB_FRAMELESS}};
    const jts_arch *arch = jts_arch_get(isa);
    jts_prologue_plan plan;
    if (!arch || (size_t)prologue >= JTS_COUNT(frames))
        return NULL;
    const jts_frame *frame = &frames[prologue];
    return prologue == JTS_PROLOGUE_LEAF || arch->frames->plan(frame, &plan) ? frame : NULL;
}
