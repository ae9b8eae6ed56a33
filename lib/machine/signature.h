/* The signature strings of <jitscope/machine.h>. */
#ifndef JTS_MACHINE_SIGNATURE_H
#define JTS_MACHINE_SIGNATURE_H

#include <jitscope/machine.h>

enum { JTS_SIGNATURE_MAX_ARGS = 64 };

typedef struct jts_signature {
    bool win64;
    char result;
    uint8_t count;
    char args[JTS_SIGNATURE_MAX_ARGS];
} jts_signature;

/* What it leaves unused is zero, so two signatures compare with memcmp. */
jts_status jts_signature_parse(const char *text, jts_isa isa, jts_signature *signature);

/* In each convention here the caller removes the arguments, so a callee may take fewer. */
static inline uintptr_t jts_call_words(jts_host_function function,
                                       const uint64_t words[JTS_CALL_MAX_WORDS])
{
    typedef uintptr_t takes_words(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                                  uintptr_t, uintptr_t);
    return ((takes_words *)function)((uintptr_t)words[0], (uintptr_t)words[1], (uintptr_t)words[2],
                                     (uintptr_t)words[3], (uintptr_t)words[4], (uintptr_t)words[5],
                                     (uintptr_t)words[6], (uintptr_t)words[7]);
}

#endif
