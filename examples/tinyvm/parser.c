/* Turns source text into three-address instructions in one pass. After an error every token reads
 * as the end of the file, so the descent unwinds by itself. */
#include "vm.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 200, TIGHTEST = 3 };

typedef struct parser {
    tinyvm *vm;
    const char *rest;
    char token[MAX_NAME]; /* empty at the end of the file */
    uint32_t line;        /* of the token */
    uint32_t used_line;   /* of the token before it */
    unsigned nesting;
    function *function;
    char variables[MAX_SLOTS][MAX_NAME]; /* those in scope take the lowest slots */
    unsigned variable_count;
    unsigned next_slot;
    instruction instructions[MAX_INSTRUCTIONS];
    unsigned count;
} parser;

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static void advance(parser *p)
{
    p->used_line = p->line;
    while (isspace((unsigned char)*p->rest) || *p->rest == '#') {
        p->line += *p->rest == '\n';
        p->rest += *p->rest == '#' ? strcspn(p->rest, "\n") : 1;
    }
    size_t length = 0;
    while (is_word(p->rest[length]))
        length++;
    if (length == 0 && *p->rest)
        length = strchr("<>=!", *p->rest) && p->rest[1] == '=' ? 2 : 1;
    if (length >= MAX_NAME)
        vm_fail(p->vm, p->line, "a name or number has more than %d characters", MAX_NAME - 1);
    else if (length && !isgraph((unsigned char)*p->rest))
        vm_fail(p->vm, p->line, "unexpected byte 0x%02x", (unsigned char)*p->rest);
    snprintf(p->token, MAX_NAME, "%.*s", (int)length, p->rest);
    p->rest += length;
}

static bool at_end(const parser *p)
{
    return !p->vm->ok || !*p->token;
}

static bool accept(parser *p, const char *token)
{
    if (at_end(p) || strcmp(p->token, token) != 0)
        return false;
    advance(p);
    return true;
}

static void fail_expecting(parser *p, const char *quote, const char *wanted)
{
    if (at_end(p))
        vm_fail(p->vm, p->used_line, "expected %s%s%s before the end of the file", quote, wanted,
                quote);
    else
        vm_fail(p->vm, *wanted == ';' ? p->used_line : p->line, "expected %s%s%s before '%s'",
                quote, wanted, quote, p->token);
}

static void expect(parser *p, const char *token)
{
    if (!accept(p, token))
        fail_expecting(p, "'", token);
}

static void expect_name(parser *p, const char *wanted, char name[MAX_NAME])
{
    static const char *const keywords[] = {"fn", "let", "if", "else", "while", "return"};
    bool valid = is_word(*p->token) && !isdigit((unsigned char)*p->token);
    for (size_t i = 0; i < sizeof keywords / sizeof *keywords; i++)
        valid = valid && strcmp(p->token, keywords[i]) != 0;
    if (!valid)
        fail_expecting(p, "", wanted);
    memcpy(name, p->token, MAX_NAME);
    advance(p);
}

static instruction *emit(parser *p, instruction next)
{
    if (p->count == MAX_INSTRUCTIONS) {
        vm_fail(p->vm, p->line, "'%s' has more than %d operations", p->function->name, p->count);
        p->count--;
    }
    next.line = p->used_line;
    p->instructions[p->count] = next;
    return &p->instructions[p->count++];
}

static unsigned new_slot(parser *p)
{
    if (p->next_slot == MAX_SLOTS) {
        vm_fail(p->vm, p->line, "more than %d variables and temporaries", MAX_SLOTS);
        return 0;
    }
    if (p->next_slot == p->function->slot_count)
        p->function->slot_count++;
    return p->next_slot++;
}

/* The result reuses the temporaries from `first_free` up, which held its operands. */
static operand emit_value(parser *p, unsigned first_free, instruction next)
{
    p->next_slot = first_free;
    next.slot = new_slot(p);
    emit(p, next);
    return (operand){.is_slot = true, .value = (int32_t)next.slot};
}

static instruction operation(opcode op, operand left, operand right)
{
    return (instruction){.op = op, .operand_count = 2, .operands = {left, right}};
}

