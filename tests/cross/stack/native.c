/* Walks through this process's own frames: libc, signal handlers, fibres and libraries. */
#include "fixture.h"
#include "functions.h"

#include "base/util.h"
#include "stack/stacks.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 65536, FIBRE_BYTES = 4 * PAGE };

uintptr_t plugin_call(uintptr_t (*callback)(uintptr_t));

static test_walk walk;
static test_function outer, inner;

static bool is_arm(void)
{
    return jts_machine_isa(test_machine()) == JTS_ISA_ARM;
}

/* Neither function keeps a frame pointer, and both overwrite it. */
static void add_two_functions(jts_addr callee)
{
    static const uint32_t frame_pointers[] = {[JTS_ISA_ARM] = 1u << JTS_ARM_FP | 1u << JTS_ARM_R7,
                                              [JTS_ISA_ARM64] = 1u << JTS_ARM64_FP,
                                              [JTS_ISA_X86] = 1u << JTS_X86_EBP,
                                              [JTS_ISA_X64] = 1u << JTS_X64_RBP};
    const jts_frame frame = {.prologue = JTS_PROLOGUE_FRAMELESS,
                             .saved = frame_pointers[jts_machine_isa(test_machine())],
                             .frame_bytes = 32};
    test_function_add(&inner, runtime, frame, callee);
    test_function_add(&outer, runtime, frame, inner.entry);
}

static uintptr_t run_under_generated_code(uintptr_t (*function)(uintptr_t), uintptr_t argument)
{
    add_two_functions((uintptr_t)function);
    return (uintptr_t)test_call(outer.entry, argument);
}

static bool has_both_callers(void)
{
    for (size_t i = 0; i + 1 < walk.count; i++)
        if (walk.frames[i].kind == JTS_FRAME_KIND_GENERATED)
            return walk.frames[i].pc == inner.return_site &&
                   walk.frames[i + 1].pc == outer.return_site;
    return false;
}

static void assert_whole_stack_until(jts_walk_stop stop)
{
    assert_string_equal(test_walk_kinds(&walk), "XGGE");
    assert_true(has_both_callers());
    assert_int_equal(walk.stop, stop);
}

static void assert_whole_stack(void)
{
    assert_whole_stack_until(test_last_stop());
}

__attribute__((noinline)) static uintptr_t walk_here(uintptr_t value)
{
    jts_walker walker;
    jts_walk_from_here(&walker, runtime);
    test_walk_finish(&walk, &walker);
    return value;
}

static void walk_context(const void *context)
{
    jts_regs regs;
    jts_walker walker;
    jts_regs_from_context(context, &regs);
    jts_walk_from_regs(&walker, runtime, &regs);
    test_walk_finish(&walk, &walker);
}

#if defined(__i386__) || defined(__x86_64__)
#define HANDLER __attribute__((force_align_arg_pointer)) static void /* qemu-user misaligns */
#else
#define HANDLER static void
#endif

static struct sigaction handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction before;
    const struct sigaction action = {.sa_sigaction = handler, .sa_flags = flags};
    assert_int_equal(sigaction(signal, &action, &before), 0);
    return before;
}

static void *traced[64];
static int traced_count;

static int compare_and_walk(const void *left, const void *right)
{
    walk_here(0);
    traced_count = backtrace(traced, JTS_COUNT(traced));
    return *(const int *)left - *(const int *)right;
}

static uintptr_t sort_numbers(uintptr_t value)
{
    int numbers[] = {5, 3, 8, 1, 9, 2, 7};
    qsort(numbers, JTS_COUNT(numbers), sizeof numbers[0], compare_and_walk);
    return value + (uintptr_t)numbers[0];
}

static void a_qsort_callback_has_the_callers_that_backtrace_finds(void **state)
{
    (void)state;
    run_under_generated_code(sort_numbers, 0);
    assert_whole_stack();
    /* Each starts at its own call, and a sanitizer adds a frame to backtrace's. */
    int first = 0;
    while (first < traced_count &&
           ((uintptr_t)traced[first] & ~(uintptr_t)is_arm()) != walk.frames[2].pc)
        first++;
    assert_true(traced_count - first > 6);
    for (int i = first; i < traced_count; i++)
        assert_int_equal((uintptr_t)traced[i] & ~(uintptr_t)is_arm(),
                         walk.frames[2 + i - first].pc);
}

