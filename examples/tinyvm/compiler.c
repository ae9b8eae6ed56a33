/* Both tiers. The baseline tier keeps a frame pointer, holds every slot in its frame and counts its
 * calls. The optimising tier has no frame pointer and holds the first slots in registers.
 *
 * From sp upwards a frame holds outgoing stack arguments, the slots that have no register, and then
 * the frame record or the saved registers.
 */
#include "backend.h"

#include <stdlib.h>

enum {
    MAX_INSTRUCTION_BYTES = 128,
    MAX_FIXED_BYTES = 768, /* of the entry site, the prologue and the epilogue */
    HOOK_STACK_BYTES = 32, /* an exit hook's share of each frame */
    FRAME_ALIGNMENT = 16,
    LABEL_WARM = MAX_INSTRUCTIONS, /* the labels below this one are the instructions */
    LABEL_STACK_CHECKED,
    LABEL_EXIT,
    LABEL_COUNT
};

typedef struct compiler {
    tinyvm *vm;
    function *function;
    const backend *target;
    const encoders *encode;
    jts_tier tier;
    bool is_leaf;
    unsigned register_slots;
    unsigned saved[MAX_VARIABLE_REGISTERS + 1];
    unsigned saved_count;
    uint32_t slots_offset, saved_offset, frame_bytes;
    uint32_t pushed_bytes; /* between the frame and the CFA, by the call and by `enter` */

    jts_site entry_site;
    assembler out;
    uint32_t labels[LABEL_COUNT]; /* like frame steps, they count from the end of the entry site */
    jts_frame_step steps[2 * (MAX_VARIABLE_REGISTERS + 2)];
    size_t step_count;
    jts_line lines[MAX_INSTRUCTIONS + 1];
    size_t line_count;
    uint8_t bytes[];
} compiler;

static void lay_out_frame(compiler *c)
{
    const backend *target = c->target;
    unsigned word = target->word_bytes, slots = c->function->slot_count;
    c->is_leaf = true;
    for (unsigned i = 0; i < c->function->instruction_count; i++)
        c->is_leaf &= c->function->instructions[i].op != OP_CALL;

    c->pushed_bytes = 2 * word;
    if (c->tier == JTS_TIER_OPTIMIZED) {
        c->pushed_bytes = target->link == NO_REGISTER ? word : 0;
        while (c->register_slots < slots && c->register_slots < target->variable_count)
            c->saved[c->saved_count++] = target->variables[c->register_slots++];
        if (target->link != NO_REGISTER && !c->is_leaf)
            c->saved[c->saved_count++] = target->link;
    }
    c->slots_offset = target->stack_arguments ? MAX_ARGUMENTS * word : 0;
    c->saved_offset = c->slots_offset + (slots - c->register_slots) * word;
    c->frame_bytes = c->saved_offset + c->saved_count * word;
    c->frame_bytes += -(c->frame_bytes + c->pushed_bytes) % FRAME_ALIGNMENT;
}

static uint32_t body_offset(const compiler *c)
{
    return c->out.size - c->entry_site.size;
}

/* Says what the instruction just emitted did to the frame. */
static void describe(compiler *c, jts_frame_rule rule, unsigned reg, uint32_t value)
{
    c->steps[c->step_count++] = (jts_frame_step){
        .offset = (int32_t)body_offset(c),
        .rule = rule,
        .reg = reg == c->target->link ? JTS_REG_RETURN : reg,
        .value = (int32_t)value,
    };
}

static void start_line(compiler *c, uint32_t line)
{
    if (line != c->lines[c->line_count - 1].line)
        c->lines[c->line_count++] = (jts_line){.offset = c->out.size, .line = line};
}

static void place_label(compiler *c, unsigned label)
{
    c->labels[label] = body_offset(c);
}

static void emit_jump(compiler *c, unsigned if_zero, unsigned label)
{
    c->encode->jump(&c->out, if_zero, c->entry_site.size + c->labels[label]);
}

static uint32_t slot_offset(const compiler *c, unsigned slot)
{
    return c->slots_offset + (slot - c->register_slots) * c->target->word_bytes;
}

static void read_operand(compiler *c, unsigned reg, operand source)
{
    unsigned value = (unsigned)source.value;
    if (!source.is_slot)
        c->encode->constant(&c->out, reg, value);
    else if (value < c->register_slots)
        c->encode->move(&c->out, reg, c->target->variables[value]);
    else
        c->encode->load(&c->out, reg, c->target->sp, slot_offset(c, value));
}

static void write_slot(compiler *c, unsigned slot, unsigned reg)
{
    if (slot < c->register_slots)
        c->encode->move(&c->out, c->target->variables[slot], reg);
    else
        c->encode->store(&c->out, reg, c->target->sp, slot_offset(c, slot));
}

