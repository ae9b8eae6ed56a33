/* Coroutines that switch stacks inside hooked frames and say nothing of it. */
#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <ucontext.h>
#include <vector>

#include "jit.h"

namespace
{

enum { COROUTINES = 6, STACK_BYTES = 64 << 10, YIELDS = 40 };

struct coroutine {
    ucontext_t context, scheduler;
    uint32_t seed;
    unsigned wrong;
    bool done;
    std::mutex running;
};

jts_runtime *runtime;
std::atomic<size_t> entries, exits;

jit_function yields, throws, resumes, leaf, jumps_to_leaf;
coroutine coroutines[COROUTINES];
alignas(16) char stacks[COROUTINES][STACK_BYTES];
bool may_throw;

coroutine *current()
{
    const auto *here = static_cast<char *>(__builtin_frame_address(0));
    return &coroutines[(here - stacks[0]) / STACK_BYTES];
}

uintptr_t call(const jit_function &function, uintptr_t n)
{
    return reinterpret_cast<uintptr_t (*)(uintptr_t)>(static_cast<uintptr_t>(function.entry))(n);
}

unsigned pick(unsigned count)
{
    uint32_t &seed = current()->seed;
    seed = seed * 1664525 + 1013904223;
    return (seed >> 16) % count;
}

uintptr_t yield(uintptr_t)
{
    coroutine *self = current();
    swapcontext(&self->context, &self->scheduler);
    return 100;
}

uintptr_t yield_and_throw(uintptr_t)
{
    yield(0);
    throw 7;
}

void work()
{
    coroutine *self = current();
    for (unsigned round = 0; round < YIELDS; round++) {
        const unsigned depth = pick(5);
        if (may_throw && round && !pick(3)) {
            try {
                call(throws, depth);
                self->wrong++;
            } catch (int) {
                continue;
            }
        }
        self->wrong += call(yields, depth) != 101 + depth;
        self->wrong += call(jumps_to_leaf, depth) != 1;
    }
    self->done = true;
    yield(0);
}

thread_local coroutine *chosen;

uintptr_t resume(uintptr_t)
{
    swapcontext(&chosen->scheduler, &chosen->context);
    return 0;
}

bool all_done()
{
    return std::all_of(coroutines, coroutines + COROUTINES, [](coroutine &one) {
        const std::lock_guard<std::mutex> hold(one.running);
        return one.done;
    });
}

/* Resumes from inside a hooked frame at times, and from none at others. */
void schedule(uint32_t seed)
{
    while (!all_done()) {
        seed = seed * 1664525 + 1013904223;
        chosen = &coroutines[(seed >> 16) % COROUTINES];
        const std::lock_guard<std::mutex> hold(chosen->running);
        if (!chosen->done)
            chosen->wrong += seed >> 30 ? resume(0) != 0 : call(resumes, 1) != 2;
    }
}

void compile(jit_function *function, jts_addr callee, bool tail, jts_save save)
{
    *function = jit_function{};
    function->options.save = save;
    function->callee = callee;
    function->tail = tail;
    jit_compile(runtime, function);
}

void start(jts_save save)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip_because("sanitizers cannot follow an unannounced switch of stacks");
#endif
    runtime = test_runtime(save == JTS_SAVE_ALL ? "trace" : "");
    entries = exits = 0;
    assert_ok(jts_set_entry_hook(
        runtime, [](uintptr_t, uintptr_t, void *) { entries++; }, nullptr));
    assert_ok(jts_set_exit_hook(
        runtime, [](uintptr_t, jts_exit_kind, void *) { exits++; }, nullptr));
    compile(&yields, jit_bind(yield), false, save);
    compile(&throws, jit_bind(yield_and_throw), false, save);
    compile(&resumes, jit_bind(resume), false, save);
    compile(&leaf, 0, false, save);
    compile(&jumps_to_leaf, leaf.entry, true, save);
    for (unsigned i = 0; i < COROUTINES; i++) {
        coroutine &one = coroutines[i];
        one.seed = i;
        one.wrong = 0;
        one.done = false;
        getcontext(&one.context);
        one.context.uc_stack = {stacks[i], 0, STACK_BYTES};
        makecontext(&one.context, work, 0);
    }
}

/* The threads have ended, so every call has been reported. */
void finish()
{
    for (const coroutine &one : coroutines)
        assert_int_equal(one.wrong, 0);
    assert_true(entries > size_t{COROUTINES} * YIELDS);
    assert_int_equal(exits, entries);
    assert_ok(jts_runtime_destroy(runtime));
}

void every_return_and_throw_finds_its_true_caller(void **)
{
    may_throw = true;
    for (const jts_save save : {JTS_SAVE_ALL, JTS_SAVE_ARGUMENTS}) {
        start(save);
        std::thread(schedule, save).join();
        finish();
    }
}

void coroutines_wander_among_running_threads(void **)
{
    may_throw = false;
    start(JTS_SAVE_ARGUMENTS);
    std::vector<std::thread> threads;
    for (uint32_t seed = 0; seed < 3; seed++)
        threads.emplace_back(schedule, seed);
    for (std::thread &thread : threads)
        thread.join();
    finish();
}

/* The first thread still has the calls pending, and the second has run no hooked code. */
void a_new_thread_resumes_what_a_waiting_one_suspended(void **)
{
    may_throw = false;
    start(JTS_SAVE_ARGUMENTS);
    std::thread([] {
        for (unsigned round = 0; round < YIELDS / 2; round++) {
            const auto step = [] {
                chosen = &coroutines[0];
                resume(0);
            };
            step();
            std::thread(step).join();
        }
        schedule(1);
    }).join();
    finish();
}

} // namespace

int main()
{
    const CMUnitTest tests[] = {
        cmocka_unit_test(every_return_and_throw_finds_its_true_caller),
        cmocka_unit_test(coroutines_wander_among_running_threads),
        cmocka_unit_test(a_new_thread_resumes_what_a_waiting_one_suspended)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
