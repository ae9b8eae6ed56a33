// Real C++ exceptions and backtrace() through generated code.
#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "fixture.h"
#include "functions.h"

#include <execinfo.h>
#include <sys/mman.h>

namespace
{

using word_function = uintptr_t (*)(uintptr_t);

uintptr_t throw_value(uintptr_t value)
{
    throw value;
}

jts_addr address_of(word_function function)
{
    return reinterpret_cast<uintptr_t>(function);
}

// The five values live in callee-saved registers, which the generated code overwrites.
__attribute__((noinline, no_sanitize("undefined"))) bool is_caught(jts_addr entry)
{
    static volatile uintptr_t seeds[] = {1, 20, 300, 4000, 50000, 600000};
    const uintptr_t a = seeds[0], b = seeds[1], c = seeds[2], d = seeds[3], e = seeds[4];
    try {
        reinterpret_cast<word_function>(static_cast<uintptr_t>(entry))(seeds[5]);
    } catch (uintptr_t thrown) {
        return a == seeds[0] && b == seeds[1] && c == seeds[2] && d == seeds[3] && e == seeds[4] &&
               thrown == seeds[5];
    }
    return false;
}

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

jts_frame plain_frame()
{
    return *jts_frame_standard(jts_machine_isa(test_machine()), JTS_PROLOGUE_FRAME_POINTER);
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

// Copies of one throwing function, side by side.
struct code_field {
    static constexpr size_t stride = 64;
    test_function function = {};
    size_t count;
    uint8_t *bytes;

    explicit code_field(size_t copies) : count(copies)
    {
        test_function_build(&function, jts_machine_isa(test_machine()), plain_frame(), false,
                            address_of(throw_value));
        bytes = static_cast<uint8_t *>(mmap(nullptr, count * stride, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        for (size_t i = 0; i < count; i++)
            std::copy_n(function.bytes, stride, bytes + i * stride);
        __builtin___clear_cache(reinterpret_cast<char *>(bytes),
                                reinterpret_cast<char *>(bytes + count * stride));
        mprotect(bytes, count * stride, PROT_READ | PROT_EXEC);
    }
    ~code_field()
    {
        munmap(bytes, count * stride);
    }
    jts_addr at(size_t index) const
    {
        return reinterpret_cast<uintptr_t>(bytes + index * stride);
    }
    void add(jts_runtime *to, size_t index) const
    {
        jts_code code = function.code;
        code.address = at(index);
        assert_ok(jts_code_added(to, &code));
    }
};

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

#define EXCEPTION_TEST(name)                                                                       \
    cmocka_unit_test_setup_teardown(name, test_create_runtime, test_destroy_runtime)

int main()
{
    const CMUnitTest tests[] = {
        EXCEPTION_TEST(an_exception_crosses_every_prologue_and_restores_registers),
        EXCEPTION_TEST(destructors_run_between_generated_frames_and_a_rethrow_goes_on),
        EXCEPTION_TEST(exceptions_and_backtrace_cross_exit_hooks),
#ifdef __aarch64__
        EXCEPTION_TEST(an_exception_crosses_code_that_signs_its_return_address),
#endif
        EXCEPTION_TEST(unwind_data_follows_its_code),
        EXCEPTION_TEST(every_function_is_found_after_random_changes_in_two_runtimes),
        EXCEPTION_TEST(a_great_many_functions_are_added_thrown_through_and_removed),
        EXCEPTION_TEST(exceptions_cross_code_while_its_neighbours_change),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