static int32_t find_variable(const parser *p, const char *name)
{
    int32_t slot = (int32_t)p->variable_count - 1;
    while (slot >= 0 && strcmp(p->variables[slot], name) != 0)
        slot--;
    return slot;
}

static unsigned declare_variable(parser *p, const char *name)
{
    p->next_slot = p->variable_count;
    unsigned slot = new_slot(p);
    memcpy(p->variables[slot], name, MAX_NAME);
    p->variable_count = p->next_slot;
    return slot;
}

static bool nest(parser *p)
{
    return ++p->nesting <= MAX_NESTING ||
           vm_fail(p->vm, p->line, "nested more than %d deep", MAX_NESTING);
}

static operand parse_expression(parser *p, int precedence);

/* A variable, a call, or a function as a value, which is its index. */
static operand parse_use(parser *p, const char *name)
{
    int32_t slot = find_variable(p, name);
    if (slot >= 0 && strcmp(p->token, "(") != 0)
        return (operand){.is_slot = true, .value = slot};
    const function *named = vm_intern(p->vm, name, p->used_line);
    unsigned index = named ? (unsigned)(named - p->vm->functions) : 0;
    if (!accept(p, "("))
        return (operand){.value = (int32_t)index};

    unsigned first_free = p->next_slot;
    instruction call = {.op = OP_CALL, .target = index};
    if (!accept(p, ")")) {
        do
            call.operands[call.operand_count++] = parse_expression(p, 0);
        while (call.operand_count < MAX_ARGUMENTS && accept(p, ","));
        if (accept(p, ","))
            vm_fail(p->vm, p->line, "a call has at most %d arguments", MAX_ARGUMENTS);
        expect(p, ")");
    }
    return emit_value(p, first_free, call);
}

static operand parse_number(parser *p)
{
    char *end;
    unsigned long long number = strtoull(p->token, &end, 10);
    if (*end || number > INT32_MAX)
        vm_fail(p->vm, p->line, "'%s' is not a number from 0 to %d", p->token, INT32_MAX);
    advance(p);
    return (operand){.value = (int32_t)number};
}

static operand parse_primary(parser *p)
{
    unsigned first_free = p->next_slot;
    operand value = {0};
    if (!nest(p))
        return value;
    if (accept(p, "(")) {
        value = parse_expression(p, 0);
        expect(p, ")");
    } else if (accept(p, "-")) {
        value = emit_value(p, first_free, operation(OP_SUBTRACT, value, parse_primary(p)));
    } else if (isdigit((unsigned char)*p->token)) {
        value = parse_number(p);
    } else {
        char name[MAX_NAME];
        expect_name(p, "an expression", name);
        value = parse_use(p, name);
    }
    p->nesting--;
    return value;
}

static const struct binary_operator {
    const char *token;
    int precedence;
    opcode op;
    unsigned builtin;
    bool swapped, negated;
} operators[] = {
    {"==", 0, .op = OP_EQUAL},
    {"!=", 0, .op = OP_EQUAL, .negated = true},
    {"<", 0, .op = OP_LESS},
    {"<=", 0, .op = OP_LESS_EQUAL},
    {">", 0, .op = OP_LESS, .swapped = true},
    {">=", 0, .op = OP_LESS_EQUAL, .swapped = true},
    {"&", 1, .op = OP_AND},
    {"+", 2, .op = OP_ADD},
    {"-", 2, .op = OP_SUBTRACT},
    {"*", TIGHTEST, .op = OP_MULTIPLY},
    {"/", TIGHTEST, .op = OP_CALL, .builtin = BUILTIN_DIVIDE},
    {"%", TIGHTEST, .op = OP_CALL, .builtin = BUILTIN_REMAINDER},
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
        operand right = parse_expression(p, found->precedence + 1);
        instruction next =
            found->swapped ? operation(found->op, right, left) : operation(found->op, left, right);
        next.target = found->builtin;
        left = emit_value(p, first_free, next);
        if (found->negated)
            left = emit_value(p, first_free, operation(OP_EQUAL, left, (operand){0}));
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
    char name[MAX_NAME];
    if (accept(p, "return")) {
        parse_operand_of(p, OP_RETURN);
    } else if (accept(p, "let")) {
        expect_name(p, "a name", name);
        expect(p, "=");
        instruction *initialise = parse_operand_of(p, OP_MOVE);
        initialise->slot = declare_variable(p, name);
    } else {
        expect_name(p, "a statement", name);
        int32_t slot = find_variable(p, name);
        if (strcmp(p->token, "(") == 0)
            parse_use(p, name);
        else if (!accept(p, "="))
            fail_expecting(p, "", "'=' or '('");
        else if (slot < 0)
            vm_fail(p->vm, p->used_line, "'%s' is not a variable; declare it with let", name);
        else
            parse_operand_of(p, OP_MOVE)->slot = (unsigned)slot;
    }
    expect(p, ";");
}

