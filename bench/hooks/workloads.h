/* One copy of the same two functions for each contender, since each patches its own. */
#ifndef BENCH_HOOKS_WORKLOADS_H
#define BENCH_HOOKS_WORKLOADS_H

/* The room that -fpatchable-function-entry leaves at a function's start. */
#define ROOM_FOR_CALL 5
#define ROOM_FOR_SITE 24
#define ROOM_FOR_PATCHABLE 27

typedef enum contender {
    PLAIN,
    XRAY_OFF,
    XRAY_ON,
    HAND_EMPTY,
    HAND_DECLARED,
    HAND_ABI,
    HAND_DEFAULT,
    SITE_OFF,
    ENTRY_DECLARED,
    ENTRY_ABI,
    ENTRY_DEFAULT,
    BOTH_DECLARED,
    BOTH_ABI,
    BOTH_ARGUMENTS,
    BOTH_LATE,
    ENTRY_PATCHED,
    CONTENDERS
} contender;

enum { FIB, LEAF, WORKLOADS };

typedef long (*workload)(long n);

extern const workload workloads[CONTENDERS][WORKLOADS];

#endif
