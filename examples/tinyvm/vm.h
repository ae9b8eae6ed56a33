/* What the parser, the compiler, the collector and the builtins share. */
#ifndef TINYVM_VM_H
#define TINYVM_VM_H

#include "tinyvm.h"

enum {
    MAX_NAME = 64,
    MAX_ERROR = 8192,
    MAX_ARGUMENTS = 4,
    MAX_SLOTS = 120,         /* variables and temporaries of one function */
    MAX_INSTRUCTIONS = 4096, /* of one function */
    MAX_FUNCTIONS = 1024
};

typedef enum opcode {
    OP_ADD, /* these six: slot = operands[0] op operands[1] */
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_AND,
    OP_LESS,
    OP_EQUAL,
    OP_MOVE,         /* slot = operands[0] */
    OP_CALL,         /* slot = functions[target](operands) */
    OP_JUMP,         /* to instructions[target] */
    OP_JUMP_IF_ZERO, /* the same, if operands[0] is 0 */
    OP_RETURN        /* operands[0], through slot 0 */
} opcode;

typedef struct operand {
    bool is_slot;
    uint64_t value; /* a constant, or the number of a slot */
} operand;

typedef struct instruction {
    opcode op;
    uint32_t line;
    unsigned slot, target, operand_count;
    operand operands[MAX_ARGUMENTS];
} instruction;

/* A word that generated code reads or writes. Every target is little-endian, so a 32-bit one uses
 * the low half. */
typedef uint64_t cell;

typedef struct function {
    cell entry; /* every call goes through it, so no code holds the address of other code */
    cell calls_until_hot;
    struct code *code; /* the newest first */
    char name[MAX_NAME];
    uint32_t line; /* of its definition, or of its first use until then */
    unsigned arity, slot_count, instruction_count;
    instruction *instructions;
    tinyvm_native native;
} function;

/* One compilation of a function. It outlives its replacement until no frame returns to it. */
typedef struct code {
    struct code *older;
    jts_addr address;
    size_t capacity;
    jts_site entry_site;
    bool has_frames; /* during a collection */
} code;

/* Lives in the machine's data memory, where generated code can reach it on a simulator too. */
struct tinyvm {
    cell ok; /* generated code returns as soon as it sees this cleared */
    cell stack_left;
    jts_runtime *runtime;
    jts_machine *machine;
    jts_thread *thread;
    const struct backend *backend;
    jts_tier tier;
    unsigned calls_from_c; /* in progress */
    const char *file;
    char error[MAX_ERROR];
    unsigned function_count;
    function functions[MAX_FUNCTIONS];
};

/* The builtins that the compiler calls, by their index in tinyvm.functions. */
enum { BUILTIN_OPTIMIZE, BUILTIN_OVERFLOW };

/* realloc that does not fail. */
void *resize(void *memory, size_t size);

/* Whether the frame is one of this VM's compiled functions. */
bool vm_owns(const tinyvm *vm, const jts_stack_frame *frame);

/* Stops the program and returns false. A `line` of 0 is the line that is running, if one is. */
bool vm_fail(tinyvm *vm, uint32_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* True for JTS_OK; otherwise it fails with jitscope's message. */
bool vm_check(tinyvm *vm, jts_status status);

/* Finds the function or adds an undefined one. NULL when there is no room. */
function *vm_intern(tinyvm *vm, const char *name, uint32_t line);
bool vm_check_arity(tinyvm *vm, uint32_t line, const function *callee, size_t count);

void define_builtins(tinyvm *vm);
void parse_program(tinyvm *vm, const char *source);
bool compile_function(tinyvm *vm, function *compiled, jts_tier tier);

/* Links new code in as the function's newest, and makes it the entry. */
bool allocate_code(tinyvm *vm, function *owner, size_t capacity);

/* Unlinks code from its list, tells jitscope that it is gone, and frees it. */
void free_code(tinyvm *vm, code **link);

#endif
