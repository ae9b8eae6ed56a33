/* What a site and its hooks add to one call. */
#include "bench.h"
#include "workloads.h"

#include <jitscope/jitscope.h>

#include <cpuid.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIB_N = 22, FIB_RESULT = 17711, FIB_CALLS = 57313, ROUNDS = 200 };

/* XRay's header is for C++. */
int __xray_set_handler(void (*handler)(int32_t, int));
int __xray_patch_function(int32_t id);
uintptr_t __xray_function_address(int32_t id);
size_t __xray_max_function_id(void);

void hand_empty(void), hand_declared(void), hand_abi(void), hand_default(void);
jts_entry_hook hand_hook;
void *hand_user;
int *hand_errno;

static void empty_entry(uintptr_t function, uintptr_t location, void *user)
{
    (void)function, (void)location, (void)user;
}

static void empty_exit(uintptr_t function, jts_exit_kind kind, void *user)
{
    (void)function, (void)kind, (void)user;
}

static void empty_handler(int32_t id, int type)
{
    (void)id, (void)type;
}

static void demand(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "bench: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static void install_by_hand(contender who, void (*stub)(void))
{
    for (int i = 0; i < WORKLOADS; i++) {
        const uintptr_t address = (uintptr_t)workloads[who][i];
        const uint64_t call = ((uintptr_t)stub - address - ROOM_FOR_CALL) << 8 | 0xe8;
        bench_patch_text(address, &call, ROOM_FOR_CALL);
    }
}

static void install_xray(void)
{
    __xray_set_handler(empty_handler);
    int patched = 0;
    for (int32_t id = 1; id <= (int32_t)__xray_max_function_id(); id++)
        for (int i = 0; i < WORKLOADS; i++)
            if (__xray_function_address(id) == (uintptr_t)workloads[XRAY_ON][i])
                patched += __xray_patch_function(id) == 1;
    demand(patched == WORKLOADS, "XRay did not patch the workloads");
}

static jts_runtime *install_sites(contender who, jts_site_options options, bool exits)
{
    jts_runtime *runtime;
    bench_check(jts_runtime_create(&(jts_runtime_options){.ignore_environment = true}, &runtime));
    bench_check(jts_set_entry_hook(runtime, empty_entry, NULL));
    bench_check(jts_set_exit_hook(runtime, exits ? empty_exit : NULL, NULL));
    bench_check(jts_site_switch_all(runtime, who != SITE_OFF));
    for (int i = 0; i < WORKLOADS; i++) {
        const uintptr_t address = (uintptr_t)workloads[who][i];
        uint8_t bytes[JTS_SITE_MAX_BYTES];
        jts_site site;
        bench_check(jts_emit_entry_site(runtime, &options, bytes, sizeof bytes, address, &site));
        demand(site.size == (options.patchable ? ROOM_FOR_PATCHABLE : ROOM_FOR_SITE),
               "a site does not fill its room");
        bench_patch_text(address, bytes, site.size);
    }
    return runtime;
}

static void install_every_site(void)
{
    const jts_site_options arguments = {.save = JTS_SAVE_ARGUMENTS};
    const jts_site_options declared = {.save = JTS_SAVE_DECLARED,
                                       .live_at_entry.general = 1 << JTS_X64_RDI,
                                       .live_at_exit.general = 1 << JTS_X64_RAX};
    /* Every volatile general register and xmm0 to xmm7; then rax, rdx, xmm0 and xmm1. */
    const jts_site_options as_xray = {
        .save = JTS_SAVE_DECLARED,
        .live_at_entry = {.general = 0x0f37, .vector = 0xff, .vector_bytes = 16},
        .live_at_exit = {.general = 0x0003, .vector = 0x03, .vector_bytes = 16}};
    jts_site_options patchable = declared;
    patchable.patchable = true;
    install_sites(SITE_OFF, patchable, false);
    install_sites(ENTRY_PATCHED, patchable, false);
    install_sites(ENTRY_DECLARED, declared, false);
    install_sites(ENTRY_ABI, arguments, false);
    install_sites(ENTRY_DEFAULT, (jts_site_options){0}, false);
    install_sites(BOTH_DECLARED, declared, true);
    install_sites(BOTH_ABI, as_xray, true);
    install_sites(BOTH_ARGUMENTS, arguments, true);
    bench_check(jts_set_exit_hook(install_sites(BOTH_LATE, declared, false), empty_exit, NULL));
}

static void run_fib(void *user, size_t count)
{
    (void)count;
    demand(((const workload *)user)[FIB](FIB_N) == FIB_RESULT, "fib is wrong");
}

static void run_leaf(void *user, size_t count)
{
    const workload leaf = ((const workload *)user)[LEAF];
    const long calls = (long)count;
    long sum = 0;
    for (long n = 0; n < calls; n++)
        sum += leaf(n);
    demand(sum == (calls - 1) * calls * (2 * calls - 1) / 6, "the sum of squares is wrong");
}

static void race(void (*run)(void *, size_t), const char *suffix, bool has_xsavec)
{
    static const struct {
        const char *name, *peer_name;
        contender ours, peer, floor;
    } rows[] = {{"site-off", "XRay, unpatched", SITE_OFF, XRAY_OFF, PLAIN},
                {"entry-declared", "hand-written stub", ENTRY_DECLARED, HAND_DECLARED, HAND_EMPTY},
                {"entry-patched", "hand-written stub", ENTRY_PATCHED, HAND_DECLARED, HAND_EMPTY},
                {"entry-abi", "hand-written stub", ENTRY_ABI, HAND_ABI, HAND_EMPTY},
                {"entry-default", "hand-written stub", ENTRY_DEFAULT, HAND_DEFAULT, HAND_EMPTY},
                {"entry-exit-declared", "XRay", BOTH_DECLARED, XRAY_ON, HAND_DECLARED},
                {"entry-exit-abi", "XRay", BOTH_ABI, XRAY_ON, HAND_ABI},
                {"entry-exit-arguments", "XRay", BOTH_ARGUMENTS, XRAY_ON, HAND_ABI},
                {"entry-exit-late", "XRay", BOTH_LATE, XRAY_ON, HAND_DECLARED}};
    bench_case cases[CONTENDERS];
    for (int i = 0; i < CONTENDERS; i++)
        cases[i] = (bench_case){.run = run, .user = (void *)workloads[i]};
    bench_race(cases, CONTENDERS, FIB_CALLS, ROUNDS);
    cases[HAND_DEFAULT].ns = has_xsavec ? cases[HAND_DEFAULT].ns : NAN;
    const double plain = cases[PLAIN].ns;
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++) {
        char name[64];
        snprintf(name, sizeof name, "%s%s", rows[i].name, suffix);
        bench_row(name, "ns", cases[rows[i].ours].ns - plain, cases[rows[i].peer].ns - plain,
                  rows[i].peer_name, cases[rows[i].floor].ns - plain);
    }
}

int main(void)
{
    unsigned features = 0;
    unsigned unused;
    __get_cpuid_count(0xd, 1, &features, &unused, &unused, &unused);
    const bool has_xsavec = features & bit_XSAVEC;
    hand_hook = empty_entry;
    hand_errno = &errno;
    install_by_hand(HAND_EMPTY, hand_empty);
    install_by_hand(HAND_DECLARED, hand_declared);
    install_by_hand(HAND_ABI, hand_abi);
    if (has_xsavec)
        install_by_hand(HAND_DEFAULT, hand_default);
    install_xray();
    install_every_site();
    race(run_fib, "", has_xsavec);
    race(run_leaf, "-leaf", has_xsavec);
    return EXIT_SUCCESS;
}
