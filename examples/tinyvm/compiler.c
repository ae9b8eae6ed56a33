/* Both tiers. The baseline tier keeps a frame pointer, holds every slot in its frame and counts its
 * calls. The optimising tier has no frame pointer and holds the first slots in registers.
 *
 * From sp upwards a frame holds outgoing stack arguments, the slots that have no register, and then
 * the frame record or the saved registers.
 */
#include "backend.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_INSTRUCTION_BYTES = 128,
    MAX_FIXED_BYTES = 768, /* of the entry site, the prologue and the epilogue */
    HOOK_STACK_BYTES = 32, /* an exit hook's share of each frame */
    FRAME_ALIGNMENT = 16,
    HOT_CALLS = 1000,
    LABEL_WARM = MAX_INSTRUCTIONS, /* the labels below this one are the instructions */
    LABEL_STACK_CHECKED,
    LABEL_EXIT,
    LABEL_COUNT
};

typedef struct compiler {
    tinyvm *vm;
    function *function;
    const backend *target;
    jts_tier tier;
    bool is_leaf;
    unsigned register_slots;
    unsigned saved[MAX_VARIABLE_REGISTERS + 1], saved_count;
    uint32_t slots_offset, saved_offset, frame_bytes;
    uint32_t pushed_bytes; /* between the frame and the CFA, by the call and by `enter` */

    jts_site entry_site;
    assembler out;
    uint32_t labels[LABEL_COUNT];
    jts_frame_step steps[2 * (MAX_VARIABLE_REGISTERS + 2)];
    jts_line lines[MAX_INSTRUCTIONS + 1];
    size_t step_count, line_count;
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

/* Says what the instruction just emitted did to the frame. */
static void describe(compiler *c, jts_frame_rule rule, unsigned reg, uint32_t value)
{
    int32_t offset = (int32_t)(c->out.size - c->entry_site.size);
    reg = reg == c->target->link ? JTS_REG_RETURN : reg;
    c->steps[c->step_count++] = (jts_frame_step){offset, rule, reg, (int32_t)value};
}

static void emit_sequence(compiler *c, const sequence instructions)
{
    while (*instructions)
        c->target->encode.put(&c->out, *instructions++);
}

static void emit_jump(compiler *c, unsigned if_zero, unsigned label)
{
    c->target->encode.jump(&c->out, if_zero, c->labels[label]);
}

static void stack_word(compiler *c, direction way, unsigned reg, uint32_t offset, unsigned index)
{
    offset += index * c->target->word_bytes;
    c->target->encode.transfer(&c->out, way, reg, c->target->sp, offset);
}

static void slot_word(compiler *c, direction way, unsigned reg, unsigned slot)
{
    if (slot >= c->register_slots)
        stack_word(c, way, reg, c->slots_offset, slot - c->register_slots);
    else if (way == LOAD)
        c->target->encode.move(&c->out, reg, c->target->variables[slot]);
    else
        c->target->encode.move(&c->out, c->target->variables[slot], reg);
}

static void cell_word(compiler *c, direction way, unsigned reg, const cell *address)
{
    c->target->encode.constant(&c->out, c->target->scratch, (uintptr_t)address);
    c->target->encode.transfer(&c->out, way, reg, c->target->scratch, 0);
}

static void read_operand(compiler *c, unsigned reg, operand source)
{
    if (source.is_slot)
        slot_word(c, LOAD, reg, (unsigned)source.value);
    else
        c->target->encode.constant(&c->out, reg, source.value);
}

static void emit_binary(compiler *c, opcode op, operand right)
{
    read_operand(c, c->target->scratch, right);
    if (op < OP_LESS)
        c->target->encode.put(&c->out, c->target->arithmetic[op]);
    else
        emit_sequence(c, c->target->compare[op - OP_LESS]);
}

/* Leaves the new value in the result register too. */
static void update_cell(compiler *c, cell *counter, opcode op, uint32_t amount)
{
    cell_word(c, LOAD, c->target->result, counter);
    emit_binary(c, op, (operand){.value = amount});
    cell_word(c, STORE, c->target->result, counter);
}

static void pass_argument(compiler *c, unsigned index, operand argument)
{
    read_operand(c, c->target->arguments[index], argument);
    if (c->target->stack_arguments)
        stack_word(c, STORE, c->target->arguments[index], 0, index);
}

static void emit_call(compiler *c, const function *callee, const operand *args)
{
    unsigned index = 0;
    if (callee->native)
        pass_argument(c, index++, (operand){.value = (uintptr_t)c->vm});
    for (unsigned i = 0; i < callee->arity; i++)
        pass_argument(c, index++, args[i]);
    cell_word(c, LOAD, c->target->scratch, &callee->entry);
    emit_sequence(c, c->target->call);
    cell_word(c, LOAD, c->target->scratch, &c->vm->ok);
    emit_jump(c, c->target->scratch, LABEL_EXIT);
}

static void emit_instruction(compiler *c, const instruction *next)
{
    unsigned result = c->target->result;
    if (next->line != c->lines[c->line_count - 1].line)
        c->lines[c->line_count++] = (jts_line){.offset = c->out.size, .line = next->line};

    if (next->op == OP_CALL) {
        const function *callee = &c->vm->functions[next->target];
        vm_check_arity(c->vm, next->line, callee, next->operand_count);
        emit_call(c, callee, next->operands);
    } else if (next->op != OP_JUMP) {
        read_operand(c, result, next->operands[0]);
    }
    if (next->op < OP_MOVE)
        emit_binary(c, next->op, next->operands[1]);

    if (next->op == OP_JUMP || next->op == OP_JUMP_IF_ZERO)
        emit_jump(c, next->op == OP_JUMP ? NO_REGISTER : result, next->target);
    else
        slot_word(c, STORE, result, next->slot);
    if (next->op == OP_RETURN)
        emit_jump(c, NO_REGISTER, LABEL_EXIT);
}

static void emit_prologue(compiler *c)
{
    const backend *target = c->target;
    uint32_t to_cfa = c->frame_bytes + c->pushed_bytes;
    if (c->tier == JTS_TIER_BASELINE)
        emit_sequence(c, target->enter);
    target->encode.add_sp(&c->out, -(int32_t)c->frame_bytes);
    describe(c, JTS_FRAME_CFA, target->sp, to_cfa);
    for (unsigned i = 0; i < c->saved_count; i++) {
        stack_word(c, STORE, c->saved[i], c->saved_offset, i);
        describe(c, JTS_FRAME_SAVED, c->saved[i],
                 c->saved_offset + i * target->word_bytes - to_cfa);
    }
    for (unsigned i = 0; i < c->function->arity; i++) {
        if (target->stack_arguments)
            stack_word(c, LOAD, target->arguments[i], to_cfa, i);
        slot_word(c, STORE, target->arguments[i], i);
    }
}

static void emit_epilogue(compiler *c)
{
    slot_word(c, LOAD, c->target->result, 0);
    if (c->tier == JTS_TIER_BASELINE) {
        emit_sequence(c, c->target->leave);
        return;
    }
    for (unsigned i = 0; i < c->saved_count; i++) {
        stack_word(c, LOAD, c->saved[i], c->saved_offset, i);
        describe(c, JTS_FRAME_RESTORED, c->saved[i], 0);
    }
    c->target->encode.add_sp(&c->out, (int32_t)c->frame_bytes);
    describe(c, JTS_FRAME_CFA, c->target->sp, c->pushed_bytes);
    emit_sequence(c, c->target->ret);
}

/* Takes from a counter, and calls a builtin with this function once the counter is negative. */
static void emit_countdown(compiler *c, cell *counter, uint32_t amount, unsigned builtin,
                           unsigned label_after)
{
    const operand self[MAX_ARGUMENTS] = {{.value = (uint64_t)(c->function - c->vm->functions)}};
    update_cell(c, counter, OP_SUBTRACT, amount);
    emit_binary(c, OP_LESS, (operand){0});
    emit_jump(c, c->target->result, label_after);
    emit_call(c, &c->vm->functions[builtin], self);
    c->labels[label_after] = c->out.size;
}

/* Jumps take their targets from the pass before, so it takes two. */
static void emit_body(compiler *c)
{
    function *compiled = c->function;
    uint32_t stack_bytes = c->frame_bytes + c->pushed_bytes + HOOK_STACK_BYTES;
    c->out.size = c->entry_site.size;
    c->step_count = 0;
    c->lines[0] = (jts_line){.line = compiled->line};
    c->line_count = 1;

    emit_prologue(c);
    if (!c->is_leaf)
        emit_countdown(c, &c->vm->stack_left, stack_bytes, BUILTIN_OVERFLOW, LABEL_STACK_CHECKED);
    if (c->tier == JTS_TIER_BASELINE && c->vm->tier == JTS_TIER_NONE)
        emit_countdown(c, &compiled->calls_until_hot, 1, BUILTIN_OPTIMIZE, LABEL_WARM);
    for (unsigned i = 0; i < compiled->instruction_count; i++) {
        c->labels[i] = c->out.size;
        emit_instruction(c, &compiled->instructions[i]);
    }
    c->labels[LABEL_EXIT] = c->out.size;
    if (!c->is_leaf)
        update_cell(c, &c->vm->stack_left, OP_ADD, stack_bytes);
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

/* A site is emitted for its address, so one more pass first measures what to allocate. */
static bool generate(compiler *c)
{
    lay_out_frame(c);
    emit_body(c);
    if (!allocate_code(c->vm, c->function, c->out.size + JTS_SITE_MAX_BYTES) ||
        !emit_entry_site(c, c->function->entry))
        return false;
    c->function->code->entry_site = c->entry_site;
    c->function->calls_until_hot = HOT_CALLS;
    emit_body(c);
    emit_body(c);
    return vm_check(c->vm, jts_machine_write_code(c->vm->machine, c->function->entry, c->bytes,
                                                  c->out.size)) &&
           register_code(c, c->function->entry);
}

bool compile_function(tinyvm *vm, function *compiled, jts_tier tier)
{
    jts_vm_state before = jts_thread_set_state(vm->thread, JTS_STATE_COMPILER);
    size_t code_bytes = compiled->instruction_count * MAX_INSTRUCTION_BYTES + MAX_FIXED_BYTES;
    compiler *c = memset(resize(NULL, sizeof *c + code_bytes), 0, sizeof *c);
    c->vm = vm;
    c->function = compiled;
    c->tier = tier == JTS_TIER_OPTIMIZED ? tier : JTS_TIER_BASELINE;
    c->target = vm->backend;
    c->out = (assembler){.backend = vm->backend, .bytes = c->bytes};
    bool ok = generate(c);
    free(c);
    jts_thread_set_state(vm->thread, before);
    return ok;
}
