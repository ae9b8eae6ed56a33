/* Function entry and exit hooks, and the sites that a JIT emits to reach them. */
#ifndef JITSCOPE_HOOK_H
#define JITSCOPE_HOOK_H

#include <jitscope/frame.h>

/* `function` is the function's first byte. `return_addr_location` is the stack word that holds the
 * address in the function's caller; writing to it diverts the return. On every ISA it is the word
 * just below the stack pointer that the caller had before its call. */
typedef void (*jts_entry_hook)(uintptr_t function, uintptr_t return_addr_location, void *user);

typedef enum jts_exit_kind { JTS_EXIT_RETURNED, JTS_EXIT_UNWOUND } jts_exit_kind;

/* `function` is the function's first byte now, or 0 if it has been removed since its entry. */
typedef void (*jts_exit_hook)(uintptr_t function, jts_exit_kind kind, void *user);

/* Hooks do not stack: setting one while another is active is JTS_ERR_BUSY. NULL clears the hook
 * and always succeeds, from a hook too. Hooked code that a hook runs calls no hook. An exit hook
 * hears of the calls that began while it was set. Clearing does not wait for a call of the hook
 * that another thread has begun. */
JTS_API jts_status jts_set_entry_hook(jts_runtime *runtime, jts_entry_hook hook, void *user);
JTS_API jts_status jts_set_exit_hook(jts_runtime *runtime, jts_exit_hook hook, void *user);

typedef enum jts_convention {
    JTS_CONVENTION_PLATFORM, /* the ISA's Linux convention; A32 on ARM */
    JTS_CONVENTION_THUMB,    /* ARM: Thumb-2 code */
    JTS_CONVENTION_WIN64     /* x64 */
} jts_convention;

typedef enum jts_save {
    JTS_SAVE_ALL,       /* every register at full width, flags, errno, floating-point control */
    JTS_SAVE_ARGUMENTS, /* the convention's argument registers, and its results at an exit */
    JTS_SAVE_DECLARED   /* the JIT's own live sets */
} jts_save;

/* Registers that the C convention has a callee preserve are always kept. */
typedef struct jts_live_set {
    uint32_t general;      /* a bit per register number */
    uint32_t vector;       /* a bit per xmm, v or d register */
    unsigned vector_bytes; /* their live width; 0 is the CPU's full width */
    bool flags;
    bool x87; /* x86 and x64: the x87 stack may hold values, seven at most */
} jts_live_set;

typedef struct jts_site_options {
    jts_convention convention;
    jts_save save;
    jts_live_set live_at_entry; /* with JTS_SAVE_DECLARED */
    jts_live_set live_at_exit;
    /* Emitted whether or not a hook is set, and a no-op until jts_site_switch turns it on. */
    bool patchable;
    /* The function has a jts_emit_exit_site before each return, so its return address stays. */
    bool explicit_exits;
    /* Begins with the ISA's landing pad for indirect calls (endbr or bti c). */
    bool landing_pad;
} jts_site_options;

/* No site is longer. */
enum { JTS_SITE_MAX_BYTES = 48 };

/* What was emitted. Give an entry site to jts_code_added with its function. */
typedef struct jts_site {
    uint32_t size; /* 0 when nothing was */
    uint32_t form; /* private */
} jts_site;

/* Writes an entry site to `buffer`, for a function whose first byte will run at `address`. With no
 * hook set, a site that is not patchable is empty. */
JTS_API jts_status jts_emit_entry_site(jts_runtime *runtime, const jts_site_options *options,
                                       void *buffer, size_t capacity, jts_addr address,
                                       jts_site *site);

/* Writes an exit site, which goes between the epilogue and each return or tail jump. `options` are
 * the entry site's, with explicit_exits. It is empty when an entry site would be, and is never
 * switched off: it reports only the calls that the entry site saw. */
JTS_API jts_status jts_emit_exit_site(jts_runtime *runtime, const jts_site_options *options,
                                      void *buffer, size_t capacity, jts_addr address,
                                      jts_site *site);

/* The frame steps inside a site, counted from its first byte and all undone by its end, or NULL
 * for an empty site. Copy an exit site's into the function's description; jts_code_added does so
 * for the entry site. Signal-safe. */
JTS_API const jts_frame *jts_site_frame(const jts_runtime *runtime, jts_site site);

/* Rewrites the copy of a site in `buffer` so that it runs at `address`. Its size stays. */
JTS_API jts_status jts_site_relocate(jts_runtime *runtime, jts_site site, void *buffer,
                                     jts_addr address);

/* Stores 1, 2 or 4 aligned bytes at once into code that may be running. False if it could not. */
typedef bool (*jts_code_write)(jts_addr address, const void *bytes, size_t size, void *user);

/* How to write to the JIT's code. With neither member, it is from jts_machine_alloc_code. */
typedef struct jts_patcher {
    jts_code_write write;
    void *user;
    intptr_t alias_offset; /* from the code to a writable mapping of the same pages */
} jts_patcher;

JTS_API jts_status jts_set_patcher(jts_runtime *runtime, const jts_patcher *patcher);

/* Switches the patchable site at `address`, while other threads may run through it. */
JTS_API jts_status jts_site_switch(jts_runtime *runtime, jts_site site, jts_addr address, bool on);

/* Switches the patchable sites of all registered code, and those emitted from now on. */
JTS_API jts_status jts_site_switch_all(jts_runtime *runtime, bool on);

/* For the JIT's own exceptions: reports as unwound each of this thread's calls that was made with
 * the stack pointer at or below `sp`, the handler's. Without it they are reported at the next
 * hooked entry or exit that shows them gone. Signal-safe. */
JTS_API void jts_calls_unwind(jts_runtime *runtime, jts_addr sp);

/* Turns this thread's hooks back on after a jump out of one, or out of a signal handler that may
 * have interrupted one. Not from a hook. Signal-safe. */
JTS_API void jts_hook_abandon(jts_runtime *runtime);

/* The calls that await their exit hooks on a stack that is not running, such as a coroutine's.
 * Without one they may be reported as unwound, and return later with no report. */
typedef struct jts_calls jts_calls;

/* An empty set. Destroying one reports its calls as unwound; do so before destroying the runtime.
 */
JTS_API jts_status jts_calls_create(jts_runtime *runtime, jts_calls **calls);
JTS_API void jts_calls_destroy(jts_calls *calls);

/* Goes with each switch of stacks, with no hooked entry or exit between the two: moves the
 * thread's calls into `suspend`, which is empty, and takes on those in `resume`, from any thread.
 * On an error nothing has changed. */
JTS_API jts_status jts_calls_switch(jts_calls *suspend, jts_calls *resume);

/* The `size` bytes of stack at `from` are now at `to`. NULL `calls` are the thread's own. */
JTS_API void jts_calls_moved(jts_runtime *runtime, jts_calls *calls, jts_addr from, jts_addr to,
                             size_t size);

/* How many calls went unreported for want of room on a side stack. Signal-safe. */
JTS_API uint64_t jts_calls_dropped(const jts_runtime *runtime);

#endif
