/* ARM's unwinder cannot be given tables. It asks __gnu_Unwind_Find_exidx for the one that covers an
 * address, so we define that ahead of libc's. All generated code gets one entry, whose personality
 * routine unwinds a frame by its description. */
#include "arch/arm/exidx.h"

#ifdef __arm__

#include "os/unwinder.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <unwind.h>

typedef _Unwind_Ptr (*exidx_finder)(_Unwind_Ptr pc, int *count);

__attribute__((visibility("default"))) _Unwind_Ptr __gnu_Unwind_Find_exidx(_Unwind_Ptr pc,
                                                                           int *count);
#pragma weak _Unwind_VRS_Get
#pragma weak _Unwind_VRS_Set
#pragma weak _Unwind_VRS_Pop
extern const uint64_t __exidx_start[] __attribute__((weak)), __exidx_end[] __attribute__((weak));

static struct {
    uint32_t entry[2];
    uint32_t table[2];
    __typeof__(_Unwind_VRS_Get) *get, *set;
    __typeof__(_Unwind_VRS_Pop) *pop;
    _Atomic(const jts_unwind_answers *) answers; /* set last */
    _Atomic(exidx_finder) next_finder;
} ehabi;

/* libgcc pops vector registers into the processor's own, so this must not save and restore them. */
__attribute__((target("general-regs-only"))) static _Unwind_Reason_Code
ehabi_personality(_Unwind_State state, _Unwind_Control_Block *exception, _Unwind_Context *context)
{
    (void)state;
    (void)exception;
    jts_regs regs = {0};
    for (unsigned reg = 0; reg <= JTS_ARM_PC; reg++)
        ehabi.get(context, _UVRSC_CORE, reg, _UVRSD_UINT32, &regs.general[reg]);
    regs.pc = regs.general[JTS_ARM_PC];
    jts_addr vectors[JTS_SAVED_VECTORS];
    if (!atomic_load(&ehabi.answers)->unwind(&regs, vectors))
        return _URC_FAILURE;
    for (uint32_t i = 0; i < JTS_SAVED_VECTORS; i++) {
        if (!vectors[i])
            continue;
        ehabi.set(context, _UVRSC_CORE, JTS_ARM_SP, _UVRSD_UINT32, &vectors[i]);
        ehabi.pop(context, _UVRSC_VFP, (8 + i) << 16 | 1, _UVRSD_DOUBLE);
    }
    regs.general[JTS_ARM_PC] = regs.general[JTS_ARM_LR] = regs.pc;
    for (unsigned reg = 0; reg <= JTS_ARM_PC; reg++)
        ehabi.set(context, _UVRSC_CORE, reg, _UVRSD_UINT32, &regs.general[reg]);
    return _URC_CONTINUE_UNWIND;
}

static void ehabi_point(uint32_t *word, uintptr_t target)
{
    *word = (target - (uintptr_t)word) & INT32_MAX;
}

void jts_arm_answer_unwinder(const jts_unwind_answers *answers)
{
    ehabi.get = JTS_UNWINDER_FUNCTION(_Unwind_VRS_Get);
    ehabi.set = JTS_UNWINDER_FUNCTION(_Unwind_VRS_Set);
    ehabi.pop = JTS_UNWINDER_FUNCTION(_Unwind_VRS_Pop);
    if (!ehabi.get || !ehabi.set || !ehabi.pop)
        return;
    /* The entry must start at or below the code, and reaches 1 GiB either way round. */
    const uintptr_t reach = 1 << 30;
    const uintptr_t entry = (uintptr_t)ehabi.entry;
    ehabi_point(&ehabi.entry[0], entry <= reach || -entry < reach ? 0 : entry - reach);
    ehabi_point(&ehabi.entry[1], (uintptr_t)ehabi.table);
    ehabi_point(&ehabi.table[0], (uintptr_t)ehabi_personality);
    atomic_store(&ehabi.answers, answers);
}

_Unwind_Ptr __gnu_Unwind_Find_exidx(_Unwind_Ptr pc, int *count)
{
    const jts_unwind_answers *answers = atomic_load(&ehabi.answers);
    if (answers && answers->is_described(pc)) {
        *count = 1;
        return (_Unwind_Ptr)ehabi.entry;
    }
    if (!ehabi.next_finder)
        ehabi.next_finder = (exidx_finder)dlsym(RTLD_NEXT, "__gnu_Unwind_Find_exidx");
    if (ehabi.next_finder)
        return ehabi.next_finder(pc, count);
    *count = __exidx_end - __exidx_start; /* a static program */
    return (_Unwind_Ptr)__exidx_start;
}

#endif