static uint8_t *protected_page;

HANDLER walk_and_unprotect(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    walk_context(context);
    mprotect(protected_page, PAGE, PROT_READ | PROT_WRITE);
}

static uintptr_t copy_bytes(uintptr_t size)
{
    static uint8_t source[PAGE];
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    return *(uint8_t *)copy(protected_page, source, size);
}

static void a_sample_in_memcpy_keeps_its_generated_callers(void **state)
{
    (void)state;
    protected_page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const struct sigaction before = handle(SIGSEGV, walk_and_unprotect, SA_SIGINFO);
    /* ARM's memcpy has no unwind data. */
    const jts_addr copy = (uintptr_t)copy_bytes;
    add_two_functions(is_arm() ? test_add_exit_frame(runtime, copy, 1) : copy);
    test_call(outer.entry, PAGE);
    sigaction(SIGSEGV, &before, NULL);
    munmap(protected_page, PAGE);
    assert_whole_stack();
}

static void an_exit_frame_stands_in_for_missing_unwind_data(void **state)
{
    (void)state;
    run_under_generated_code((uintptr_t(*)(uintptr_t))plugin_call, (uintptr_t)walk_here);
    assert_false(has_both_callers());
    assert_true(jts_walk_is_truncated(walk.stop));

    add_two_functions(test_add_exit_frame(runtime, (uintptr_t)plugin_call, 1));
    test_call(outer.entry, (uintptr_t)walk_here);
    assert_whole_stack();
    assert_int_equal(test_generated_frame(&walk, 0)[-1].c_function, (uintptr_t)plugin_call);
}

HANDLER walk_out_of_handler(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    (void)context;
    walk_here(0);
    __asm__ volatile("" ::: "memory");
}

static uintptr_t raise_signal(uintptr_t value)
{
    return value + (uintptr_t)raise(SIGUSR1);
}

static void a_walk_leaves_a_signal_handler_on_either_stack(void **state)
{
    (void)state;
    static const int flags[] = {0, SA_SIGINFO, SA_ONSTACK, SA_SIGINFO | SA_ONSTACK};
    stack_t before;
    const stack_t alternate = {.ss_sp = malloc(FIBRE_BYTES), .ss_size = FIBRE_BYTES};
    assert_int_equal(sigaltstack(&alternate, &before), 0);
    for (size_t i = 0; i < JTS_COUNT(flags); i++) {
        handle(SIGUSR1, walk_out_of_handler, flags[i]);
        walk.count = 0;
        run_under_generated_code(raise_signal, 0);
        assert_whole_stack();
    }
    sigaltstack(&before, NULL);
    free(alternate.ss_sp);
}

static void *call_outer(void *unused)
{
    jts_addr argument = 0;
    errno = EDOM;
    (void)jts_machine_call(test_machine(), outer.entry, &argument, 1, NULL);
    return errno == EDOM ? unused : &walk;
}

static void a_thread_that_never_attached_is_walked(void **state)
{
    (void)state;
    add_two_functions((uintptr_t)walk_here);
    pthread_t thread;
    void *spoiled_errno;
    assert_int_equal(pthread_create(&thread, NULL, call_outer, NULL), 0);
    pthread_join(thread, &spoiled_errno);
    assert_null(spoiled_errno);
    /* With no bounds, there is no telling what lies beyond C that has no unwind data. */
    assert_whole_stack_until(is_arm() ? JTS_WALK_UNKNOWN_CODE : JTS_WALK_COMPLETE);
}

static void fibre_main(void)
{
    call_outer(NULL);
}