static void read_cell(compiler *c, unsigned reg, const cell *source)
{
    c->encode->constant(&c->out, reg, (uintptr_t)source);
    c->encode->load(&c->out, reg, reg, 0);
}

static void emit_binary(compiler *c, opcode op, operand right)
{
    read_operand(c, c->target->scratch, right);
    c->encode->binary(&c->out, op);
}

/* Leaves the sum in the result register too. */
static void add_to_cell(compiler *c, cell *counter, int32_t amount)
{
    read_cell(c, c->target->result, counter);
    emit_binary(c, OP_ADD, (operand){.value = amount});
    c->encode->constant(&c->out, c->target->scratch, (uintptr_t)counter);
    c->encode->store(&c->out, c->target->result, c->target->scratch, 0);
}

static unsigned argument_register(const compiler *c, unsigned index)
{
    return c->target->stack_arguments ? c->target->result : c->target->arguments[index];
}

static void pass_argument(compiler *c, unsigned index)
{
    if (c->target->stack_arguments)
        c->encode->store(&c->out, c->target->result, c->target->sp, index * c->target->word_bytes);
}

static void emit_call(compiler *c, unsigned target, const operand *args, unsigned count)
{
    const function *callee = &c->vm->functions[target];
    unsigned index = 0;
    if (callee->native) {
        c->encode->constant(&c->out, argument_register(c, index), (uintptr_t)c->vm);
        pass_argument(c, index++);
    }
    for (unsigned i = 0; i < count; i++) {
        read_operand(c, argument_register(c, index), args[i]);
        pass_argument(c, index++);
    }
    read_cell(c, c->target->scratch, &callee->entry);
    c->encode->call(&c->out);
    read_cell(c, c->target->scratch, &c->vm->ok);
    emit_jump(c, c->target->scratch, LABEL_EXIT);
}

static void emit_instruction(compiler *c, const instruction *next)
{
    unsigned result = c->target->result;
    if (next->op == OP_CALL)
        emit_call(c, next->target, next->operands, next->operand_count);
    else if (next->op != OP_JUMP)
        read_operand(c, result, next->operands[0]);

    switch (next->op) {
    case OP_JUMP:
        emit_jump(c, NO_REGISTER, next->target);
        break;
    case OP_JUMP_IF_ZERO:
        emit_jump(c, result, next->target);
        break;
    case OP_RETURN:
        write_slot(c, 0, result);
        emit_jump(c, NO_REGISTER, LABEL_EXIT);
        break;
    case OP_CALL:
    case OP_MOVE:
        write_slot(c, next->slot, result);
        break;
    default:
        emit_binary(c, next->op, next->operands[1]);
        write_slot(c, next->slot, result);
    }
}

static void emit_prologue(compiler *c)
{
    const backend *target = c->target;
    uint32_t to_cfa = c->frame_bytes + c->pushed_bytes;
    if (c->tier == JTS_TIER_BASELINE)
        c->encode->enter(&c->out);
    c->encode->add_sp(&c->out, -(int32_t)c->frame_bytes);
    describe(c, JTS_FRAME_CFA, target->sp, to_cfa);
    for (unsigned i = 0; i < c->saved_count; i++) {
        uint32_t offset = c->saved_offset + i * target->word_bytes;
        c->encode->store(&c->out, c->saved[i], target->sp, offset);
        describe(c, JTS_FRAME_SAVED, c->saved[i], offset - to_cfa);
    }
    for (unsigned i = 0; i < c->function->arity; i++) {
        if (target->stack_arguments)
            c->encode->load(&c->out, target->result, target->sp, to_cfa + i * target->word_bytes);
        write_slot(c, i, argument_register(c, i));
    }
}

static void emit_epilogue(compiler *c)
{
    const backend *target = c->target;
    read_operand(c, target->result, (operand){.is_slot = true});
    if (c->tier == JTS_TIER_BASELINE) {
        c->encode->leave(&c->out);
        return;
    }
    for (unsigned i = 0; i < c->saved_count; i++) {
        c->encode->load(&c->out, c->saved[i], target->sp, c->saved_offset + i * target->word_bytes);
        describe(c, JTS_FRAME_RESTORED, c->saved[i], 0);
    }
    c->encode->add_sp(&c->out, (int32_t)c->frame_bytes);
    describe(c, JTS_FRAME_CFA, target->sp, c->pushed_bytes);
    c->encode->ret(&c->out);
}

