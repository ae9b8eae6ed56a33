/* The parts of the harness that x86 and x64 share. */
#ifndef JTS_ARCH_X86_CHECK_SHARED_H
#define JTS_ARCH_X86_CHECK_SHARED_H

#include "check/harness.h"

enum { JTS_X86_CONTROL_COUNT = 5, JTS_X86_TRAP_FLAG = 0x100 };

extern const jts_control jts_x86_controls[JTS_X86_CONTROL_COUNT];
extern const jts_float_stack jts_x87_stack;

unsigned jts_x86_harness_masks(const jts_cpu *cpu, unsigned *bytes);
void jts_x86_harness_rest(const jts_cpu *cpu, jts_cpu_state *state, unsigned turn);
void jts_x86_harness_rest_query(jts_writer *out, const jts_cpu *cpu);
const char *jts_x86_harness_slow_save(const jts_cpu *cpu, const uint8_t *code);
bool jts_x86_harness_needs_landing_pad(const uint8_t *code);
void jts_x86_harness_enter_handler(void);

/* `numbers` holds the encoding of each of the ISA's general registers. */
void jts_x86_harness_swap(jts_writer *out, const jts_arch *arch, const uint8_t *numbers,
                          const jts_cpu *cpu, jts_addr from, jts_addr to);
void jts_x86_harness_stop(jts_writer *out, const jts_arch *arch, jts_addr swap);
void jts_x86_harness_stop_tail(jts_writer *out, jts_addr mode);
void jts_x86_harness_jump(jts_writer *out, jts_addr base, jts_addr target);

#endif
