// Real C++ exceptions and backtrace() through generated code.
#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "throwing.h"

#include <execinfo.h>

namespace
{

// Without unwind data for `entry`, nothing beyond it is found.
int depth_seen;

uintptr_t count_callers(uintptr_t value)
{
    void *addresses[64];
    depth_seen = backtrace(addresses, 64);
    return value;
}

int backtrace_depth(jts_addr entry)
{
    test_call(entry, 0);
    return depth_seen;
}

void an_exception_crosses_every_prologue_and_restores_registers(void **)
{
    const jts_isa isa = jts_machine_isa(test_machine());
    uint64_t seed = 11;
    for (int round = 0; round < 40; round++) {
        test_function chain[3];
        jts_addr callee = address_of(throw_value);
        if (round % 2)
            callee = test_add_exit_frame(runtime, callee, 1);
        for (test_function &function : chain) {
            test_function_build(&function, isa, test_random_frame(isa, &seed), round % 3, callee);
            test_function_load(&function);
            assert_ok(jts_code_added(runtime, &function.code));
            callee = function.entry;
        }
        assert_true(is_caught(callee));
    }
}

test_function thrower;
int destroyed;

uintptr_t clean_up_and_rethrow(uintptr_t value)
{
    struct guard {
        ~guard()
        {
            destroyed++;
        }
    };
    try {
        const guard inner;
        return static_cast<uintptr_t>(test_call(thrower.entry, value));
    } catch (...) {
        const guard outer;
        throw;
    }
}

void destructors_run_between_generated_frames_and_a_rethrow_goes_on(void **)
{
    test_function outer;
    test_function_add(&thrower, runtime, plain_frame(), address_of(throw_value));
    test_function_add(&outer, runtime, plain_frame(), address_of(clean_up_and_rethrow));
    assert_true(is_caught(outer.entry));
    assert_int_equal(destroyed, 2);
}

void unwind_data_follows_its_code(void **)
{
    test_function function;
    test_function_add(&function, runtime, plain_frame(), address_of(count_callers));
    const int whole = backtrace_depth(function.entry);
    assert_true(whole > 5);

    const test_function before = function;
    test_function_load(&function);
    assert_true(backtrace_depth(function.entry) < 4);
    assert_ok(jts_code_moved(runtime, before.code.address, function.code.address));
    assert_int_equal(backtrace_depth(function.entry), whole);
    assert_true(backtrace_depth(before.entry) < 4);

    assert_ok(jts_code_removed(runtime, function.code.address));
    assert_true(backtrace_depth(function.entry) < 4);
    function.frame.own_unwind_data = true;
    assert_ok(jts_code_added(runtime, &function.code));
    assert_true(backtrace_depth(function.entry) < 4);
}

void count_exit(uintptr_t, jts_exit_kind kind, void *exits)
{
    static_cast<int *>(exits)[kind]++;
}

void exceptions_and_backtrace_cross_exit_hooks(void **)
{
    const jts_isa isa = jts_machine_isa(test_machine());
    uint64_t seed = 4;
    int exits[2] = {};
    test_function outer;
    test_function tracer;
    assert_ok(jts_set_exit_hook(runtime, count_exit, exits));
    test_function_add_with_site(&tracer, runtime, plain_frame(), address_of(count_callers));
    const int unhooked = backtrace_depth(tracer.entry);
    assert_ok(jts_site_switch_all(runtime, true));
    for (int round = 1; round <= 8; round++) {
        test_function_add_with_site(&thrower, runtime, test_random_frame(isa, &seed),
                                    address_of(throw_value));
        test_function_add_with_site(&outer, runtime, test_random_frame(isa, &seed),
                                    round % 2 ? thrower.entry : address_of(clean_up_and_rethrow));
        assert_true(is_caught(outer.entry));
        jts_calls_unwind(runtime, reinterpret_cast<uintptr_t>(__builtin_frame_address(0)));
        // The thunk may show as a frame of its own.
        assert_in_range(backtrace_depth(tracer.entry), unhooked, unhooked + 1);
        assert_int_equal(exits[JTS_EXIT_RETURNED], round);
        assert_int_equal(exits[JTS_EXIT_UNWOUND], 2 * round);
    }
}

#ifdef __aarch64__
void an_exception_crosses_code_that_signs_its_return_address(void **)
{
    // paciasp; str x30, [sp, #-16]!; ldr x16, target; blr x16; ldr x30, [sp], #16; autiasp; ret
    const struct {
        uint32_t words[8];
        jts_addr target;
    } bytes = {{0xd503233f, 0xf81f0ffe, 0x580000d0, 0xd63f0200, 0xf84107fe, 0xd50323bf, 0xd65f03c0},
               address_of(throw_value)};
    const jts_frame_step steps[] = {{4, JTS_FRAME_SIGNED, 0, 1},
                                    {8, JTS_FRAME_CFA, JTS_ARM64_SP, 16},
                                    {8, JTS_FRAME_SAVED, JTS_ARM64_LR, -16},
                                    {20, JTS_FRAME_CFA, JTS_ARM64_SP, 0},
                                    {20, JTS_FRAME_RESTORED, JTS_ARM64_LR, 0},
                                    {24, JTS_FRAME_SIGNED, 0, 0}};
    jts_frame frame = {};
    frame.steps = steps;
    frame.count = std::size(steps);
    jts_code code = {};
    code.name = "signs";
    code.address = test_load(&bytes, sizeof bytes);
    code.size = 28;
    code.frame = &frame;
    assert_ok(jts_code_added(runtime, &code));
    assert_true(is_caught(code.address));
}
#endif

#if defined(__aarch64__) || defined(__arm__)
__attribute__((noinline)) bool doubles_survive(jts_addr entry)
{
    static volatile double seeds[] = {1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5};
    const double a = seeds[0], b = seeds[1], c = seeds[2], d = seeds[3];
    const double e = seeds[4], f = seeds[5], g = seeds[6], h = seeds[7];
    return is_caught(entry) && a == seeds[0] && b == seeds[1] && c == seeds[2] && d == seeds[3] &&
           e == seeds[4] && f == seeds[5] && g == seeds[6] && h == seeds[7];
}

void an_exception_restores_saved_vector_registers(void **)
{
#ifdef __aarch64__
    // stp x29, x30, [sp, #-16]!; stp d9, d15, [sp, #-16]!; fmov d9, xzr; fmov d15, xzr;
    // ldr x16, target; blr x16
    const struct {
        uint32_t words[6];
        uintptr_t target;
    } bytes = {{0xa9bf7bfd, 0x6dbf3fe9, 0x9e6703e9, 0x9e6703ef, 0x58000050, 0xd63f0200},
               reinterpret_cast<uintptr_t>(throw_value)};
    const jts_frame_step steps[] = {{4, JTS_FRAME_SAVED, JTS_REG_RETURN, -8},
                                    {4, JTS_FRAME_CFA, JTS_ARM64_SP, 16},
                                    {8, JTS_FRAME_CFA, JTS_ARM64_SP, 32},
                                    {8, JTS_FRAME_SAVED, JTS_ARM64_D8 + 1, -32},
                                    {8, JTS_FRAME_SAVED, JTS_ARM64_D8 + 7, -24}};
#else
    // push {fp, lr}; vpush {d14, d15}; vmov d14, r0, r0; vmov d15, r0, r0; ldr ip, target; blx ip
    const struct {
        uint32_t words[6];
        uintptr_t target;
    } bytes = {{0xe92d4800, 0xed2deb04, 0xec400b1e, 0xec400b1f, 0xe59fc000, 0xe12fff3c},
               reinterpret_cast<uintptr_t>(throw_value)};
    const jts_frame_step steps[] = {{4, JTS_FRAME_SAVED, JTS_REG_RETURN, -4},
                                    {4, JTS_FRAME_CFA, JTS_ARM_SP, 8},
                                    {8, JTS_FRAME_CFA, JTS_ARM_SP, 24},
                                    {8, JTS_FRAME_SAVED, JTS_ARM_D8 + 6, -24},
                                    {8, JTS_FRAME_SAVED, JTS_ARM_D8 + 7, -16}};
#endif
    jts_frame frame = {};
    frame.steps = steps;
    frame.count = std::size(steps);
    jts_code code = {};
    code.name = "vectors";
    code.address = test_load(&bytes, sizeof bytes);
    code.size = sizeof bytes;
    code.frame = &frame;
    assert_ok(jts_code_added(runtime, &code));
    assert_true(doubles_survive(code.address));
    // The values were at stake: without the last two steps they are lost.
    frame.count -= 2;
    assert_ok(jts_code_added(runtime, &code));
    assert_false(doubles_survive(code.address));
}
#endif

struct {
    uintptr_t location;
    uintptr_t original;
} rewritten[2];

uintptr_t resolve_rewritten(uintptr_t location, void *)
{
    for (auto &entry : rewritten)
        if (entry.location == location)
            return reinterpret_cast<uintptr_t>(&entry.original);
    return location;
}

uintptr_t rewrite_returns_and_throw(uintptr_t value)
{
    test_walk walk;
    jts_walker walker;
    jts_walk_from_here(&walker, runtime);
    test_walk_finish(&walk, &walker);
    for (size_t i = 0; i < 2; i++) {
        const uintptr_t location = test_generated_frame(&walk, i)->return_addr_location;
        rewritten[i] = {location, std::exchange(*reinterpret_cast<uintptr_t *>(location), 0x40)};
    }
    throw value;
}

void an_exception_crosses_return_addresses_that_a_profiler_has_rewritten(void **)
{
    const jts_isa isa = jts_machine_isa(test_machine());
    uint64_t seed = 6;
    int exits[2] = {};
    assert_ok(jts_set_resolver(runtime, resolve_rewritten, nullptr));
    assert_ok(jts_set_exit_hook(runtime, count_exit, exits));
    for (int round = 0; round < 16; round++) {
        test_function outer;
        test_function_add_with_site(&thrower, runtime, test_random_frame(isa, &seed),
                                    address_of(rewrite_returns_and_throw));
        test_function_add_with_site(&outer, runtime, test_random_frame(isa, &seed), thrower.entry);
        assert_ok(jts_site_switch_all(runtime, round % 2));
        assert_true(is_caught(outer.entry));
        rewritten[0] = rewritten[1] = {};
        jts_calls_unwind(runtime, reinterpret_cast<uintptr_t>(__builtin_frame_address(0)));
    }
    assert_int_equal(exits[JTS_EXIT_UNWOUND], 16);
}

void every_function_is_found_after_random_changes_in_two_runtimes(void **)
{
    const code_field field(3000);
    jts_runtime *const runtimes[] = {runtime, test_runtime(nullptr)};
    std::vector<jts_runtime *> owners(field.count);
    uint64_t seed = 5;
    for (int round = 0; round < 12000; round++) {
        const size_t from = test_random(&seed) % field.count;
        const size_t to = test_random(&seed) % field.count;
        if (!owners[from]) {
            field.add(owners[from] = runtimes[to % 2], from);
        } else if (!owners[to]) {
            assert_ok(jts_code_moved(owners[from], field.at(from), field.at(to)));
            std::swap(owners[from], owners[to]);
        } else if (round % 4 == 0) {
            assert_ok(jts_code_removed(owners[from], field.at(from)));
            owners[from] = nullptr;
        } else if (round % 16 == 1) {
            assert_true(is_caught(field.at(from)));
        }
    }
    assert_ok(jts_runtime_destroy(runtimes[1]));
    for (size_t i = 0; i < field.count; i++)
        assert_true(owners[i] != runtime || is_caught(field.at(i)));
}

// Anything quadratic would run for many minutes.
void a_great_many_functions_are_added_thrown_through_and_removed(void **)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    const code_field field(20000);
#else
    const code_field field(test_is_under_qemu() ? 20000 : 200000);
#endif
    for (size_t i = 0; i < field.count; i++) {
        field.add(runtime, i);
        assert_true(i % 500 || is_caught(field.at(i / 2)));
    }
    for (size_t i = 0; i < field.count; i++) {
        assert_true(i % 500 || is_caught(field.at(i)));
        assert_ok(jts_code_removed(runtime, field.at(i)));
    }
}

