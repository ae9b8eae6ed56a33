/* Timing and output for every benchmark. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <jitscope/base.h>

#include <math.h>

/* Exits with jitscope's message if a call failed. */
void bench_check(jts_status status);

double bench_now_ns(void);

/* Overwrites the start of a compiled function. */
void bench_patch_text(uintptr_t address, const void *bytes, size_t size);

/* One contender: `run` does `count` operations. */
typedef struct bench_case {
    void (*run)(void *user, size_t count);
    void *user;
    double ns; /* result: per operation, in its best round */
} bench_case;

/* The contenders take turns, so that a noisy moment costs all of them alike. */
void bench_race(bench_case *cases, size_t case_count, size_t operations, unsigned rounds);

/* Prints one row of GROUP.tsv. NAN, and a NULL name, leave a cell empty. */
void bench_row(const char *name, const char *unit, double ours, double peer, const char *peer_name,
               double floor_value);

#endif
