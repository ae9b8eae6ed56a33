#include "bench.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void bench_check(jts_status status)
{
    if (status != JTS_OK) {
        fprintf(stderr, "bench: %s\n", jts_error_message());
        exit(EXIT_FAILURE);
    }
}

double bench_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* The page may hold the code that is running, so it stays executable meanwhile, as with XRay. */
void bench_patch_text(uintptr_t address, const void *bytes, size_t size)
{
    const size_t offset = address % (size_t)getpagesize();
    void *page = (void *)(address - offset);
    if (mprotect(page, offset + size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        err(EXIT_FAILURE, "cannot patch a workload");
    memcpy((void *)address, bytes, size);
    mprotect(page, offset + size, PROT_READ | PROT_EXEC);
}

void bench_race(bench_case *cases, size_t case_count, size_t operations, unsigned rounds)
{
    for (unsigned round = 0; round < rounds; round++) {
        for (size_t i = 0; i < case_count; i++) {
            const double start = bench_now_ns();
            cases[i].run(cases[i].user, operations);
            const double each = (bench_now_ns() - start) / (double)operations;
            cases[i].ns = round == 0 ? each : fmin(each, cases[i].ns);
        }
    }
}

static void print_cell(double value)
{
    putchar('\t');
    if (!isnan(value))
        printf("%.*f", fabs(value) < 100 ? 2 : 0, value);
}

void bench_row(const char *name, const char *unit, double ours, double peer, const char *peer_name,
               double floor_value)
{
    printf("%s\t%s", name, unit);
    print_cell(ours);
    print_cell(peer);
    printf("\t%s", peer_name ? peer_name : "");
    print_cell(floor_value);
    putchar('\n');
    fflush(stdout);
}
