#include "arch/host.h"

#ifdef __aarch64__

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <ucontext.h>

const jts_arch *const jts_host_arch = &jts_arch_arm64;

void jts_regs_from_context(const void *context, jts_regs *regs)
{
    const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;
    regs->pc = saved->pc;
    for (unsigned i = 0; i < JTS_ARM64_SP; i++)
        regs->general[i] = saved->regs[i];
    regs->general[JTS_ARM64_SP] = saved->sp;
}

static bool has_guarded_control_stack(void)
{
    /* chkfeat clears the bit if the stack is on, and is a no-op on older CPUs. */
    register uint64_t features __asm__("x16") = 1;
    __asm__ volatile("hint #40" : "+r"(features));
    return features == 0;
}

jts_cpu jts_host_cpu(void)
{
    const unsigned long capabilities = getauxval(AT_HWCAP);
    const bool sve = capabilities & HWCAP_SVE;
    return (jts_cpu){.vector_bytes = sve ? (unsigned)prctl(PR_SVE_GET_VL) & PR_SVE_VL_LEN_MASK : 16,
                     .vector_count = 32,
                     .sve = sve,
                     .signs_returns = capabilities & HWCAP_PACA,
                     .shadow_stack = has_guarded_control_stack()};
}

uint64_t jts_host_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

#endif
