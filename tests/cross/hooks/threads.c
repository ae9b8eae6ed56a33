/* Hooks among threads and coroutines, which only the native machine has. */
#include "jit.h"

#include "base/util.h"
#include "machine/machine.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { THREADS = 3, STACK_BYTES = 1 << 20 };

static jts_runtime *runtime;
static hook_log seen;
static jit_function f, g;
static sem_t parked, released;

static int set_up(void **state)
{
    (void)state;
    runtime = logging_runtime(&seen);
    f = g = (jit_function){0};
    return sem_init(&parked, 0, 0) || sem_init(&released, 0, 0);
}

static int tear_down(void **state)
{
    (void)state;
    return jts_runtime_destroy(runtime) != JTS_OK;
}

static void clear_hooks(void)
{
    assert_ok(jts_set_entry_hook(runtime, NULL, NULL));
    assert_ok(jts_set_exit_hook(runtime, NULL, NULL));
}

static uintptr_t call(const jit_function *function, uintptr_t n)
{
    jts_addr result = 0;
    jts_machine_call(jts_machine_native(), function->entry, &(jts_addr){n}, 1, &result);
    return (uintptr_t)result;
}

static void *call_f(void *n)
{
    return (void *)call(&f, (uintptr_t)n);
}

static pthread_t start(void *(*run)(void *), uintptr_t argument)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, run, (void *)argument) == 0);
    return thread;
}

static uintptr_t finish(pthread_t thread)
{
    void *result;
    require(pthread_join(thread, &result) == 0);
    return (uintptr_t)result;
}

static uintptr_t park(uintptr_t unused)
{
    (void)unused;
    sem_post(&parked);
    sem_wait(&released);
    return 7;
}

/* f has jumped to C, so only its pending return is left of it. */
static uintptr_t with_a_thread_parked(void (*change)(void))
{
    f = (jit_function){.tail = true, .callee = jit_bind(park)};
    jit_compile(runtime, &f);
    const pthread_t thread = start(call_f, 0);
    sem_wait(&parked);
    change();
    static const uint8_t junk[JIT_BYTES];
    assert_ok(jts_machine_write_code(test_machine(), f.address, junk, sizeof junk));
    sem_post(&released);
    return finish(thread);
}

static void move_f(void)
{
    assert_ok(jts_code_moved(runtime, f.address, g.address));
}

static void remove_f(void)
{
    assert_ok(jts_code_removed(runtime, f.address));
}

static void pending_returns_outlive_their_code_and_their_hooks(void **state)
{
    (void)state;
    jit_assemble(runtime, &g);
    assert_int_equal(with_a_thread_parked(move_f), 7);
    assert_int_equal(seen.function, g.address);
    assert_int_equal(with_a_thread_parked(remove_f), 7);
    assert_int_equal(seen.function, 0);
    assert_int_equal(with_a_thread_parked(clear_hooks), 7);
    assert_string_equal(seen.events, "()()(");
}

static atomic_bool stopping;
static atomic_size_t strays, heard;
static int users[2];

static void check_event(uintptr_t function, void *user, int *own)
{
    strays += function != f.address || user != own;
    heard++;
}

static void entry_0(uintptr_t function, uintptr_t location, void *user)
{
    (void)location;
    check_event(function, user, &users[0]);
}

static void entry_1(uintptr_t function, uintptr_t location, void *user)
{
    (void)location;
    check_event(function, user, &users[1]);
}

static void exit_0(uintptr_t function, jts_exit_kind kind, void *user)
{
    check_event(function, kind == JTS_EXIT_RETURNED ? user : NULL, &users[0]);
}

static void exit_1(uintptr_t function, jts_exit_kind kind, void *user)
{
    check_event(function, kind == JTS_EXIT_RETURNED ? user : NULL, &users[1]);
}

static void *spin_in_f(void *unused)
{
    (void)unused;
    while (!stopping)
        strays += call(&f, 9) != 10;
    return NULL;
}

