/* Built by clang, with XRay. */
#include "workloads.h"

#define NO_XRAY xray_never_instrument
#define ROOM(bytes) NO_XRAY, patchable_function_entry(bytes)

/* The empty asm keeps fib's second call from becoming a loop. */
#define DEFINE(name, ...)                                                                          \
    __attribute__((noinline, aligned(64), __VA_ARGS__)) static long fib_##name(long n)             \
    {                                                                                              \
        long sum = n < 2 ? n : fib_##name(n - 1) + fib_##name(n - 2);                              \
        __asm__ volatile("" : "+r"(sum));                                                          \
        return sum;                                                                                \
    }                                                                                              \
    __attribute__((noinline, aligned(64), __VA_ARGS__)) static long leaf_##name(long n)            \
    {                                                                                              \
        return n * n;                                                                              \
    }

DEFINE(PLAIN, NO_XRAY)
DEFINE(XRAY_OFF, xray_always_instrument)
DEFINE(XRAY_ON, xray_always_instrument)
DEFINE(HAND_EMPTY, ROOM(ROOM_FOR_CALL))
DEFINE(HAND_DECLARED, ROOM(ROOM_FOR_CALL))
DEFINE(HAND_ABI, ROOM(ROOM_FOR_CALL))
DEFINE(HAND_DEFAULT, ROOM(ROOM_FOR_CALL))
DEFINE(SITE_OFF, ROOM(ROOM_FOR_PATCHABLE))
DEFINE(ENTRY_DECLARED, ROOM(ROOM_FOR_SITE))
DEFINE(ENTRY_ABI, ROOM(ROOM_FOR_SITE))
DEFINE(ENTRY_DEFAULT, ROOM(ROOM_FOR_SITE))
DEFINE(BOTH_DECLARED, ROOM(ROOM_FOR_SITE))
DEFINE(BOTH_ABI, ROOM(ROOM_FOR_SITE))
DEFINE(BOTH_ARGUMENTS, ROOM(ROOM_FOR_SITE))
DEFINE(BOTH_LATE, ROOM(ROOM_FOR_SITE))
DEFINE(ENTRY_PATCHED, ROOM(ROOM_FOR_PATCHABLE))

#define LIST(name) [name] = {fib_##name, leaf_##name}

const workload workloads[CONTENDERS][WORKLOADS] = {
    LIST(PLAIN),          LIST(XRAY_OFF),       LIST(XRAY_ON),       LIST(HAND_EMPTY),
    LIST(HAND_DECLARED),  LIST(HAND_ABI),       LIST(HAND_DEFAULT),  LIST(SITE_OFF),
    LIST(ENTRY_DECLARED), LIST(ENTRY_ABI),      LIST(ENTRY_DEFAULT), LIST(BOTH_DECLARED),
    LIST(BOTH_ABI),       LIST(BOTH_ARGUMENTS), LIST(BOTH_LATE),     LIST(ENTRY_PATCHED)};