void exceptions_cross_code_while_its_neighbours_change(void **)
{
#ifdef __SANITIZE_THREAD__
    skip_because("ThreadSanitizer cannot see what orders libgcc's reads");
#endif
    const code_field field(64);
    field.add(runtime, 32);
    std::atomic<int> caught{0};
    std::atomic<bool> done{false};
    std::thread throwing([&] {
        for (int i = 0; i < 3000; i++)
            caught += is_caught(field.at(32));
        done = true;
    });
    for (size_t i = 0; !done; i++) {
        const size_t index = i * 2 % field.count + 1;
        field.add(runtime, index);
        if (i % 3)
            assert_ok(jts_code_removed(runtime, field.at(index)));
    }
    throwing.join();
    assert_int_equal(caught, 3000);
}

} // namespace

int main()
{
    const CMUnitTest tests[] = {
        EXCEPTION_TEST(an_exception_crosses_every_prologue_and_restores_registers),
        EXCEPTION_TEST(destructors_run_between_generated_frames_and_a_rethrow_goes_on),
        EXCEPTION_TEST(exceptions_and_backtrace_cross_exit_hooks),
#ifdef __aarch64__
        EXCEPTION_TEST(an_exception_crosses_code_that_signs_its_return_address),
#endif
#if defined(__aarch64__) || defined(__arm__)
        EXCEPTION_TEST(an_exception_restores_saved_vector_registers),
#endif
        EXCEPTION_TEST(an_exception_crosses_return_addresses_that_a_profiler_has_rewritten),
        EXCEPTION_TEST(unwind_data_follows_its_code),
        EXCEPTION_TEST(every_function_is_found_after_random_changes_in_two_runtimes),
        EXCEPTION_TEST(a_great_many_functions_are_added_thrown_through_and_removed),
        EXCEPTION_TEST(exceptions_cross_code_while_its_neighbours_change),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
