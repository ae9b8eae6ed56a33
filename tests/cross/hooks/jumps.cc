/* longjmp, C++ exceptions, signal handlers and backtrace() across hooked frames. */
#include <algorithm>
#include <csignal>
#include <execinfo.h>
#include <pthread.h>
#include <sys/mman.h>

#include "jit.h"

namespace
{

jts_runtime *runtime;
hook_log seen;
jit_function outer, inner;
jmp_buf landing;

int set_up(void **)
{
    runtime = logging_runtime(&seen);
    return 0;
}

int tear_down(void **)
{
    return jts_runtime_destroy(runtime) != JTS_OK;
}

uintptr_t call(const jit_function &function, uintptr_t n)
{
    return reinterpret_cast<uintptr_t (*)(uintptr_t)>(static_cast<uintptr_t>(function.entry))(n);
}

/* outer calls `middle`, which calls inner, which calls `bottom`. */
void compile(const jts_site_options &options, uintptr_t (*middle)(uintptr_t),
             uintptr_t (*bottom)(uintptr_t))
{
    assert_ok(jts_site_switch_all(runtime, true));
    outer = inner = jit_function{};
    outer.options = inner.options = options;
    inner.signs = true;
    outer.callee = jit_bind(middle);
    inner.callee = jit_bind(bottom);
    jit_compile(runtime, &outer);
    jit_compile(runtime, &inner);
    seen = hook_log{};
}

uintptr_t jump_out(uintptr_t)
{
    longjmp(landing, 1);
}

uintptr_t jump_twice(uintptr_t)
{
    for (volatile int round = 0; round < 2; round++)
        if (!setjmp(landing))
            call(inner, 2);
    return 10;
}

void longjmp_closes_each_skipped_frame_once(void **)
{
    jts_site_options options;
    for (size_t i = 0; jit_variant(i, &options); i++) {
        compile(options, jump_twice, jump_out);
        assert_int_equal(call(outer, 1), 12);
        assert_string_equal(seen.events, "(((((!!!(((!!!))");
    }
}

uintptr_t jump_and_tell(uintptr_t)
{
    static jts_addr sp;
    if (!setjmp(landing)) {
        sp = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
        call(inner, 1);
    }
    assert_string_equal(seen.events, "(((");
    jts_calls_unwind(runtime, sp);
    assert_string_equal(seen.events, "(((!!");
    return 0;
}

void the_jits_own_exceptions_close_frames_at_once(void **)
{
    compile({}, jump_and_tell, jump_out);
    assert_int_equal(call(outer, 0), 1);
    assert_string_equal(seen.events, "(((!!)");
}

void jump_from_hook(uintptr_t, uintptr_t, void *)
{
    longjmp(landing, 1);
}

void a_thread_that_jumps_out_of_a_hook_can_have_hooks_again(void **)
{
    compile({}, jump_out, jump_out);
    inner.callee = 0;
    jit_compile(runtime, &inner);
    assert_ok(jts_set_entry_hook(runtime, nullptr, nullptr));
    assert_ok(jts_set_entry_hook(runtime, jump_from_hook, nullptr));
    if (!setjmp(landing))
        call(inner, 0);
    jts_hook_abandon(runtime);
    assert_ok(jts_set_entry_hook(runtime, nullptr, nullptr));
    assert_int_equal(call(inner, 1), 2);
    assert_string_equal(seen.events, "))");
}

uintptr_t throw_out(uintptr_t)
{
    throw 42;
}

uintptr_t rethrow(uintptr_t)
{
    try {
        return call(inner, 2);
    } catch (int) {
        throw;
    }
}

uintptr_t catch_deep(uintptr_t)
{
    try {
        return call(inner, 3000);
    } catch (int thrown) {
        return static_cast<uintptr_t>(thrown);
    }
}

void a_throw_and_rethrow_reach_the_handler(void **)
{
    jts_site_options options;
    for (size_t i = 0; jit_variant(i, &options); i++) {
        compile(options, rethrow, throw_out);
        for (int round = 0; round < 2; round++) {
            int caught = 0;
            try {
                call(outer, 1);
            } catch (int thrown) {
                caught = thrown;
            }
            assert_int_equal(caught, 42);
        }
        jts_calls_unwind(runtime, reinterpret_cast<uintptr_t>(__builtin_frame_address(0)));
        assert_string_equal(seen.events, "(((((!!!!!(((((!!!!!");
    }
}

void the_return_after_a_deep_throw_is_right(void **)
{
    compile({}, catch_deep, throw_out);
    assert_int_equal(call(outer, 1), 44);
    assert_int_equal(seen.unwinds, 3001);
    assert_int_equal(seen.returns, 2);
}

uintptr_t call_inner(uintptr_t)
{
    return call(inner, 2);
}

uintptr_t count_callers(uintptr_t)
{
    void *pcs[32];
    const int count = backtrace(pcs, 32);
    return static_cast<uintptr_t>(std::count_if(pcs, pcs + count, [](void *pc) {
        const jts_addr address = reinterpret_cast<uintptr_t>(pc);
        return address == inner.after_call || address == outer.after_call;
    }));
}

void backtrace_finds_every_true_caller(void **)
{
    compile({}, call_inner, count_callers);
    assert_int_equal(call(outer, 1), 5 + 5);
}

enum { STACK_BYTES = 1 << 20 };
char *stacks;
uintptr_t callers_seen_by_handler;

#if defined(__i386__) || defined(__x86_64__)
__attribute__((force_align_arg_pointer))
#endif
void trace_in_handler(int)
{
    callers_seen_by_handler = call(inner, 2) - 3;
}

uintptr_t raise_signal(uintptr_t)
{
    const stack_t above = {stacks + 4 * STACK_BYTES, 0, STACK_BYTES};
    stack_t before;
    sigaltstack(&above, &before);
    raise(SIGUSR1);
    sigaltstack(&before, nullptr);
    return 0;
}

void *call_outer(void *)
{
    return reinterpret_cast<void *>(call(outer, 1));
}

void a_handler_on_a_higher_stack_leaves_the_calls_it_interrupted(void **)
{
    compile({}, raise_signal, count_callers);
    call(inner, 0); /* libgcc allocates when it first unwinds, which a handler must not */
    seen = hook_log{};
    stacks = static_cast<char *>(
        mmap(nullptr, 5 * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    struct sigaction action = {};
    action.sa_handler = trace_in_handler;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stacks, 4 * STACK_BYTES);
    pthread_t thread;
    void *result;
    require(pthread_create(&thread, &attributes, call_outer, nullptr) == 0);
    pthread_join(thread, &result);
    assert_int_equal(reinterpret_cast<uintptr_t>(result), 2);
    assert_string_equal(seen.events, "((((()))))");
    assert_int_equal(callers_seen_by_handler, 5);
    pthread_attr_destroy(&attributes);
    munmap(stacks, 5 * STACK_BYTES);
}

} // namespace

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main()
{
    const CMUnitTest tests[] = {TEST(longjmp_closes_each_skipped_frame_once),
                                TEST(the_jits_own_exceptions_close_frames_at_once),
                                TEST(a_thread_that_jumps_out_of_a_hook_can_have_hooks_again),
                                TEST(a_throw_and_rethrow_reach_the_handler),
                                TEST(the_return_after_a_deep_throw_is_right),
                                TEST(backtrace_finds_every_true_caller),
                                TEST(a_handler_on_a_higher_stack_leaves_the_calls_it_interrupted)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
