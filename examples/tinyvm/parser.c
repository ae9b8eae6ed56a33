/* Turns source text into three-address instructions in one pass. */
#include "vm.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 200 };

typedef struct parser {
    tinyvm *vm;
    jmp_buf failed;
    const char *rest;
    char token[MAX_NAME]; /* empty at the end of the file */
    char used[MAX_NAME];  /* the token before it */
    uint32_t line, used_line;
    function *function;
    char variables[MAX_SLOTS][MAX_NAME]; /* those in scope take the lowest slots */
    unsigned variable_count, next_slot, nesting, count;
    instruction instructions[MAX_INSTRUCTIONS];
} parser;

#define FAIL(p, line, ...) (vm_fail((p)->vm, line, __VA_ARGS__), longjmp((p)->failed, 1))

static void advance(parser *p)
{
    memcpy(p->used, p->token, MAX_NAME);
    p->used_line = p->line;
    while (isspace((unsigned char)*p->rest) || *p->rest == '#') {
        p->line += *p->rest == '\n' || (*p->rest == '\r' && p->rest[1] != '\n');
        p->rest += *p->rest == '#' ? strcspn(p->rest, "\r\n") : 1;
    }
    size_t length = 0;
    while (isalnum((unsigned char)p->rest[length]) || p->rest[length] == '_')
        length++;
    if (length == 0 && *p->rest)
        length = strchr("<>=!", *p->rest) && p->rest[1] == '=' ? 2 : 1;
    if (length >= MAX_NAME)
        FAIL(p, p->line, "a name or number has more than %d characters", MAX_NAME - 1);
    if (length && !isgraph((unsigned char)*p->rest))
        FAIL(p, p->line, "unexpected byte 0x%02x", (unsigned char)*p->rest);
    snprintf(p->token, MAX_NAME, "%.*s", (int)length, p->rest);
    p->rest += length;
}

static bool accept(parser *p, const char *token)
{
    bool found = strcmp(p->token, token) == 0;
    if (found)
        advance(p);
    return found;
}

static _Noreturn void fail_expecting(parser *p, const char *quote, const char *wanted)
{
    if (!*p->token)
        FAIL(p, p->used_line, "expected %s%s%s before the end of the file", quote, wanted, quote);
    FAIL(p, *wanted == ';' ? p->used_line : p->line, "expected %s%s%s before '%s'", quote, wanted,
         quote, p->token);
}

static void expect(parser *p, const char *token)
{
    if (!accept(p, token))
        fail_expecting(p, "'", token);
}

/* Leaves the name in p->used, and returns the slot of the variable that has it, or else -1. */
static int expect_name(parser *p, const char *wanted)
{
    char spaced[MAX_NAME + 2];
    snprintf(spaced, sizeof spaced, " %s ", p->token);
    if ((!isalpha((unsigned char)*p->token) && *p->token != '_') ||
        strstr(" fn let if else while return ", spaced))
        fail_expecting(p, "", wanted);
    advance(p);
    int slot = (int)p->variable_count - 1;
    while (slot >= 0 && strcmp(p->variables[slot], p->used) != 0)
        slot--;
    return slot;
}

static function *used_function(parser *p)
{
    function *named = vm_intern(p->vm, p->used, p->used_line);
    if (!named)
        longjmp(p->failed, 1);
    return named;
}

static instruction *emit(parser *p, instruction next)
{
    if (p->count == MAX_INSTRUCTIONS)
        FAIL(p, p->line, "'%s' has more than %d operations", p->function->name, p->count);
    next.line = p->used_line;
    p->instructions[p->count] = next;
    return &p->instructions[p->count++];
}

/* Takes a slot, and frees those above it. */
static unsigned take_slot(parser *p, unsigned slot)
{
    if (slot == MAX_SLOTS)
        FAIL(p, p->line, "more than %d variables and temporaries", MAX_SLOTS);
    p->next_slot = slot + 1;
    if (p->function->slot_count < p->next_slot)
        p->function->slot_count = p->next_slot;
    return slot;
}