static void hooks_and_sites_switch_while_threads_run_through_them(void **state)
{
    (void)state;
    f.options = (jts_site_options){.patchable = true, .save = JTS_SAVE_ARGUMENTS};
    jit_compile(runtime, &f);
    clear_hooks();
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start(spin_in_f, 0);
    for (unsigned round = 0; round < 60 || !heard; round++) {
        const unsigned side = round & 1;
        assert_ok(jts_set_entry_hook(runtime, side ? entry_1 : entry_0, &users[side]));
        assert_ok(jts_set_exit_hook(runtime, side ? exit_1 : exit_0, &users[side]));
        assert_ok(jts_site_switch(runtime, f.site, f.address, round % 3));
        usleep(100);
        clear_hooks();
    }
    stopping = true;
    for (size_t i = 0; i < THREADS; i++)
        finish(threads[i]);
    assert_int_equal(strays, 0);
}

static uintptr_t park_when_stopping(uintptr_t unused)
{
    return stopping ? park(unused) + 1 : 0;
}

static void *recurse_to_many_depths(void *seed)
{
    for (uintptr_t depth = (uintptr_t)seed;; depth = 200 + (depth * 37 + 11) % 500)
        if (call(depth % 2 ? &f : &g, depth) != depth + 1)
            return NULL;
}

static atomic_bool removed;

static void count_stale_exit(uintptr_t function, jts_exit_kind kind, void *user)
{
    (void)kind, (void)user;
    strays += removed && function;
    heard++;
}

static void code_moves_while_deep_stacks_rise_and_fall(void **state)
{
    (void)state;
    clear_hooks();
    assert_ok(jts_set_exit_hook(runtime, count_stale_exit, NULL));
    stopping = false;
    heard = 0;
    f = g =
        (jit_function){.options.save = JTS_SAVE_ARGUMENTS, .callee = jit_bind(park_when_stopping)};
    jit_compile(runtime, &f);
    jit_compile(runtime, &g);
    assert_ok(jts_code_added(runtime, &(jts_code){.name = "idle", .address = 16, .size = 1}));
    const pthread_t thread = start(recurse_to_many_depths, 300);
    for (jts_addr at = 16; at < 2000 || heard < 50000; at++)
        assert_ok(jts_code_moved(runtime, at % 2 + 16, (at + 1) % 2 + 16));
    stopping = true;
    sem_wait(&parked);
    remove_f();
    assert_ok(jts_code_removed(runtime, g.address));
    removed = true;
    sem_post(&released);
    finish(thread);
    assert_int_equal(strays, 0);
}

static bool write_alias(jts_addr address, const void *bytes, size_t size, void *offset)
{
    memcpy(jts_pointer(address + (jts_addr)(intptr_t)offset), bytes, size);
    return true;
}

static bool refuse_write(jts_addr address, const void *bytes, size_t size, void *user)
{
    (void)address, (void)bytes, (void)size, (void)user;
    return false;
}

static void the_jit_supplies_the_write_by_an_alias_or_a_callback(void **state)
{
    (void)state;
    const size_t page = (size_t)getpagesize();
    const int file = memfd_create("code", 0);
    require(ftruncate(file, (off_t)page) == 0);
    char *writable = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    char *code = mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
    f = (jit_function){.options.patchable = true, .address = jts_address(code)};
    jit_assemble(runtime, &f);
    memcpy(writable, f.bytes, f.size);
    jit_register(runtime, &f);
    assert_fails(jts_site_switch_all(runtime, true), JTS_ERR_UNSUPPORTED, "jts_set_patcher");
    assert_ok(jts_set_patcher(runtime, &(jts_patcher){.write = refuse_write}));
    assert_fails(jts_site_switch_all(runtime, true), JTS_ERR_SYSTEM, "could not write");

    const intptr_t offset = (intptr_t)((uintptr_t)writable - (uintptr_t)code);
    const jts_patcher patchers[] = {{.alias_offset = offset}, {write_alias, (void *)offset}};
    for (size_t i = 0; i < 4; i++) {
        assert_ok(jts_set_patcher(runtime, &patchers[i / 2]));
        assert_ok(jts_site_switch_all(runtime, i % 2 == 0));
        /* qemu drops what it has translated only now. */
        if (test_is_under_qemu()) {
            mprotect(code, page, PROT_READ | PROT_WRITE);
            mprotect(code, page, PROT_READ | PROT_EXEC);
        }
        assert_int_equal(jit_call(&f, 0), 1);
    }
    assert_string_equal(seen.events, "()()");
    munmap(code, page);
    munmap(writable, page);
    close(file);
}

