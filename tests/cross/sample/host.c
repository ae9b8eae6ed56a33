/* The sampler as a guest in the host's process: its signals, its stacks and its libc. */
#include "functions.h"
#include "recording.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

bool throw_and_catch(void);

static void samples_in_malloc_dlopen_and_throws_do_no_harm(void **state)
{
    (void)state;
    recording record;
    recording_start(&record, JTS_CLOCK_WALL, test_is_under_qemu() ? 500 : 100);
    uint64_t seed = 1;
    const uint64_t end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 200000;
    while (clock_us(CLOCK_THREAD_CPUTIME_ID) < end) {
        for (int i = 0; i < 100; i++) {
            void *volatile block = malloc(test_random(&seed) % 20000 + 1);
            free(block);
        }
        void *library = dlopen("libresolv.so.2", RTLD_NOW);
        require(library);
        dlclose(library);
        assert_true(throw_and_catch());
    }
    recording_stop(&record);
    assert_true(record.ticks.count > 100);
    recording_free(&record);
}

static void garbage_registers_give_a_truncated_stack(void **state)
{
    (void)state;
    recording record;
    recording_start(&record, JTS_CLOCK_NONE, 0);
    test_function function;
    test_function_add(&function, record.runtime,
                      (jts_frame){.prologue = JTS_PROLOGUE_FRAME_POINTER}, 0);
    uint64_t seed = 2;
    for (int i = 0; i < 200; i++) {
        jts_regs regs = {.pc = function.return_site};
        for (int reg = 0; reg < JTS_REG_COUNT; reg++)
            regs.general[reg] =
                (uintptr_t)(test_random(&seed) % 2 ? test_random(&seed) : 0) & 0xfff;
        jts_addr frames[8];
        const jts_sample sample = jts_thread_sample(record.thread, &regs, frames, 8);
        assert_int_equal(sample.count, 1);
        assert_int_equal(frames[0], regs.pc);
        assert_int_not_equal(sample.stop, JTS_WALK_COMPLETE);
    }
    recording_free(&record);
}

static volatile sig_atomic_t host_calls;
static volatile sig_atomic_t host_mask_was_right;
static struct sigaction replaced;

static void on_host_signal(int number, siginfo_t *info, void *context)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    host_mask_was_right = sigismember(&mask, number) && sigismember(&mask, SIGUSR1) &&
                          !sigismember(&mask, SIGTERM) && info->si_signo == number;
    host_calls++;
    if (replaced.sa_flags & SA_SIGINFO)
        replaced.sa_sigaction(number, info, context);
}

static void start_recording_with_signal(recording *record, int number)
{
    *record = (recording){0};
    assert_ok(jts_runtime_create(
        &(jts_runtime_options){.signal = number, .ignore_environment = true}, &record->runtime));
    recording_resume(record);
}

static void check_the_hosts_handler(int number)
{
    struct sigaction action = {.sa_sigaction = on_host_signal, .sa_flags = SA_SIGINFO};
    sigaddset(&action.sa_mask, SIGUSR1);
    sigaction(number, &action, &replaced);
    host_calls = 0;
    recording record;
    start_recording_with_signal(&record, number);
    for (int i = 0; i < 5; i++) {
        burn_cpu_us(8000);
        raise(number);
    }
    assert_int_equal(host_calls, 5);
    assert_true(host_mask_was_right || SIGNALS_ARE_DELAYED);
    recording_stop(&record);
    assert_true(record.ticks.count > 0);
    recording_free(&record);
    sigaction(number, &replaced, &action);
    assert_true(action.sa_sigaction == on_host_signal);
}

/* On SIGPROF, the host's handler replaces the sampler's idle one and chains back to it. */
static void the_hosts_handler_hears_its_own_signals_and_no_others(void **state)
{
    (void)state;
    check_the_hosts_handler(SIGURG);
    check_the_hosts_handler(SIGUSR2);
    recording earlier;
    start_recording_with_signal(&earlier, SIGPROF);
    recording_free(&earlier);
    check_the_hosts_handler(SIGPROF);
    check_the_hosts_handler(SIGRTMIN + 2);
}

static void a_signal_that_nobody_else_wants_takes_a_sample_and_keeps_errno(void **state)
{
    (void)state;
    recording record;
    recording_start(&record, JTS_CLOCK_NONE, 0);
    for (int i = 0; i < 3; i++) {
        errno = EDOM;
        raise(SIGURG);
        assert_int_equal(errno, EDOM);
    }
    recording_stop(&record);
    assert_int_equal(record.ticks.count, 3);
    recording_free(&record);
}

