/* LLVM and V8 define the same two symbols, and guard the list with locks of their own. Ours are
 * weak, so the linker or the loader settles on one pair and the list may be shared.
 *
 * All our entries lie between two empty ones. Another JIT writes only the head and the links that
 * face its own entries, and we only those that face ours, so neither needs the other's lock. */
#include "sink/gdb_list.h"

#include "sink/gdb_image.h"
#include "sink/sink.h"

typedef enum gdb_action { GDB_NO_ACTION, GDB_REGISTER, GDB_UNREGISTER } gdb_action;

struct jts_gdb_descriptor {
    uint32_t version;
    uint32_t action;
    jts_gdb_entry *relevant;
    jts_gdb_entry *first;
};

#define GDB_SYMBOL __attribute__((weak, used, visibility("default")))

GDB_SYMBOL struct jts_gdb_descriptor __jit_debug_descriptor = {.version = 1};

GDB_SYMBOL void __jit_debug_register_code(void);

/* GDB keeps a breakpoint here. */
__attribute__((noinline)) void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::: "memory");
}

/* Under the process lock. */
static unsigned gdb_list_users;
static jts_gdb_entry gdb_fences[2];

static void gdb_announce(jts_gdb_entry *entry, gdb_action action)
{
    __jit_debug_descriptor.relevant = entry;
    __jit_debug_descriptor.action = action;
    __jit_debug_register_code();
}

/* A debugger that attaches, or reads a core, follows `next` at any moment. */
static void gdb_link_after(jts_gdb_entry *previous, jts_gdb_entry *entry)
{
    jts_gdb_entry **link = previous ? &previous->next : &__jit_debug_descriptor.first;
    entry->previous = previous;
    entry->next = *link;
    __atomic_store_n(link, entry, __ATOMIC_RELEASE);
    if (entry->next)
        entry->next->previous = entry;
    gdb_announce(entry, GDB_REGISTER);
}

static void gdb_unlink(jts_gdb_entry *entry)
{
    *(entry->previous ? &entry->previous->next : &__jit_debug_descriptor.first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    gdb_announce(entry, GDB_UNREGISTER);
}

void jts_gdb_list_join(void)
{
    static uint8_t empty_image[JTS_GDB_EMPTY_IMAGE_BYTES];
    jts_sinks_lock_process();
    if (!gdb_list_users++) {
        jts_writer out = jts_writer_over(empty_image, sizeof empty_image);
        const jts_gdb_functions none = {0};
        jts_gdb_image_write(&out, jts_isa_describe(jts_machine_isa(jts_machine_native())), &none);
        gdb_fences[0] = gdb_fences[1] = (jts_gdb_entry){.bytes = out.bytes, .size = out.size};
        gdb_link_after(NULL, &gdb_fences[0]);
        gdb_link_after(&gdb_fences[0], &gdb_fences[1]);
    }
    jts_sinks_unlock_process();
}

void jts_gdb_list_quit(void)
{
    jts_sinks_lock_process();
    if (!--gdb_list_users) {
        gdb_unlink(&gdb_fences[0]);
        gdb_unlink(&gdb_fences[1]);
    }
    jts_sinks_unlock_process();
}

void jts_gdb_list_link(jts_gdb_entry *entry)
{
    jts_sinks_lock_process();
    gdb_link_after(&gdb_fences[0], entry);
    jts_sinks_unlock_process();
}

void jts_gdb_list_unlink(jts_gdb_entry *entry)
{
    jts_sinks_lock_process();
    gdb_unlink(entry);
    jts_sinks_unlock_process();
}

void jts_gdb_list_lift_breakpoints(void)
{
    jts_sinks_lock_process();
    gdb_announce(&gdb_fences[1], GDB_UNREGISTER);
    gdb_announce(&gdb_fences[1], GDB_REGISTER);
    jts_sinks_unlock_process();
}