/* Between two pages that cannot be read. Returns the lowest address that the fibre wrote. */
static uintptr_t run_on_a_fibre(bool tell_bounds)
{
    static ucontext_t fibre, home;
    uint8_t *pages =
        mmap(NULL, FIBRE_BYTES + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint8_t *stack = pages + PAGE;
    assert_int_equal(mprotect(stack, FIBRE_BYTES, PROT_READ | PROT_WRITE), 0);
    getcontext(&fibre);
    fibre.uc_stack = (stack_t){.ss_sp = stack, .ss_size = FIBRE_BYTES};
    fibre.uc_link = &home;
    makecontext(&fibre, fibre_main, 0);
    jts_set_fibre_stack(runtime, tell_bounds ? stack : NULL, FIBRE_BYTES);
    swapcontext(&home, &fibre);
    jts_set_fibre_stack(runtime, NULL, 0);
    uintptr_t lowest = (uintptr_t)stack;
    while (!*(uint8_t *)lowest)
        lowest++;
    munmap(pages, FIBRE_BYTES + 2 * PAGE);
    return lowest;
}

static void a_fibre_is_walked_with_or_without_its_bounds(void **state)
{
    (void)state;
    add_two_functions((uintptr_t)walk_here);
    for (int tell_bounds = 0; tell_bounds < 2; tell_bounds++) {
        walk.count = 0;
        run_on_a_fibre(tell_bounds);
        assert_true(has_both_callers());
    }
}

static jts_addr capture_pcs[32];
static jts_addr capture_sps[32];

static uintptr_t capture_here(uintptr_t value)
{
    jts_stack_capture capture = {.pcs = capture_pcs, .sps = capture_sps, .limit = 32};
    jts_stacks_capture(runtime, NULL, &capture);
    return value + capture.count;
}

static void a_walk_with_nothing_cached_needs_little_stack(void **state)
{
    (void)state;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip_because("sanitizers enlarge every frame");
#endif
    add_two_functions((uintptr_t)capture_here);
    const uintptr_t lowest = run_on_a_fibre(false);
    assert_int_equal(capture_pcs[1], inner.return_site);
    assert_in_range(capture_sps[0] - lowest, 512, 3072);
}

static void a_library_is_walked_once_prepared_and_safe_once_closed(void **state)
{
    (void)state;
    void *library = dlopen(PLUGIN, RTLD_NOW);
    require(library);
    assert_ok(jts_walk_prepare(runtime));
    run_under_generated_code((uintptr_t(*)(uintptr_t))dlsym(library, "plugin_call"),
                             (uintptr_t)walk_here);
    assert_whole_stack();

    jts_regs regs = {.pc = walk.frames[1].pc - 4};
    for (size_t i = 0; i < JTS_REG_COUNT; i++)
        regs.general[i] = (uintptr_t)&regs;
    dlclose(library);
    assert_null(dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD));
    for (int prepared = 0; prepared < 2; prepared++) {
        jts_walker walker;
        jts_walk_from_regs(&walker, runtime, &regs);
        test_walk_finish(&walk, &walker);
        assert_int_equal(walk.frames[0].pc, regs.pc);
        assert_ok(jts_walk_prepare(runtime));
    }
}

static atomic_uint samples, whole_samples;

HANDLER take_sample(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    walk_context(context);
    whole_samples += has_both_callers();
    samples++;
}

