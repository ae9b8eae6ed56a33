/* The code registry: what the JIT has generated, and where it is now. */
#ifndef JITSCOPE_CODE_H
#define JITSCOPE_CODE_H

#include <jitscope/frame.h>
#include <jitscope/hook.h>

typedef enum jts_code_kind {
    JTS_CODE_FUNCTION,
    JTS_CODE_STUB,
    JTS_CODE_BUILTIN,
    JTS_CODE_REGEXP,
    JTS_CODE_CALLBACK, /* a C function, named as the guest language knows it */
    JTS_CODE_GETTER,
    JTS_CODE_SETTER,
    JTS_CODE_HOOK_STUB /* jitscope's own: walks pass through it and yield no frame */
} jts_code_kind;

typedef enum jts_tier {
    JTS_TIER_NONE,
    JTS_TIER_INTERPRETED,
    JTS_TIER_BASELINE,
    JTS_TIER_MIDDLE,
    JTS_TIER_OPTIMIZED
} jts_tier;

/* Code from `offset` up to the next entry's belongs to `line`, which counts from 1. Inside an
 * inlined range it is a line of the innermost inlined function. */
typedef struct jts_line {
    uint32_t offset;
    uint32_t line;
} jts_line;

/* Whose code it is. Any value but these two is an origin of the embedder's choice. */
typedef uint64_t jts_token;
#define JTS_TOKEN_NONE ((jts_token)0)     /* visible to all */
#define JTS_TOKEN_INHERIT ((jts_token)-1) /* its caller's */

enum { JTS_INLINED_MAX_DEPTH = 256 };

/* Code of another function within this one. Ranges nest, and of two that cover the same bytes the
 * outer comes first. Events list them by ascending offset, each before those inside it. */
typedef struct jts_inlined {
    uint32_t offset;
    uint32_t size;
    const char *name;
    const char *file;
    uint32_t line;      /* of its definition */
    uint32_t call_line; /* of the call, in the function around it */
    jts_token token;    /* default: that of the function around it */
} jts_inlined;

/* Only name, address and size are required. */
typedef struct jts_code {
    const char *name;
    jts_addr address; /* the first byte, so without ARM's Thumb bit */
    size_t size;
    jts_code_kind kind;
    jts_tier tier;
    const char *file;
    uint32_t line;
    bool thumb;
    /* Any nonzero value that all tiers of one function share, such as its object's address. */
    jts_addr function;
    jts_token token;
    /* NULL: the walker follows a frame pointer if the code sets one up, and no unwind data is made.
     */
    const jts_frame *frame;
    jts_site entry_site;
    const jts_line *lines; /* by ascending offset */
    size_t line_count;
    const jts_inlined *inlined;
    size_t inlined_count;
} jts_code;

/* Call it after the code is written and before it runs. It evicts the code that it overlaps. */
JTS_API jts_status jts_code_added(jts_runtime *runtime, const jts_code *code);

/* Registers a whole module, with one write to each file for hundreds of functions. On an error,
 * none of it is added. */
JTS_API jts_status jts_code_added_batch(jts_runtime *runtime, const jts_code *codes, size_t count);

/* `from` and `address` are first bytes. Both are refused from inside a hook. A collector that
 * copies code calls jts_code_will_move, from <jitscope/sink.h>, before the copy. */
JTS_API jts_status jts_code_moved(jts_runtime *runtime, jts_addr from, jts_addr to);
JTS_API jts_status jts_code_removed(jts_runtime *runtime, jts_addr address);

/* The identity in jts_code.function has itself moved. It need not have any code at present. */
JTS_API jts_status jts_function_moved(jts_runtime *runtime, jts_addr from, jts_addr to);

typedef struct jts_code_info {
    uint64_t id; /* counts from 1, survives moves, and is never reused in a runtime */
    jts_addr address;
    size_t size;
    jts_code_kind kind;
    jts_tier tier;
    jts_addr function;
    uint32_t line; /* of the address looked up, as jts_code_line_at gives it */
} jts_code_info;

/* Finds the code that holds `address`, and copies as much of its name as fits. `info` and `name`
 * may be NULL. Signal-safe. */
JTS_API bool jts_code_lookup(jts_runtime *runtime, jts_addr address, jts_code_info *info,
                             char *name, size_t name_capacity);

/* Whether any code lies in the range. A listener may call it. */
JTS_API bool jts_code_overlaps(jts_runtime *runtime, jts_addr address, size_t size);

/* The line of the byte at `offset`. Where the table says nothing it is the function's own line,
 * which may be 0. Signal-safe. */
JTS_API uint32_t jts_code_line_at(const jts_code *code, size_t offset);

/* Stores the inlined ranges that hold `offset`, outermost first, and returns how many it stored.
 * The ranges must be in the order that events give. Signal-safe. */
JTS_API size_t jts_code_inlined_at(const jts_code *code, size_t offset, const jts_inlined **chain,
                                   size_t capacity);

#endif
