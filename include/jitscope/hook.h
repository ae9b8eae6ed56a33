/* Function entry and exit hooks, and the sites that a JIT emits to reach them. */
#ifndef JITSCOPE_HOOK_H
#define JITSCOPE_HOOK_H

#include <jitscope/isa.h>

/* `function` is the function's first byte. `return_addr_location` is the stack word that holds the
 * address in the function's caller; writing to it diverts the return. */
typedef void (*jts_entry_hook)(uintptr_t function, uintptr_t return_addr_location, void *user);

typedef enum jts_exit_kind { JTS_EXIT_RETURNED, JTS_EXIT_UNWOUND } jts_exit_kind;

typedef void (*jts_exit_hook)(uintptr_t function, jts_exit_kind kind, void *user);

/* Hooks do not stack: setting one while another is active is JTS_ERR_BUSY. NULL clears the hook
 * and always succeeds. Hooked code that a hook runs calls no hook. */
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

/* Rewrites the copy of a site in `buffer` so that it runs at `address`. Its size stays. */
JTS_API jts_status jts_site_relocate(jts_runtime *runtime, jts_site site, void *buffer,
                                     jts_addr address);

#endif