static void *send_signals(void *thread)
{
    while (samples < 300) {
        const unsigned before = samples;
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
        pthread_kill(*(pthread_t *)thread, SIGUSR1);
        while (samples == before)
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    return NULL;
}

static uintptr_t load_and_unload(uintptr_t value)
{
    while (samples < 300) {
        void *library = dlopen(PLUGIN, RTLD_NOW);
        value += jts_walk_prepare(runtime) != JTS_OK;
        dlclose(library);
        free(malloc(samples * 100));
    }
    return value;
}

static void samples_in_dlopen_dlclose_and_malloc_neither_hang_nor_fault(void **state)
{
    (void)state;
    if (test_is_under_qemu() && jts_machine_isa(test_machine()) == JTS_ISA_X86)
        skip_because("under qemu-i386, a signal gives its thread the newest thread's TLS");
    const jts_addr load = (uintptr_t)load_and_unload;
    add_two_functions(is_arm() ? test_add_exit_frame(runtime, load, 1) : load);
    handle(SIGUSR1, take_sample, SA_SIGINFO | SA_RESTART);
    pthread_t self = pthread_self();
    pthread_t sender;
    assert_int_equal(pthread_create(&sender, NULL, send_signals, &self), 0);
    assert_int_equal(test_call(outer.entry, 0), 0);
    pthread_join(sender, NULL);
#ifndef __SANITIZE_THREAD__ /* which delivers signals late, with registers that are out of date */
    assert_true(whole_samples > 150);
#endif
}

#ifdef __aarch64__
__attribute__((target("branch-protection=pac-ret"))) static uintptr_t sign_and_walk(uintptr_t value)
{
    return walk_here(value) + 1;
}

static void signed_return_addresses_are_stripped(void **state)
{
    (void)state;
    run_under_generated_code(sign_and_walk, 0);
    assert_whole_stack();
}
#endif

#if (defined(__i386__) || defined(__x86_64__)) && !defined(__SANITIZE_THREAD__) &&                 \
    !defined(__SANITIZE_ADDRESS__)
#define HAS_TRAP_FLAG
enum { TRAP_FLAG = 0x100 };

HANDLER toggle_stepping(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] ^= TRAP_FLAG;
}

static int compare_strings(const void *left, const void *right)
{
    return strverscmp(left, right);
}

/* Calls that go through the PLT, and through the loader the first time. */
static uintptr_t step_through_libc(uintptr_t value)
{
    char words[3][16];
    (void)raise(SIGUSR1);
    for (int i = 0; i < 3; i++)
        (void)snprintf(words[i], sizeof words[i], "%d", 7 - i);
    qsort(words, 3, sizeof words[0], compare_strings);
    free(strndup(words[0], 4));
    (void)raise(SIGUSR1);
    return value;
}

static void every_instruction_of_libc_and_the_loader_has_its_generated_callers(void **state)
{
    (void)state;
    samples = whole_samples = 0;
    handle(SIGUSR1, toggle_stepping, SA_SIGINFO);
    const struct sigaction before = handle(SIGTRAP, take_sample, SA_SIGINFO);
    run_under_generated_code(step_through_libc, 0);
    sigaction(SIGTRAP, &before, NULL);
    assert_true(samples > 1000);
    /* In i386 glibc, memcpy has a push that its unwind data leaves out. */
    assert_in_range(samples - whole_samples, 0, sizeof(void *) == 4 ? samples / 50 : 0);
}
#endif

#define NATIVE_TEST(name)                                                                          \
    cmocka_unit_test_setup_teardown(name, test_create_runtime, test_destroy_runtime)

int main(void)
{
    const struct CMUnitTest tests[] = {
        NATIVE_TEST(a_qsort_callback_has_the_callers_that_backtrace_finds),
        NATIVE_TEST(a_sample_in_memcpy_keeps_its_generated_callers),
        NATIVE_TEST(an_exit_frame_stands_in_for_missing_unwind_data),
        NATIVE_TEST(a_walk_leaves_a_signal_handler_on_either_stack),
#ifdef HAS_TRAP_FLAG
        NATIVE_TEST(every_instruction_of_libc_and_the_loader_has_its_generated_callers),
#endif
        /* Under qemu-i386, tests that take signals must run before any thread is created. */
        NATIVE_TEST(a_thread_that_never_attached_is_walked),
        NATIVE_TEST(a_fibre_is_walked_with_or_without_its_bounds),
        NATIVE_TEST(a_walk_with_nothing_cached_needs_little_stack),
        NATIVE_TEST(a_library_is_walked_once_prepared_and_safe_once_closed),
        NATIVE_TEST(samples_in_dlopen_dlclose_and_malloc_neither_hang_nor_fault),
#ifdef __aarch64__
        NATIVE_TEST(signed_return_addresses_are_stripped),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
