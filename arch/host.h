/* What only the CPU that runs this process can tell. Each ISA's host.c defines these, and
 * jts_regs_from_context, when it is the one being compiled for. */
#ifndef JTS_ARCH_HOST_H
#define JTS_ARCH_HOST_H

#include "arch/arch.h"

extern const jts_arch *const jts_host_arch;

jts_cpu jts_host_cpu(void);

/* The cheapest clock that is steady and shared by all cores, in its own unit. Signal-safe. */
uint64_t jts_host_counter(void);

#endif
