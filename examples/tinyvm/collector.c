/* A collector that moves all code that can still run, even while it has frames on the stack.
 *
 * Code holds no address of code, apart from its entry site. So a move has three things to mend: the
 * site, the function's entry cell, and the return addresses that jitscope's walker finds.
 */
#include "vm.h"

#include <stdlib.h>
#include <string.h>

enum { TRAP_BYTE = 0xff }; /* a run of these is an undefined instruction on every target */

/* A word that holds a return address into some code. The walker gives its location after the
 * resolver, so it may be in a profiler's side table and not on the stack at all. */
typedef struct root {
    struct root *next;
    uintptr_t location;
} root;

static bool add_root(tinyvm *vm, const jts_code_info *caller, uintptr_t location)
{
    code *found = ((function *)(uintptr_t)caller->function)->code;
    while (found->address != caller->address)
        found = found->older;
    root *added = malloc(sizeof *added);
    if (!added)
        return vm_fail(vm, 0, "out of memory");
    *added = (root){.next = found->roots, .location = location};
    found->roots = added;
    return true;
}

/* Each call from C shows as one entry frame, so the walk is whole once it has met them all. */
static bool find_roots(tinyvm *vm)
{
    jts_walker walker;
    jts_stack_frame frame;
    uintptr_t return_slot = 0; /* of the frame before, so it holds this frame's pc */
    jts_walk_from_exit_frame(&walker, vm->runtime);
    for (unsigned entries = 0; entries < vm->calls_from_c;) {
        if (!jts_walk_next(&walker, &frame))
            return vm_fail(vm, 0, "the collector cannot walk the whole stack");
        if (vm_owns(vm, &frame) && !add_root(vm, &frame.code, return_slot))
            return false;
        entries += frame.kind == JTS_FRAME_KIND_ENTRY;
        return_slot = frame.return_addr_location;
    }
    return true;
}

static void forget_roots(code *marked)
{
    for (root *next; marked->roots; marked->roots = next) {
        next = marked->roots->next;
        free(marked->roots);
    }
}

static void redirect_roots(const tinyvm *vm, const code *moving, jts_addr to)
{
    size_t word_bytes = jts_isa_describe(jts_machine_isa(vm->machine))->word_bytes;
    for (const root *each = moving->roots; each; each = each->next) {
        jts_addr address = 0;
        memcpy(&address, (void *)each->location, word_bytes);
        address += to - moving->address;
        memcpy((void *)each->location, &address, word_bytes);
    }
}

static bool copy_code(tinyvm *vm, const code *moving, jts_addr to, uint8_t *buffer)
{
    if (!vm_check(vm, jts_code_will_move(vm->runtime, moving->address)))
        return false;
    memcpy(buffer, (void *)(uintptr_t)moving->address, moving->capacity);
    return vm_check(vm, jts_site_relocate(vm->runtime, moving->entry_site, buffer, to)) &&
           vm_check(vm, jts_machine_write_code(vm->machine, to, buffer, moving->capacity)) &&
           vm_check(vm, jts_code_moved(vm->runtime, moving->address, to));
}

static void move_code(tinyvm *vm, code *moving, uint8_t *buffer)
{
    jts_addr to, unused;
    if (!vm_check(vm, jts_machine_alloc_code(vm->machine, moving->capacity, &to)))
        return;
    if (copy_code(vm, moving, to, buffer)) {
        redirect_roots(vm, moving, to);
        unused = moving->address;
        moving->address = to;
    } else {
        unused = to;
    }
    /* A return address that was missed should fail at once, and not run a stale copy. */
    memset(buffer, TRAP_BYTE, moving->capacity);
    vm_check(vm, jts_machine_write_code(vm->machine, unused, buffer, moving->capacity));
    jts_machine_free_code(vm->machine, unused, moving->capacity);
}

code *allocate_code(tinyvm *vm, size_t capacity)
{
    code *made = calloc(1, sizeof *made);
    if (made && vm_check(vm, jts_machine_alloc_code(vm->machine, capacity, &made->address))) {
        made->capacity = capacity;
        return made;
    }
    vm_fail(vm, 0, "out of memory");
    free(made);
    return NULL;
}

void free_code(tinyvm *vm, code **link)
{
    code *dead = *link;
    *link = dead->older;
    vm_check(vm, jts_code_removed(vm->runtime, dead->address));
    jts_machine_free_code(vm->machine, dead->address, dead->capacity);
    free(dead);
}

/* After a failure it only drops the roots. */
static void sweep_function(tinyvm *vm, function *swept)
{
    for (code **link = &swept->code; *link;) {
        code *each = *link;
        if (vm->ok && each != swept->code && !each->roots) {
            free_code(vm, link);
            continue;
        }
        uint8_t *buffer = malloc(each->capacity);
        if (!buffer)
            vm_fail(vm, 0, "out of memory");
        else if (vm->ok)
            move_code(vm, each, buffer);
        free(buffer);
        forget_roots(each);
        link = &each->older;
    }
    swept->entry = swept->code->address;
}

bool tinyvm_collect(tinyvm *vm)
{
    vm_begin(vm);
    jts_vm_state before = jts_thread_set_state(vm->thread, JTS_STATE_GC);
    find_roots(vm);
    /* The exit frames of natives stay where they are. */
    for (function *each = vm->functions; each < vm->functions + vm->function_count; each++)
        if (each->code && !each->native)
            sweep_function(vm, each);
    jts_thread_set_state(vm->thread, before);
    return vm->ok;
}
