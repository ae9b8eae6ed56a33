/* The sites of x86 and x64. Each ends in two pops of ax: a stub that jumps back goes to the last,
 * with its address in ax, and one that calls back goes to the one before. */
#ifndef JTS_ARCH_X86_SITES_H
#define JTS_ARCH_X86_SITES_H

#include "arch/stubs.h"

void jts_x86_put_site(jts_stub_code *code, jts_addr stub, bool on);
bool jts_x86_site_is_on(const jts_stub_plan *plan, const uint8_t *site);

/* What a stub adds to the ax that a site gives it, to have the address of the site's last byte. */
int32_t jts_x86_site_bias(const jts_stub_code *code);

#endif
