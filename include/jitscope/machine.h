/* Where generated code runs: this process, or the simulator of <jitscope/sim.h>. Guest and host
 * share addresses, so the host may read a machine's code and stack through a plain pointer.
 *
 * A JIT that runs natively in its own code memory needs nothing from this header.
 */
#ifndef JITSCOPE_MACHINE_H
#define JITSCOPE_MACHINE_H

#include <jitscope/isa.h>

enum { JTS_CALL_MAX_WORDS = 8 };

/* Any C function, cast to this type. */
typedef void (*jts_host_function)(void);

/* This process. Never NULL. */
JTS_API jts_machine *jts_machine_native(void);

/* Signal-safe. */
JTS_API jts_isa jts_machine_isa(const jts_machine *machine);

/* Executable memory, aligned to 16 bytes. No page of it is ever writable and executable at once,
 * and a forked child has its own copy. */
JTS_API jts_status jts_machine_alloc_code(jts_machine *machine, size_t size, jts_addr *address);
JTS_API void jts_machine_free_code(jts_machine *machine, jts_addr address, size_t size);

/* Writes into memory from jts_machine_alloc_code, and the new bytes are what runs next. A thread
 * that is running through them sees all of the write or none. A hook may make this call. */
JTS_API jts_status jts_machine_write_code(jts_machine *machine, jts_addr address, const void *bytes,
                                          size_t size);

/* Zeroed whole pages that the host and the machine's code can both read and write. Natively these
 * two are signal-safe. */
JTS_API jts_status jts_machine_alloc_data(jts_machine *machine, size_t size, void **memory);
JTS_API void jts_machine_free_data(jts_machine *machine, void *memory, size_t size);

/* Calls code in the platform's C convention with up to JTS_CALL_MAX_WORDS word-sized arguments.
 * On ARM, bit 0 of `function` selects Thumb. `result` may be NULL. */
JTS_API jts_status jts_machine_call(jts_machine *machine, jts_addr function, const jts_addr *args,
                                    size_t count, jts_addr *result);

/* Gives the address that the machine's code calls, in the platform's C convention, to reach a host
 * function. `signature` reads like a prototype, "d(pi)" for double f(void *, int32_t):
 *   v void   b/B int8_t/uint8_t   h/H int16_t/uint16_t   i/I int32_t/uint32_t   l int64_t
 *   f float  d double             p a pointer or uintptr_t   w intptr_t
 * p and w are one word on either side, so a 32-bit guest's are widened for a 64-bit host. */
JTS_API jts_status jts_machine_bind(jts_machine *machine, jts_host_function function,
                                    const char *signature, jts_addr *address);

#endif
