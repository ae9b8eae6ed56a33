/* Serves x86 and x64 hosts, which differ only in their signal context. */
#include "arch/host.h"

#if defined(__i386__) || defined(__x86_64__)

#include "base/util.h"

#include <cpuid.h>
#include <ucontext.h>

#ifdef __x86_64__
const jts_arch *const jts_host_arch = &jts_arch_x64;
enum { CONTEXT_PC = REG_RIP };
static const int context_slots[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                    REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
#else
const jts_arch *const jts_host_arch = &jts_arch_x86;
enum { CONTEXT_PC = REG_EIP };
static const int context_slots[] = {REG_EAX, REG_ECX, REG_EDX, REG_EBX,
                                    REG_ESP, REG_EBP, REG_ESI, REG_EDI};
#endif

void jts_regs_from_context(const void *context, jts_regs *regs)
{
    const greg_t *saved = ((const ucontext_t *)context)->uc_mcontext.gregs;
    *regs = (jts_regs){.pc = (uintptr_t)saved[CONTEXT_PC]};
    for (size_t i = 0; i < JTS_COUNT(context_slots); i++)
        regs->general[i] = (uintptr_t)saved[context_slots[i]];
}

static bool has_shadow_stack(void)
{
    /* rdssp is a no-op without one. */
    uint32_t pointer = 0;
    __asm__ volatile(".byte 0xf3, 0x0f, 0x1e, 0xc8" : "+a"(pointer));
    return pointer != 0;
}

static bool has_compact_save(void)
{
    unsigned features = 0;
    unsigned unused;
    __get_cpuid_count(0xd, 1, &features, &unused, &unused, &unused);
    const unsigned needed = bit_XSAVEC | 1u << 2; /* xgetbv with ecx = 1 */
    return (features & needed) == needed;
}

jts_cpu jts_host_cpu(void)
{
    __builtin_cpu_init();
    const bool avx512 = __builtin_cpu_supports("avx512f");
    const unsigned narrower = __builtin_cpu_supports("avx") ? 32 : 16;
    const unsigned x64_count = avx512 ? 32 : 16;
    return (jts_cpu){.vector_bytes = avx512 ? 64 : narrower,
                     .vector_count = sizeof(void *) == 8 ? x64_count : 8,
                     .compact_save = has_compact_save(),
                     .shadow_stack = has_shadow_stack()};
}

uint64_t jts_host_counter(void)
{
    return __builtin_ia32_rdtsc();
}

#endif
