#include "arch/host.h"

#ifdef __arm__

#include "os/system.h"

#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>

const jts_arch *const jts_host_arch = &jts_arch_arm;

void jts_regs_from_context(const void *context, jts_regs *regs)
{
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    uint32_t saved[JTS_ARM_PC];
    memcpy(saved, (const char *)machine + offsetof(mcontext_t, arm_r0), sizeof saved);
    *regs = (jts_regs){.pc = machine->arm_pc};
    for (unsigned i = 0; i < JTS_ARM_PC; i++)
        regs->general[i] = saved[i];
}

jts_cpu jts_host_cpu(void)
{
    return (jts_cpu){.vector_bytes = 8,
                     .vector_count = getauxval(AT_HWCAP) & HWCAP_ARM_VFPD32 ? 32 : 16};
}

/* User code cannot count on reading the CPU's own counter. */
uint64_t jts_host_counter(void)
{
    return jts_os_now_ns();
}

#endif