static void parse_block(parser *p)
{
    unsigned outer_variables = p->variable_count;
    expect(p, "{");
    nest(p);
    while (!at_end(p) && strcmp(p->token, "}") != 0) {
        p->next_slot = p->variable_count;
        if (accept(p, "if"))
            parse_if(p);
        else if (accept(p, "while"))
            parse_while(p);
        else
            parse_simple_statement(p);
    }
    expect(p, "}");
    p->nesting--;
    p->variable_count = p->next_slot = outer_variables;
}

static void parse_parameters(parser *p)
{
    expect(p, "(");
    if (accept(p, ")"))
        return;
    do {
        char name[MAX_NAME];
        expect_name(p, "a name", name);
        if (find_variable(p, name) >= 0)
            vm_fail(p->vm, p->used_line, "two parameters are named '%s'", name);
        if (declare_variable(p, name) == MAX_ARGUMENTS)
            vm_fail(p->vm, p->used_line, "a function has at most %d parameters", MAX_ARGUMENTS);
    } while (accept(p, ","));
    expect(p, ")");
}

static bool parse_function(parser *p)
{
    char name[MAX_NAME];
    expect(p, "fn");
    expect_name(p, "a name", name);
    function *defined = p->function = vm_intern(p->vm, name, p->used_line);
    if (!defined)
        return false;
    if (defined->instructions || defined->native)
        return vm_fail(p->vm, p->used_line, "'%s' is already defined", name);
    defined->line = p->used_line;
    defined->slot_count = 1; /* the result passes through slot 0 */
    p->count = p->variable_count = 0;
    parse_parameters(p);
    defined->arity = p->variable_count;
    parse_block(p);
    emit(p, (instruction){.op = OP_RETURN});

    defined->instructions = malloc(p->count * sizeof(instruction));
    if (!defined->instructions)
        return vm_fail(p->vm, 0, "out of memory");
    memcpy(defined->instructions, p->instructions, p->count * sizeof(instruction));
    defined->instruction_count = p->count;
    return p->vm->ok;
}

/* A function may be used above its definition, so uses are checked at the end. */
static void check_uses(tinyvm *vm)
{
    for (const function *each = vm->functions; each < vm->functions + vm->function_count; each++)
        if (!each->instructions && !each->native)
            vm_fail(vm, each->line, "'%s' is not defined", each->name);
    for (const function *each = vm->functions; each < vm->functions + vm->function_count; each++)
        for (unsigned i = 0; each->instructions && i < each->instruction_count; i++) {
            const instruction *call = &each->instructions[i];
            if (call->op == OP_CALL)
                vm_check_arity(vm, call->line, &vm->functions[call->target], call->operand_count);
        }
}

bool parse_program(tinyvm *vm, const char *source)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    parser *p = calloc(1, sizeof *p);
    if (!p)
        return vm_fail(vm, 0, "out of memory");
    p->vm = vm;
    p->line = 1;
    p->rest = source + (strncmp(source, byte_order_mark, 3) == 0 ? 3 : 0);
    advance(p);
    while (!at_end(p) && parse_function(p))
        continue;
    free(p);
    check_uses(vm);
    return vm->ok;
}
