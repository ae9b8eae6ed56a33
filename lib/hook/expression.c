/* Finds a return address on a side stack in DWARF, for C++ exceptions, backtrace() and debuggers.
 */
#include "hook/hooks.h"

#include "hook/parked.h"

enum {
    SIDE_OP_ADDR = 0x03,
    SIDE_OP_DEREF = 0x06,
    SIDE_OP_CONSTU = 0x10,
    SIDE_OP_DUP = 0x12,
    SIDE_OP_DROP,
    SIDE_OP_OVER,
    SIDE_OP_PICK,
    SIDE_OP_SWAP,
    SIDE_OP_ROT,
    SIDE_OP_AND = 0x1a,
    SIDE_OP_MINUS = 0x1c,
    SIDE_OP_MUL = 0x1e,
    SIDE_OP_PLUS = 0x22,
    SIDE_OP_PLUS_UCONST,
    SIDE_OP_SHR = 0x25,
    SIDE_OP_BRA = 0x28,
    SIDE_OP_EQ,
    SIDE_OP_GE,
    SIDE_OP_GT,
    SIDE_OP_NE = 0x2e,
    SIDE_OP_SKIP,
    SIDE_OP_LIT = 0x30
};

#define SIDE_OPS(out, ...)                                                                         \
    jts_put(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static size_t side_op_branch(jts_writer *out, uint8_t op)
{
    SIDE_OPS(out, op, 0, 0);
    return out->size;
}

static void side_op_link(jts_writer *out, size_t branch, size_t target)
{
    if (out->status == JTS_OK)
        jts_patch_int(out, branch - 2, target - branch, 2);
}

/* stack -> stack call */
static void side_op_first_call(jts_writer *out)
{
    SIDE_OPS(out, SIDE_OP_DUP, SIDE_OP_PLUS_UCONST);
    jts_put_uleb(out, offsetof(jts_side_stack, calls));
}

/* position stack -> position stack call: the last call at or above the position. Positions descend
 * and then are zero. They are halved, since DWARF compares signed numbers. */
static void side_op_search(jts_writer *out)
{
    side_op_first_call(out);
    SIDE_OPS(out, SIDE_OP_CONSTU);
    jts_put_uleb(out, JTS_SIDE_STACK_NATIVE_CALLS / 2 * sizeof(jts_call));
    const size_t halve = out->size;
    /* position stack call step -> position stack call step advances */
    SIDE_OPS(out, SIDE_OP_OVER, SIDE_OP_OVER, SIDE_OP_PLUS, SIDE_OP_DEREF, SIDE_OP_LIT + 1,
             SIDE_OP_SHR, SIDE_OP_PICK, 4, SIDE_OP_LIT + 1, SIDE_OP_SHR, SIDE_OP_GE);
    /* call += step * advances; step /= 2 */
    SIDE_OPS(out, SIDE_OP_OVER, SIDE_OP_MUL, SIDE_OP_SWAP, SIDE_OP_ROT, SIDE_OP_PLUS, SIDE_OP_SWAP,
             SIDE_OP_LIT + 1, SIDE_OP_SHR);
    SIDE_OPS(out, SIDE_OP_DUP, SIDE_OP_LIT + sizeof(jts_call) - 1, SIDE_OP_GT);
    side_op_link(out, side_op_branch(out, SIDE_OP_BRA), halve);
    SIDE_OPS(out, SIDE_OP_DROP);
}

/* The same, to the call at the position or else the end. The calls of a signal handler on a higher
 * stack break the order, and only this finds them. */
static void side_op_scan(jts_writer *out)
{
    side_op_first_call(out);
    const size_t next_call = out->size;
    /* call += 1, while (its position != ours) * its position */
    SIDE_OPS(out, SIDE_OP_PLUS_UCONST, sizeof(jts_call), SIDE_OP_DUP, SIDE_OP_DEREF, SIDE_OP_DUP,
             SIDE_OP_PICK, 4, SIDE_OP_NE, SIDE_OP_MUL);
    side_op_link(out, side_op_branch(out, SIDE_OP_BRA), next_call);
}

/* Tries each side stack. It takes the branch returned with "position stack call" if one has the
 * position, and else goes on with "position". */
static size_t side_op_try_each(jts_writer *out, void (*find)(jts_writer *))
{
    SIDE_OPS(out, SIDE_OP_ADDR);
    jts_put_int(out, jts_address(&jts_native_side_stacks), sizeof(void *));
    const size_t next_stack = out->size;
    SIDE_OPS(out, SIDE_OP_DEREF, SIDE_OP_DUP, SIDE_OP_LIT, SIDE_OP_EQ);
    const size_t no_more = side_op_branch(out, SIDE_OP_BRA);
    find(out);
    SIDE_OPS(out, SIDE_OP_DUP, SIDE_OP_DEREF, SIDE_OP_PICK, 3, SIDE_OP_EQ);
    const size_t found = side_op_branch(out, SIDE_OP_BRA);
    SIDE_OPS(out, SIDE_OP_DROP);
    side_op_link(out, side_op_branch(out, SIDE_OP_SKIP), next_stack);
    side_op_link(out, no_more, out->size);
    SIDE_OPS(out, SIDE_OP_DROP);
    return found;
}

/* position -> its word in the table of parked calls, or else the position. */
static void side_op_find_parked(jts_writer *out)
{
    size_t missing[JTS_PARKED_LEVELS + 1];
    SIDE_OPS(out, SIDE_OP_ADDR);
    jts_put_int(out, jts_address(&jts_parked_root), sizeof(void *));
    for (unsigned level = JTS_PARKED_LEVELS + 1; level--;) {
        SIDE_OPS(out, SIDE_OP_DUP, SIDE_OP_DEREF, SIDE_OP_LIT, SIDE_OP_EQ);
        missing[level] = side_op_branch(out, SIDE_OP_BRA);
        if (!level)
            break;
        /* position word -> position next-word */
        SIDE_OPS(out, SIDE_OP_DEREF, SIDE_OP_OVER, SIDE_OP_CONSTU);
        jts_put_uleb(out, JTS_PARKED_GRAIN_BITS + (level - 1) * JTS_PARKED_NODE_BITS);
        SIDE_OPS(out, SIDE_OP_SHR, SIDE_OP_CONSTU);
        jts_put_uleb(out, (1 << JTS_PARKED_NODE_BITS) - 1);
        SIDE_OPS(out, SIDE_OP_AND, SIDE_OP_LIT + sizeof(jts_addr), SIDE_OP_MUL, SIDE_OP_PLUS);
    }
    SIDE_OPS(out, SIDE_OP_SWAP);
    for (unsigned level = 0; level <= JTS_PARKED_LEVELS; level++)
        side_op_link(out, missing[level], out->size);
    SIDE_OPS(out, SIDE_OP_DROP);
}

/* An expression cannot tell which thread it is on, but only one side stack holds the position. */
void jts_hooks_put_resolve_expression(const jts_runtime *runtime, jts_writer *out)
{
    (void)runtime;
    _Static_assert(offsetof(jts_side_stack, next) == 0 && offsetof(jts_call, position) == 0,
                   "both are read with no offset");
    /* libgcc cannot pick the bottom of its stack, so it works on a copy of the position. */
    SIDE_OPS(out, SIDE_OP_LIT + JTS_THUNK_KEY, SIDE_OP_MINUS, SIDE_OP_DUP);
    const size_t searched = side_op_try_each(out, side_op_search);
    const size_t scanned = side_op_try_each(out, side_op_scan);
    side_op_find_parked(out);
    const size_t not_found = side_op_branch(out, SIDE_OP_SKIP);
    side_op_link(out, searched, out->size);
    side_op_link(out, scanned, out->size);
    SIDE_OPS(out, SIDE_OP_PLUS_UCONST, offsetof(jts_call, return_address), SIDE_OP_ROT,
             SIDE_OP_DROP, SIDE_OP_DROP);
    side_op_link(out, not_found, out->size);
    SIDE_OPS(out, SIDE_OP_SWAP, SIDE_OP_DROP);
}