/* The result reuses the temporaries from `first_free` up, which held its operands. */
static operand emit_value(parser *p, unsigned first_free, instruction next)
{
    next.slot = take_slot(p, first_free);
    return (operand){.is_slot = true, .value = emit(p, next)->slot};
}

static unsigned declare_variable(parser *p, const char *name)
{
    memcpy(p->variables[take_slot(p, p->variable_count)], name, MAX_NAME);
    return p->variable_count++;
}

static void nest(parser *p)
{
    if (++p->nesting > MAX_NESTING)
        FAIL(p, p->line, "nested more than %d deep", MAX_NESTING);
}

static operand parse_expression(parser *p, int precedence);

/* After a name: a variable, a call, or a function as a value, which is its index. */
static operand parse_use(parser *p, int slot)
{
    if (slot >= 0 && *p->token != '(')
        return (operand){.is_slot = true, .value = (uint64_t)slot};
    unsigned first_free = p->next_slot;
    instruction call = {.op = OP_CALL, .target = (unsigned)(used_function(p) - p->vm->functions)};
    if (!accept(p, "("))
        return (operand){.value = call.target};
    for (bool more = *p->token != ')'; more; more = accept(p, ",")) {
        if (call.operand_count == MAX_ARGUMENTS)
            FAIL(p, p->line, "a call has at most %d arguments", MAX_ARGUMENTS);
        call.operands[call.operand_count++] = parse_expression(p, 0);
    }
    expect(p, ")");
    return emit_value(p, first_free, call);
}

static operand parse_primary(parser *p)
{
    unsigned first_free = p->next_slot;
    operand value = {0};
    nest(p);
    if (accept(p, "(")) {
        value = parse_expression(p, 0);
        expect(p, ")");
    } else if (accept(p, "-")) {
        instruction negate = {.op = OP_SUBTRACT, .operands = {value, parse_primary(p)}};
        value = emit_value(p, first_free, negate);
    } else if (isdigit((unsigned char)*p->token)) {
        char *end;
        value.value = strtoull(p->token, &end, 10);
        if (*end || value.value > INT32_MAX)
            FAIL(p, p->line, "'%s' is not a number from 0 to %d", p->token, INT32_MAX);
        advance(p);
    } else {
        value = parse_use(p, expect_name(p, "an expression"));
    }
    p->nesting--;
    return value;
}

enum { SWAPPED = 1, NEGATED = 2 };

static const struct binary_operator {
    const char *token;
    int precedence;
    opcode op;
    unsigned form;
} operators[] = {
    {"==", 0, OP_EQUAL, 0},     {"!=", 0, OP_EQUAL, NEGATED},
    {"<", 0, OP_LESS, 0},       {">=", 0, OP_LESS, NEGATED},
    {">", 0, OP_LESS, SWAPPED}, {"<=", 0, OP_LESS, SWAPPED | NEGATED},
    {"&", 1, OP_AND, 0},        {"+", 2, OP_ADD, 0},
    {"-", 2, OP_SUBTRACT, 0},   {"*", 3, OP_MULTIPLY, 0},
    {"/", 3, OP_CALL, 0},       {"%", 3, OP_CALL, 0},
};

static const struct binary_operator *accept_operator(parser *p, int precedence)
{
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
        if (operators[i].precedence >= precedence && accept(p, operators[i].token))
            return &operators[i];
    return NULL;
}

static operand parse_expression(parser *p, int precedence)
{
    unsigned first_free = p->next_slot;
    operand left = parse_primary(p);
    for (const struct binary_operator *found; (found = accept_operator(p, precedence));) {
        instruction next = {.op = found->op, .operand_count = 2};
        if (found->op == OP_CALL)
            next.target = (unsigned)(used_function(p) - p->vm->functions);
        next.operands[found->form & SWAPPED] = left;
        next.operands[!(found->form & SWAPPED)] = parse_expression(p, found->precedence + 1);
        left = emit_value(p, first_free, next);
        if (found->form & NEGATED)
            left = emit_value(p, first_free, (instruction){.op = OP_EQUAL, .operands = {left}});
    }
    return left;
}