/* Takes from a counter, and calls a builtin with this function once the counter is negative. */
static void emit_countdown(compiler *c, cell *counter, int32_t amount, unsigned builtin,
                           unsigned label_after)
{
    add_to_cell(c, counter, -amount);
    emit_binary(c, OP_LESS, (operand){0});
    emit_jump(c, c->target->result, label_after);
    emit_call(c, builtin, &(operand){.value = (int32_t)(c->function - c->vm->functions)}, 1);
    place_label(c, label_after);
}

/* Jumps take their targets from the pass before, so it takes two. */
static void emit_body(compiler *c)
{
    function *compiled = c->function;
    int32_t stack_bytes = (int32_t)(c->frame_bytes + c->pushed_bytes + HOOK_STACK_BYTES);
    c->out.size = c->entry_site.size;
    c->step_count = 0;
    c->lines[0] = (jts_line){.line = compiled->line};
    c->line_count = 1;

    emit_prologue(c);
    if (!c->is_leaf)
        emit_countdown(c, &c->vm->stack_left, stack_bytes, BUILTIN_OVERFLOW, LABEL_STACK_CHECKED);
    if (c->tier == JTS_TIER_BASELINE && c->vm->options.tier == JTS_TIER_NONE)
        emit_countdown(c, &compiled->calls_until_hot, 1, BUILTIN_OPTIMIZE, LABEL_WARM);
    for (unsigned i = 0; i < compiled->instruction_count; i++) {
        place_label(c, i);
        start_line(c, compiled->instructions[i].line);
        emit_instruction(c, &compiled->instructions[i]);
    }
    place_label(c, LABEL_EXIT);
    if (!c->is_leaf)
        add_to_cell(c, &c->vm->stack_left, stack_bytes);
    emit_epilogue(c);
}

/* Only integer arguments and results are live across a hook. Saying so makes hooks cheaper. */
static bool emit_entry_site(compiler *c, jts_addr address)
{
    jts_site_options options = {.save = JTS_SAVE_DECLARED,
                                .live_at_exit.general = 1u << c->target->result};
    for (unsigned i = 0; i < MAX_ARGUMENTS && !c->target->stack_arguments; i++)
        options.live_at_entry.general |= 1u << c->target->arguments[i];
    return vm_check(c->vm, jts_emit_entry_site(c->vm->runtime, &options, c->bytes,
                                               JTS_SITE_MAX_BYTES, address, &c->entry_site));
}

static bool register_code(const compiler *c, jts_addr address)
{
    jts_frame ready_made = {.prologue = JTS_PROLOGUE_FRAME_POINTER};
    jts_frame step_by_step = {.steps = c->steps, .count = c->step_count};
    jts_code description = {
        .name = c->function->name,
        .address = address,
        .size = c->out.size,
        .tier = c->tier,
        .file = c->vm->file,
        .line = c->function->line,
        .function = (uintptr_t)c->function,
        .frame = c->tier == JTS_TIER_BASELINE ? &ready_made : &step_by_step,
        .entry_site = c->entry_site,
        .lines = c->lines,
        .line_count = c->line_count,
    };
    return vm_check(c->vm, jts_code_added(c->vm->runtime, &description));
}

static bool install(compiler *c, code *made)
{
    if (!emit_entry_site(c, made->address))
        return false;
    made->entry_site = c->entry_site;
    emit_body(c);
    jts_status written =
        jts_machine_write_code(c->vm->machine, made->address, c->bytes, c->out.size);
    return vm_check(c->vm, written) && register_code(c, made->address);
}

/* A site is emitted for its address, so the first pass also measures what to allocate. */
static void generate(compiler *c)
{
    lay_out_frame(c);
    emit_body(c);
    code *made = allocate_code(c->vm, c->out.size + JTS_SITE_MAX_BYTES);
    if (!made)
        return;
    if (!install(c, made)) {
        free_code(c->vm, &made);
        return;
    }
    made->older = c->function->code;
    c->function->code = made;
    c->function->entry = made->address;
    c->function->calls_until_hot = HOT_CALLS;
}

bool compile_function(tinyvm *vm, function *compiled, jts_tier tier)
{
    size_t code_bytes = compiled->instruction_count * MAX_INSTRUCTION_BYTES + MAX_FIXED_BYTES;
    compiler *c = calloc(1, sizeof *c + code_bytes);
    if (!c)
        return vm_fail(vm, 0, "out of memory");
    c->vm = vm;
    c->function = compiled;
    c->tier = tier == JTS_TIER_OPTIMIZED ? tier : JTS_TIER_BASELINE;
    c->target = vm->backend;
    c->encode = &vm->backend->encode;
    c->out = (assembler){.backend = vm->backend, .bytes = c->bytes};

    jts_vm_state before = jts_thread_set_state(vm->thread, JTS_STATE_COMPILER);
    generate(c);
    jts_thread_set_state(vm->thread, before);
    free(c);
    return vm->ok;
}