static void a_signal_still_pending_after_the_stop_is_harmless(void **state)
{
    (void)state;
    sigset_t only, pending;
    sigemptyset(&only);
    sigaddset(&only, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    recording record;
    start_recording_with_signal(&record, SIGPROF);
    burn_cpu_us(20000);
    recording_free(&record);
    raise(SIGPROF); /* some kernels take back the signal of a timer that is deleted */
    sigpending(&pending);
    assert_true(sigismember(&pending, SIGPROF));
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

static void a_host_that_resets_every_signal_runs_on(void **state)
{
    (void)state;
    for (jts_clock clock = JTS_CLOCK_CPU; clock <= JTS_CLOCK_WALL; clock++) {
        recording record;
        recording_start(&record, clock, 1000);
        struct sigaction before[NSIG];
        bool reset[NSIG];
        for (int number = 1; number < NSIG; number++)
            reset[number] =
                !sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before[number]);
        burn_cpu_us(30000);
        for (int number = 1; number < NSIG; number++)
            if (reset[number] && number != SIGURG)
                sigaction(number, &before[number], NULL);
        recording_free(&record);
        struct sigaction after;
        sigaction(SIGURG, NULL, &after);
        assert_true(after.sa_handler == SIG_DFL);
    }
}

enum { PAINT = 0xa5, PAINTED_BYTES = 64 << 10 };

static uint8_t *painted_memory(void)
{
    uint8_t *memory =
        mmap(NULL, PAINTED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED);
    return memset(memory, PAINT, PAINTED_BYTES);
}

__attribute__((no_sanitize_address)) static size_t bytes_used(const uint8_t *memory)
{
    size_t clean = 0;
    while (clean < PAINTED_BYTES && memory[clean] == PAINT)
        clean++;
    return PAINTED_BYTES - clean;
}

static void spin_on_fibre(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        ;
}

static void a_sample_on_a_tiny_fibre_uses_none_of_its_stack(void **state)
{
    (void)state;
    if (SIGNALS_ARE_DELAYED)
        skip_because("ThreadSanitizer runs handlers on the interrupted stack");
    uint8_t *memory = painted_memory();
    recording record;
    recording_start(&record, JTS_CLOCK_WALL, 200);
    jts_thread_set_state(record.thread, JTS_STATE_GC);
    for (int i = 0; i < 30; i++) {
        static ucontext_t fibre, back;
        getcontext(&fibre);
        fibre.uc_stack = (stack_t){.ss_sp = memory + PAINTED_BYTES - 512, .ss_size = 512};
        fibre.uc_link = &back;
        makecontext(&fibre, spin_on_fibre, 0);
        swapcontext(&back, &fibre);
    }
    recording_stop(&record);
    assert_true(recording_count_state(&record, JTS_STATE_GC) > 10);
    assert_in_range(bytes_used(memory), 1, 512);
    recording_free(&record);
    munmap(memory, PAINTED_BYTES);
}

static void burn_in_handler(int number)
{
    (void)number;
    burn_cpu_us(30000);
    host_calls++;
}

static void a_sample_in_the_hosts_handler_leaves_its_alternate_stack_in_place(void **state)
{
    (void)state;
    if (SIGNALS_ARE_DELAYED)
        skip_because("ThreadSanitizer blocks all signals while a handler runs");
    enum { HOST_STACK_BYTES = 48 << 10 };
    uint8_t *memory = painted_memory();
    const stack_t hosts = {.ss_sp = memory + PAINTED_BYTES - HOST_STACK_BYTES,
                           .ss_size = HOST_STACK_BYTES};
    stack_t before, after;
    assert_int_equal(sigaltstack(&hosts, &before), 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = burn_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    host_calls = 0;
    recording record;
    recording_start(&record, JTS_CLOCK_CPU, 200);
    raise(SIGUSR1);
    recording_stop(&record);
    assert_true(record.ticks.count > 0);
    recording_free(&record);
    assert_int_equal(host_calls, 1);
    assert_int_equal(sigaltstack(&before, &after), 0);
    assert_ptr_equal(after.ss_sp, hosts.ss_sp);
    assert_int_equal(after.ss_size, hosts.ss_size);
    assert_true(bytes_used(memory) < HOST_STACK_BYTES);
    munmap(memory, PAINTED_BYTES);
}

static void do_nothing(int number)
{
    (void)number;
}

/* For each size of alternate stack that holds an empty handler with a little to spare. */
static void a_small_alternate_stack_is_never_overrun(void **state)
{
    (void)state;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip_because("a sanitizer's frames are larger than the product's");
#endif
    uint8_t *memory = painted_memory();
    stack_t before;
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = PAINTED_BYTES}, &before);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    const size_t least = jts_align_up(bytes_used(memory), 64) + 1536;
    recording record;
    recording_start(&record, JTS_CLOCK_NONE, 0);
    for (size_t size = least; size < least + 4096; size += 128) {
        memset(memory, PAINT, PAINTED_BYTES);
        if (sigaltstack(&(stack_t){.ss_sp = memory + PAINTED_BYTES - size, .ss_size = size}, NULL))
            continue;
        assert_ok(jts_code_added(record.runtime, /* which empties the walker's cache */
                                 &(jts_code){.name = "any", .address = 4096, .size = 1}));
        raise(SIGURG);
        assert_in_range(bytes_used(memory), 1, size);
    }
    recording_stop(&record);
    assert_true(record.ticks.items[record.ticks.count - 1].depth > 1);
    recording_free(&record);
    sigaltstack(&before, NULL);
    munmap(memory, PAINTED_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_alternate_stack_is_never_overrun),
        cmocka_unit_test(samples_in_malloc_dlopen_and_throws_do_no_harm),
        cmocka_unit_test(garbage_registers_give_a_truncated_stack),
        cmocka_unit_test(the_hosts_handler_hears_its_own_signals_and_no_others),
        cmocka_unit_test(a_signal_that_nobody_else_wants_takes_a_sample_and_keeps_errno),
        cmocka_unit_test(a_signal_still_pending_after_the_stop_is_harmless),
        cmocka_unit_test(a_host_that_resets_every_signal_runs_on),
        cmocka_unit_test(a_sample_on_a_tiny_fibre_uses_none_of_its_stack),
        cmocka_unit_test(a_sample_in_the_hosts_handler_leaves_its_alternate_stack_in_place)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
