#include "arch/x86/qemu.h"

#ifdef __i386__

#include <asm/ldt.h>
#include <cpuid.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define QEMU_KEEPS_FLOATS __attribute__((target("general-regs-only")))

/* qemu_resume knows the offsets of the first three. */
typedef struct qemu_resumption {
    greg_t eip;
    greg_t eax;
    __attribute__((regparm(1))) void (*mend)(const struct qemu_resumption *);
    uint32_t tls;
    uint64_t signal_mask;
} qemu_resumption;

typedef struct qemu_fxsave_image {
    uint16_t control;
    uint16_t status;
    uint8_t registers_in_use;
    uint8_t other[27];
    uint8_t stack[8][16];
} qemu_fxsave_image;

static bool host_is_qemu(void)
{
    static atomic_uint hypervisor; /* kept, since cpuid is slow in a virtual machine */
    if (!hypervisor) {
        unsigned words[4];
        __cpuid(0x40000000, words[0], words[1], words[2], words[3]);
        hypervisor = memcmp(words + 1, "TCGTCGTCGTCG", 12) ? 1 : 2;
    }
    return hypervisor == 2;
}

QEMU_KEEPS_FLOATS static uint32_t qemu_current_tls(void)
{
    uint32_t tls;
    __asm__ volatile("mov %%gs:0, %0" : "=r"(tls));
    return tls;
}

/* Signals are blocked. */
QEMU_KEEPS_FLOATS static void qemu_load_tls(uint32_t tls)
{
    static int table_in_use;
    uint16_t selector;
    __asm__("mov %%gs, %0" : "=r"(selector));
    struct user_desc entry = {.entry_number = selector >> 3U,
                              .base_addr = tls,
                              .limit = 0xfffff,
                              .seg_32bit = 1,
                              .limit_in_pages = 1,
                              .useable = 1};
    while (__atomic_exchange_n(&table_in_use, 1, __ATOMIC_ACQUIRE))
        syscall(SYS_sched_yield);
    do { /* a new thread may take the entry in between */
        syscall(SYS_set_thread_area, &entry);
        __asm__ volatile("mov %0, %%gs" : : "r"(selector) : "memory");
    } while (qemu_current_tls() != tls);
    __atomic_store_n(&table_in_use, 0, __ATOMIC_RELEASE);
}

void jts_host_reclaim_tls(void)
{
    if (host_is_qemu())
        qemu_load_tls(qemu_current_tls());
}

QEMU_KEEPS_FLOATS __attribute__((regparm(1))) static void
qemu_mend_thread(const qemu_resumption *resumption)
{
    const uint64_t mask = resumption->signal_mask;
    if (qemu_current_tls() != resumption->tls)
        qemu_load_tls(resumption->tls);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

/* Runs between sigreturn, which loads the wrong segment, and the interrupted code. */
__attribute__((naked)) static void qemu_resume(void)
{
    __asm__("push (%eax); push 4(%eax); pushf; push %ecx; push %edx; push %ebp\n"
            "mov %esp, %ebp; and $-16, %esp; cld; call *8(%eax); mov %ebp, %esp\n"
            "pop %ebp; pop %edx; pop %ecx; popf; pop %eax; ret");
}

/* The context has the x87 state twice. Taking the first copy empties the unit, and qemu restores
 * the second. */
static void qemu_mend_x87(struct _libc_fpstate *first)
{
    enum { TAG_EMPTY = 3 };
    if (first->status >> 16) /* there is no second */
        return;
    qemu_fxsave_image *second = (qemu_fxsave_image *)(first + 1);
    second->control = (uint16_t)first->cw;
    second->status = (uint16_t)first->sw;
    second->registers_in_use = 0;
    for (unsigned i = 0; i < 8; i++) {
        if ((first->tag >> 2 * i & 3) != TAG_EMPTY)
            second->registers_in_use |= (uint8_t)(1U << i);
        memcpy(second->stack[i], &first->_st[i], sizeof first->_st[i]);
    }
}

void jts_host_mend_context(void *context)
{
    static _Thread_local qemu_resumption resumption;
    if (!host_is_qemu())
        return;
    ucontext_t *saved = context;
    greg_t *registers = saved->uc_mcontext.gregs;
    qemu_mend_x87(saved->uc_mcontext.fpregs);
    resumption = (qemu_resumption){registers[REG_EIP], registers[REG_EAX], qemu_mend_thread,
                                   qemu_current_tls(), 0};
    memcpy(&resumption.signal_mask, &saved->uc_sigmask, sizeof resumption.signal_mask);
    memset(&saved->uc_sigmask, 0xff, sizeof resumption.signal_mask);
    registers[REG_EIP] = (greg_t)(uintptr_t)qemu_resume;
    registers[REG_EAX] = (greg_t)(uintptr_t)&resumption;
}

#else

void jts_host_reclaim_tls(void)
{
}

void jts_host_mend_context(void *context)
{
    (void)context;
}

#endif
