/* Makes one stack out of the walked frames, the interpreter's, and what an exit frame recorded. */
#include "sample/state.h"

#include "base/util.h"
#include "stack/stacks.h"

typedef struct sample_stack {
    jts_addr *frames;
    size_t depth;
    size_t inner; /* leading frames that are native */
    size_t entry;
    bool exited; /* those are under an exit frame */
    jts_walk_stop stop;
    const jts_interpreter_frame *interpreted; /* those still to be placed */
    const jts_interpreter_frame *interpreted_end;
} sample_stack;

static void sample_push(sample_stack *stack, jts_addr address)
{
    if (stack->depth < JTS_SAMPLE_MAX_FRAMES)
        stack->frames[stack->depth++] = address;
    else
        stack->stop = JTS_WALK_TOO_DEEP;
}

static bool interpreted_below(const sample_stack *stack, jts_addr position)
{
    return stack->interpreted != stack->interpreted_end && stack->interpreted->position < position;
}

static void push_interpreted_below(sample_stack *stack, jts_addr position)
{
    for (; interpreted_below(stack, position); stack->interpreted++)
        sample_push(stack, stack->interpreted->pc);
}

/* A walk may skip native frames, so the frame around a position need not be the interpreter's. */
static bool can_be_interpreter(jts_runtime *runtime, jts_addr pc)
{
    jts_code_info code;
    return !jts_code_lookup(runtime, pc, &code, NULL, 0) || code.kind == JTS_CODE_BUILTIN;
}

/* Places the interpreter frames up to the end of frame `i`. True if they replace it. */
static bool place_interpreted(jts_runtime *runtime, sample_stack *stack,
                              const jts_stack_capture *walk, size_t i, jts_addr pc)
{
    push_interpreted_below(stack, walk->sps[i]);
    const jts_addr last_end = walk->stop == JTS_WALK_COMPLETE ? UINT64_MAX : 0;
    const jts_addr end = i + 1 < walk->count ? walk->sps[i + 1] : last_end;
    if (!interpreted_below(stack, end) || !can_be_interpreter(runtime, pc))
        return false;
    push_interpreted_below(stack, end);
    return true;
}

/* Returns how many of the walk's first frames are jitscope's own. */
static size_t walk_from_origin(jts_runtime *runtime, const jts_sample_origin *origin,
                               jts_stack_capture *walk)
{
    size_t own = 0;
    if (origin->regs || origin->sp)
        jts_stacks_capture(runtime, origin->regs, walk);
    else
        walk->stop = runtime->machine->guest ? JTS_WALK_COMPLETE : JTS_WALK_OUT_OF_BOUNDS;
    while (!origin->regs && own < walk->count && walk->sps[own] < origin->sp)
        own++;
    if (own < walk->count)
        return own;
    walk->pcs[0] = origin->pc;
    walk->count = walk->native_count = 1;
    if (walk->sps)
        walk->sps[0] = 0;
    return 0;
}

static sample_stack compose_stack(jts_thread *thread, const jts_sample_origin *origin,
                                  jts_sample_space *space)
{
    jts_runtime *runtime = thread->sampler->runtime;
    const jts_interpreter interpreter = thread->interpreter;
    const size_t room = JTS_COUNT(space->interpreted);
    const size_t told =
        interpreter ? interpreter(space->interpreted, room, thread->interpreter_user) : 0;
    jts_stack_capture walk = {.pcs = space->pcs,
                              .sps = told || !origin->regs ? space->sps : NULL,
                              .limit = JTS_WALK_MOST_FRAMES};
    const size_t first = walk_from_origin(runtime, origin, &walk);
    sample_stack stack = {.frames = space->frames + 1,
                          .stop = walk.stop,
                          .interpreted = space->interpreted,
                          .interpreted_end = space->interpreted + JTS_MIN(told, room)};
    for (size_t i = first; i < walk.count; i++) {
        const jts_addr pc = i ? walk.pcs[i] - 1 : walk.pcs[i];
        if (told && place_interpreted(runtime, &stack, &walk, i, pc))
            continue;
        const bool all_native = stack.inner == stack.depth;
        if (i == walk.native_count && walk.c_function && all_native && stack.depth) {
            if (!walk.c_function_walked)
                sample_push(&stack, walk.c_function);
            stack.inner = stack.depth;
            stack.entry = stack.depth - 1;
            stack.exited = true;
        }
        sample_push(&stack, pc);
        if (i < walk.native_count && all_native)
            stack.inner = stack.depth;
    }
    push_interpreted_below(&stack, UINT64_MAX);
    return stack;
}

static jts_addr running_callback(const jts_thread *thread, jts_vm_state state)
{
    const jts_addr mode_bits = thread->sampler->runtime->arch->mode_bits;
    return state == JTS_STATE_EXTERNAL ? thread->callback & ~mode_bits : 0;
}

void jts_sample_tick(jts_thread *thread, const jts_sample_origin *origin, jts_tick *tick)
{
    sample_stack stack = compose_stack(thread, origin, &thread->tick_space);
    tick->state = thread->state;
    tick->callback = running_callback(thread, tick->state);
    if (tick->callback) {
        /* It stands for all the native frames, so one is left for it to replace. */
        const jts_addr pc = stack.frames[0];
        stack.frames = stack.frames + stack.inner - 1;
        stack.frames[0] = pc;
        stack.depth = JTS_MIN(stack.depth - stack.inner + 1, JTS_SAMPLE_MAX_FRAMES);
        stack.entry = 0;
    }
    tick->stop = stack.stop;
    tick->frames = stack.frames;
    tick->depth = stack.depth;
    tick->entry = stack.entry;
}

jts_sample_origin jts_sample_caller(const jts_thread *thread, jts_regs *guest, const void *pc,
                                    const void *sp)
{
    jts_machine *machine = thread->sampler->runtime->machine;
    if (!machine->guest)
        return (jts_sample_origin){.pc = jts_address(pc), .sp = jts_address(sp)};
    return (jts_sample_origin){.regs = machine->guest->regs(machine, guest) ? guest : NULL,
                               .pc = jts_address(pc)};
}

__attribute__((noinline)) jts_sample jts_thread_sample(jts_thread *thread, const jts_regs *regs,
                                                       jts_addr *frames, size_t limit)
{
    jts_sample sample = {.state = thread->state, .stop = JTS_WALK_TOO_DEEP};
    sample.callback = running_callback(thread, sample.state);
    if (!limit || atomic_exchange(&thread->sample_space_taken, true))
        return sample;
    jts_regs guest;
    const jts_sample_origin origin = regs ? (jts_sample_origin){.regs = regs, .pc = regs->pc}
                                          : JTS_SAMPLE_CALLER(thread, &guest);
    const sample_stack stack = compose_stack(thread, &origin, &thread->sample_space);
    const size_t skipped = stack.exited ? stack.inner : 0;
    sample.count = JTS_MIN(stack.depth - skipped, limit);
    if (sample.count == stack.depth - skipped)
        sample.stop = stack.stop;
    memcpy(frames, stack.frames + skipped, sample.count * sizeof *frames);
    atomic_store(&thread->sample_space_taken, false);
    return sample;
}
