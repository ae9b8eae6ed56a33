/* Calls between an ARM guest and its host, beside the usual way of making them on Unicorn. */
#include "bench.h"

#include <jitscope/sim.h>

#include <stdio.h>
#include <stdlib.h>
#include <unicorn/unicorn.h>

static const uint32_t guest_code[] = {
    /* loop(count, function) */
    0xe92d4070, /* push {r4, r5, r6, lr} */
    0xe1a04000, /* mov r4, r0 */
    0xe1a05001, /* mov r5, r1 */
    0xe12fff35, /* blx r5 */
    0xe2544001, /* subs r4, r4, #1 */
    0x1afffffc, /* bne the blx */
    0xe8bd8070, /* pop {r4, r5, r6, pc} */
    0xef000000, /* svc #0 */
    0xe12fff1e, /* bx lr */
    /* store(count) */
    0xe50d0004, /* str r0, [sp, #-4] */
    0xe2500001, /* subs r0, r0, #1 */
    0x1afffffc, /* bne the str */
    0xe12fff1e, /* bx lr */
};

enum { SVC_STUB = 7 * 4, ONLY_RETURN = 8 * 4, STORE_LOOP = 9 * 4 };
enum { BARE_CODE = 0x10000, BARE_STACK = 0x20000, BARE_BYTES = 0x1000 };

static __attribute__((noinline)) uintptr_t add_four(uintptr_t a, uintptr_t b, uintptr_t c,
                                                    uintptr_t d)
{
    return a + b + c + d;
}

static int64_t add_mixed(int32_t a, int64_t b, double c)
{
    return (int64_t)((uint64_t)a + (uint64_t)b + (c > 0));
}

typedef struct loop {
    jts_machine *sim;
    uc_engine *bare;
    jts_addr code;
    unsigned entry; /* an offset in the code */
    jts_addr callee;
} loop;

static void run_ours(void *user, size_t count)
{
    const loop *job = user;
    bench_check(jts_machine_call(job->sim, job->code + job->entry, (jts_addr[]){count, job->callee},
                                 2, NULL));
}

static void call_guest(void *user, size_t count)
{
    const loop *job = user;
    while (count--)
        bench_check(jts_machine_call(job->sim, job->code + ONLY_RETURN, NULL, 0, NULL));
}

static void require_unicorn(uc_err error)
{
    if (error)
        abort();
}

static void run_bare(void *user, size_t count)
{
    const loop *job = user;
    const int names[] = {UC_ARM_REG_R0, UC_ARM_REG_R1, UC_ARM_REG_SP, UC_ARM_REG_LR};
    const uint32_t end = BARE_CODE + sizeof guest_code;
    const uint32_t values[] = {(uint32_t)count, (uint32_t)job->callee, BARE_STACK + BARE_BYTES,
                               end};
    for (size_t i = 0; i < 4; i++)
        uc_reg_write(job->bare, names[i], &values[i]);
    require_unicorn(uc_emu_start(job->bare, BARE_CODE + job->entry, end, 0, 0));
}

static void on_interrupt(uc_engine *engine, uint32_t number, void *user)
{
    (void)number;
    (void)user;
    uint32_t args[4];
    for (int i = 0; i < 4; i++)
        uc_reg_read(engine, UC_ARM_REG_R0 + i, &args[i]);
    const uint32_t result = (uint32_t)add_four(args[0], args[1], args[2], args[3]);
    uc_reg_write(engine, UC_ARM_REG_R0, &result);
}

static uc_engine *open_bare(void)
{
    uc_engine *engine;
    uc_hook hook;
    require_unicorn(uc_open(UC_ARCH_ARM, UC_MODE_ARM, &engine));
    require_unicorn(uc_mem_map(engine, BARE_CODE, BARE_BYTES, UC_PROT_READ | UC_PROT_EXEC));
    require_unicorn(uc_mem_map(engine, BARE_STACK, BARE_BYTES, UC_PROT_READ | UC_PROT_WRITE));
    require_unicorn(uc_mem_write(engine, BARE_CODE, guest_code, sizeof guest_code));
    require_unicorn(uc_hook_add(engine, &hook, UC_HOOK_INTR, (void *)on_interrupt, NULL, 1, 0));
    return engine;
}

static void bench_stores(loop stores)
{
    stores.entry = STORE_LOOP;
    bench_case cases[] = {{.run = run_ours, .user = &stores}, {.run = run_bare, .user = &stores}};
    bench_race(cases, 2, 50000, 20);
    unsigned major, minor;
    uc_version(&major, &minor);
    char name[48];
    snprintf(name, sizeof name, "guest-store/unicorn-%u.%u", major, minor);
    bench_row(name, "ns", cases[0].ns, cases[1].ns, "bare Unicorn", NAN);
}

static void bench_calls(loop words)
{
    loop mixed = words;
    loop svc = words;
    loop empty = words;
    bench_check(jts_machine_bind(words.sim, (jts_host_function)add_four, "p(pppp)", &words.callee));
    bench_check(jts_machine_bind(words.sim, (jts_host_function)add_mixed, "l(ild)", &mixed.callee));
    svc.callee = BARE_CODE + SVC_STUB;
    empty.callee = BARE_CODE + ONLY_RETURN;

    bench_case calls[] = {{.run = run_ours, .user = &words},
                          {.run = run_ours, .user = &mixed},
                          {.run = run_bare, .user = &svc},
                          {.run = run_bare, .user = &empty}};
    bench_race(calls, 4, 50000, 40);
    bench_row("host-call", "ns", calls[0].ns, calls[2].ns, "svc and an interrupt hook",
              calls[3].ns);
    bench_row("host-call-ffi", "ns", calls[1].ns, calls[2].ns, "svc and an interrupt hook",
              calls[3].ns);

    bench_case entry = {.run = call_guest, .user = &words};
    bench_race(&entry, 1, 1000, 20);
    bench_row("guest-call", "ns", entry.ns, NAN, NULL, NAN);
}

int main(void)
{
    loop words = {.bare = open_bare()};
    bench_check(jts_sim_create(JTS_ISA_ARM, NULL, &words.sim));
    bench_check(jts_machine_alloc_code(words.sim, sizeof guest_code, &words.code));
    bench_check(jts_machine_write_code(words.sim, words.code, guest_code, sizeof guest_code));
    bench_calls(words);
    bench_stores(words);
    jts_sim_destroy(words.sim);
    uc_close(words.bare);
    return 0;
}