static jts_addr last_side_stack;

static uintptr_t end_thread(uintptr_t unused)
{
    (void)unused;
    last_side_stack = jts_native_block.hook.side_stack;
    pthread_exit(NULL);
}

static void a_thread_that_ends_closes_its_calls_and_frees_its_side_stack(void **state)
{
    (void)state;
    f.callee = jit_bind(end_thread);
    jit_compile(runtime, &f);
    finish(start(call_f, 1));
    const jts_addr first = last_side_stack;
    finish(start(call_f, 0));
    assert_string_equal(seen.events, "((!!(!");
    assert_int_equal(last_side_stack, first);
}

static char *stacks;
static ucontext_t scheduler, coroutine;
static jts_calls *scheduler_calls, *coroutine_calls;
static uintptr_t coroutine_result;

static uintptr_t yield(uintptr_t unused)
{
    (void)unused;
    jts_calls_switch(coroutine_calls, scheduler_calls);
    swapcontext(&coroutine, &scheduler);
    return 7;
}

static void run_coroutine(void)
{
    coroutine_result = call(&f, 2);
    yield(0);
}

static uintptr_t resume(uintptr_t unused)
{
    (void)unused;
    jts_calls_switch(scheduler_calls, coroutine_calls);
    swapcontext(&scheduler, &coroutine);
    return 0;
}

static void *call_g(void *unused)
{
    (void)unused;
    return (void *)call(&g, 0);
}

static void start_coroutine(void)
{
    static _Alignas(16) char stack[STACK_BYTES];
    stacks = stack;
    f.callee = jit_bind(yield);
    g.callee = jit_bind(resume);
    jit_compile(runtime, &f);
    jit_compile(runtime, &g);
    assert_ok(jts_calls_create(runtime, &scheduler_calls));
    assert_ok(jts_calls_create(runtime, &coroutine_calls));
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine, run_coroutine, 0);
    assert_int_equal(jit_call(&g, 0), 1);
    assert_string_equal(seen.events, "(((()");
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define NEEDS_PLAIN_STACKS() skip_because("sanitizers cannot follow a copied stack")
#else
#define NEEDS_PLAIN_STACKS()
#endif

/* C frames point into their own stack, so the copy goes away and comes back. */
static void a_coroutine_is_copied_and_resumes_on_another_thread(void **state)
{
    (void)state;
    NEEDS_PLAIN_STACKS();
    start_coroutine();
    char *copy = malloc(STACK_BYTES);
    require(copy);
    memcpy(copy, stacks, STACK_BYTES);
    jts_calls_moved(runtime, coroutine_calls, jts_address(stacks), jts_address(copy), STACK_BYTES);
    memset(stacks, 0, STACK_BYTES);
    memcpy(stacks, copy, STACK_BYTES);
    jts_calls_moved(runtime, coroutine_calls, jts_address(copy), jts_address(stacks), STACK_BYTES);
    free(copy);
    assert_int_equal(finish(start(call_g, 0)), 1);
    assert_int_equal(coroutine_result, 10);
    assert_string_equal(seen.events, "(((()())))");
    jts_calls_destroy(coroutine_calls);
    jts_calls_destroy(scheduler_calls);
}

static void a_coroutine_that_is_dropped_has_its_calls_unwound(void **state)
{
    (void)state;
    NEEDS_PLAIN_STACKS();
    start_coroutine();
    assert_fails(jts_calls_switch(coroutine_calls, scheduler_calls), JTS_ERR_BUSY, "still holds");
    remove_f();
    jts_calls_destroy(coroutine_calls);
    jts_calls_destroy(scheduler_calls);
    assert_string_equal(seen.events, "(((()!!!");
    assert_int_equal(seen.function, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(pending_returns_outlive_their_code_and_their_hooks),
        TEST(hooks_and_sites_switch_while_threads_run_through_them),
        TEST(code_moves_while_deep_stacks_rise_and_fall),
        TEST(the_jit_supplies_the_write_by_an_alias_or_a_callback),
        TEST(a_thread_that_ends_closes_its_calls_and_frees_its_side_stack),
        TEST(a_coroutine_is_copied_and_resumes_on_another_thread),
        TEST(a_coroutine_that_is_dropped_has_its_calls_unwound)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
