/* A collector that moves all code that can still run, even while it has frames on the stack.
 *
 * Code holds no address of code, apart from its entry site. So a move has three things to mend: the
 * site, the function's entry cell, and the return addresses that jitscope's walker finds.
 */
#include "backend.h"

#include <stdlib.h>
#include <string.h>

enum { TRAP_BYTE = 0xff }; /* a run of these is an undefined instruction on every target */

/* A word that holds a return address into some code. The walker gives its location after the
 * resolver, so it may be in a profiler's side table and not on the stack at all. */
typedef struct root {
    void *location;
    const code *caller;
    jts_addr offset;
} root;

static root mark(const jts_stack_frame *frame, uintptr_t return_slot)
{
    code *caller = ((function *)(uintptr_t)frame->code.function)->code;
    while (caller->address != frame->code.address)
        caller = caller->older;
    caller->has_frames = true;
    return (root){(void *)return_slot, caller, frame->pc - caller->address};
}

/* Each call from C shows as one entry frame, so the walk is whole once it has met them all. */
static size_t find_roots(tinyvm *vm, root **roots)
{
    jts_walker walker;
    jts_stack_frame frame;
    uintptr_t return_slot = 0; /* of the frame before, so it holds this frame's pc */
    size_t count = 0, capacity = 0;
    jts_walk_from_exit_frame(&walker, vm->runtime);
    for (unsigned entries = 0; entries < vm->calls_from_c;) {
        if (!jts_walk_next(&walker, &frame)) {
            vm_fail(vm, 0, "the collector cannot walk the whole stack");
            return 0;
        }
        if (count == capacity)
            *roots = resize(*roots, (capacity = 2 * capacity + 16) * sizeof(root));
        if (return_slot && vm_owns(vm, &frame))
            (*roots)[count++] = mark(&frame, return_slot);
        entries += frame.kind == JTS_FRAME_KIND_ENTRY;
        return_slot = frame.return_addr_location;
    }
    return count;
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

static void move_code(tinyvm *vm, code *moving)
{
    jts_addr to;
    if (!vm_check(vm, jts_machine_alloc_code(vm->machine, moving->capacity, &to)))
        return;
    uint8_t *buffer = resize(NULL, moving->capacity);
    jts_addr unused = to;
    if (copy_code(vm, moving, to, buffer)) {
        unused = moving->address;
        moving->address = to;
    }
    /* A return address that was missed should fail at once, and not run a stale copy. */
    memset(buffer, TRAP_BYTE, moving->capacity);
    vm_check(vm, jts_machine_write_code(vm->machine, unused, buffer, moving->capacity));
    jts_machine_free_code(vm->machine, unused, moving->capacity);
    free(buffer);
}

bool allocate_code(tinyvm *vm, function *owner, size_t capacity)
{
    if (!vm->ok || !vm_check(vm, jts_machine_alloc_code(vm->machine, capacity, &owner->entry)))
        return false;
    code *made = resize(NULL, sizeof *made);
    *made = (code){.older = owner->code, .address = owner->entry, .capacity = capacity};
    owner->code = made;
    return true;
}

void free_code(tinyvm *vm, code **link)
{
    code *dead = *link;
    *link = dead->older;
    vm_check(vm, jts_code_removed(vm->runtime, dead->address));
    jts_machine_free_code(vm->machine, dead->address, dead->capacity);
    free(dead);
}

static void sweep_function(tinyvm *vm, function *swept)
{
    for (code **link = &swept->code; *link && vm->ok;) {
        if (*link == swept->code || (*link)->has_frames) {
            move_code(vm, *link);
            (*link)->has_frames = false;
            link = &(*link)->older;
        } else {
            free_code(vm, link);
        }
    }
    swept->entry = swept->code->address;
}

bool tinyvm_collect(tinyvm *vm)
{
    jts_vm_state before = jts_thread_set_state(vm->thread, JTS_STATE_GC);
    root *roots = NULL;
    size_t root_count = find_roots(vm, &roots);
    for (function *each = vm->functions; each < vm->functions + vm->function_count; each++)
        if (each->code && !each->native) /* the exit frames of natives stay where they are */
            sweep_function(vm, each);
    for (size_t i = 0; i < root_count; i++) {
        jts_addr address = roots[i].caller->address + roots[i].offset;
        memcpy(roots[i].location, &address, vm->backend->word_bytes);
    }
    free(roots);
    jts_thread_set_state(vm->thread, before);
    return vm->ok;
}
