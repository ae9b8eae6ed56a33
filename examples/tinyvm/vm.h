/* What the parser, the compiler, the collector and the builtins share. */
#ifndef TINYVM_VM_H
#define TINYVM_VM_H

#include "tinyvm.h"

enum {
    MAX_NAME = 64,
    MAX_CAUSE = 1024,
    MAX_ARGUMENTS = 4,
    MAX_SLOTS = 120,         /* variables and temporaries of one function */
    MAX_INSTRUCTIONS = 4096, /* of one function */
    MAX_FUNCTIONS = 1024,
    STACK_BYTES = 6 << 20,
    HOT_CALLS = 1000
};

typedef enum opcode {
    OP_ADD, /* these seven: slot = operands[0] op operands[1] */
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_AND,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_EQUAL,
    OP_MOVE,         /* slot = operands[0] */
    OP_CALL,         /* slot = functions[target](operands) */
    OP_JUMP,         /* to instructions[target] */
    OP_JUMP_IF_ZERO, /* the same, if operands[0] is 0 */
    OP_RETURN        /* operands[0] */
} opcode;

typedef struct operand {
    bool is_slot;
    int32_t value; /* a constant, or the number of a slot */
} operand;

typedef struct instruction {
    opcode op;
    uint32_t line;
    unsigned slot;
    unsigned target;
    unsigned operand_count;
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
    unsigned arity;
    unsigned slot_count;
    instruction *instructions;
    unsigned instruction_count;
    tinyvm_native native;
} function;

/* One compilation of a function. It outlives its replacement until no frame returns to it. */
typedef struct code {
    struct code *older;
    jts_addr address;
    size_t capacity;
    jts_site entry_site;
    struct root *roots; /* during a collection */
} code;

/* Lives in the machine's data memory, where generated code can reach it on a simulator too. */
struct tinyvm {
    cell ok; /* generated code returns as soon as it sees this cleared */
    cell stack_left;
    jts_runtime *runtime;
    jts_machine *machine;
    jts_thread *thread;
    const struct backend *backend;
    tinyvm_options options;
    unsigned calls_from_c; /* in progress */
    bool loaded;
    char file[FILENAME_MAX];
    char error[FILENAME_MAX + 2 * MAX_CAUSE];
    unsigned function_count;
    function functions[MAX_FUNCTIONS];
};

/* The builtins that the parser and the compiler call, by their index in tinyvm.functions. */
enum { BUILTIN_OPTIMIZE, BUILTIN_DIVIDE, BUILTIN_REMAINDER, BUILTIN_OVERFLOW };

/* Starts a public call. One from outside the program forgets the last error. */
void vm_begin(tinyvm *vm);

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
bool vm_call(tinyvm *vm, const function *callee, const int32_t *args, size_t count,
             int32_t *result);

bool define_builtins(tinyvm *vm);
bool parse_program(tinyvm *vm, const char *source);
bool compile_function(tinyvm *vm, function *compiled, jts_tier tier);

/* NULL on failure. */
code *allocate_code(tinyvm *vm, size_t capacity);

/* Unlinks code from its list, tells jitscope that it is gone, and frees it. */
void free_code(tinyvm *vm, code **link);

#endif