static instruction *parse_operand_of(parser *p, opcode op)
{
    return emit(p, (instruction){.op = op, .operands = {parse_expression(p, 0)}});
}

static void parse_block(parser *p);

static void parse_if(parser *p)
{
    instruction *skip = parse_operand_of(p, OP_JUMP_IF_ZERO);
    parse_block(p);
    if (strcmp(p->token, "else") == 0) {
        instruction *skip_else = emit(p, (instruction){.op = OP_JUMP});
        skip->target = p->count;
        skip = skip_else;
        advance(p);
        (accept(p, "if") ? parse_if : parse_block)(p);
    }
    skip->target = p->count;
}

static void parse_while(parser *p)
{
    instruction repeat = {.op = OP_JUMP, .target = p->count};
    instruction *leave = parse_operand_of(p, OP_JUMP_IF_ZERO);
    parse_block(p);
    emit(p, repeat);
    leave->target = p->count;
}

static void parse_simple_statement(parser *p)
{
    bool declares = accept(p, "let");
    int slot = expect_name(p, declares ? "a name" : "a statement");
    char name[MAX_NAME];
    memcpy(name, p->used, MAX_NAME);
    if (!declares && *p->token == '(') {
        parse_use(p, slot);
        return;
    }
    expect(p, "=");
    if (!declares && slot < 0)
        FAIL(p, p->used_line, "'%s' is not a variable; declare it with let", name);
    instruction *assign = parse_operand_of(p, OP_MOVE);
    assign->slot = declares ? declare_variable(p, name) : (unsigned)slot;
}

static void parse_block(parser *p)
{
    unsigned outer_variables = p->variable_count;
    expect(p, "{");
    nest(p);
    while (*p->token && *p->token != '}') {
        p->next_slot = p->variable_count;
        if (accept(p, "if")) {
            parse_if(p);
        } else if (accept(p, "while")) {
            parse_while(p);
        } else if (accept(p, "return")) {
            parse_operand_of(p, OP_RETURN);
            expect(p, ";");
        } else {
            parse_simple_statement(p);
            expect(p, ";");
        }
    }
    expect(p, "}");
    p->nesting--;
    p->variable_count = p->next_slot = outer_variables;
}

static void parse_function(parser *p)
{
    p->count = p->variable_count = 0;
    expect(p, "fn");
    expect_name(p, "a name");
    function *defined = p->function = used_function(p);
    if (defined->instructions || defined->native)
        FAIL(p, p->used_line, "'%s' is already defined", p->used);
    defined->line = p->used_line;
    defined->slot_count = 1; /* for the result */
    expect(p, "(");
    for (bool more = *p->token != ')'; more; more = accept(p, ",")) {
        if (expect_name(p, "a name") >= 0)
            FAIL(p, p->used_line, "two parameters are named '%s'", p->used);
        if (declare_variable(p, p->used) == MAX_ARGUMENTS)
            FAIL(p, p->used_line, "a function has at most %d parameters", MAX_ARGUMENTS);
    }
    expect(p, ")");
    defined->arity = p->variable_count;
    parse_block(p);
    emit(p, (instruction){.op = OP_RETURN});

    size_t size = p->count * sizeof(instruction);
    defined->instructions = memcpy(resize(NULL, size), p->instructions, size);
    defined->instruction_count = p->count;
}

void parse_program(tinyvm *vm, const char *source)
{
    parser *p = memset(resize(NULL, sizeof *p), 0, sizeof *p);
    p->vm = vm;
    p->line = 1;
    p->rest = source + (strncmp(source, "\xef\xbb\xbf", 3) == 0 ? 3 : 0); /* a byte order mark */
    if (!setjmp(p->failed))
        for (advance(p); *p->token;)
            parse_function(p);
    free(p);
    /* A function may be used above its definition. */
    for (const function *each = vm->functions; each < vm->functions + vm->function_count; each++)
        if (!each->instructions && !each->native)
            vm_fail(vm, each->line, "'%s' is not defined", each->name);
}
