// Our unwind data leaves the host's exceptions, and other JITs', as they were.
#include <atomic>
#include <thread>

#include "throwing.h"

#include <execinfo.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef __arm__
extern "C" void __register_frame(void *section);   // NOLINT(bugprone-reserved-identifier)
extern "C" void __deregister_frame(void *section); // NOLINT(bugprone-reserved-identifier)
#endif

namespace
{

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

// Leaves its thread inside the unwinder for as much of the time as it can.
struct busy_unwinder {
    std::atomic<bool> done{false};
    std::atomic<int> rounds{0};
    std::thread thread;

    template <typename Work>
    explicit busy_unwinder(Work unwind)
        : thread([this, unwind] {
              while (!done)
                  rounds += unwind();
          })
    {
        while (!rounds)
            std::this_thread::yield();
    }
    ~busy_unwinder()
    {
        done = true;
        thread.join();
    }
};

void a_child_forked_during_a_throw_can_throw_and_add_code(void **)
{
    if (test_is_under_qemu() || sanitized)
        skip_because("qemu and the sanitizers have locks of their own that a fork may leave held");
    const code_field field(20000);
    for (size_t i = 64; i < field.count; i += 128)
        field.add(runtime, i);
    const busy_unwinder other([&] { return is_caught(field.at(64)); });
    for (int round = 0; round < 20; round++) {
        const pid_t child = fork();
        if (!child) {
            alarm(20);
            field.add(runtime, 0);
            _exit(!is_caught(address_of(throw_value)) || !is_caught(field.at(0)));
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
}

std::atomic<int> traces;

bool trace()
{
    void *addresses[8];
    return backtrace(addresses, 8) > 0;
}

void trace_in_handler(int)
{
    traces += trace();
}

void a_handler_may_call_backtrace_while_its_thread_unwinds(void **)
{
    if (test_is_under_qemu() || sanitized)
        skip_because("qemu and the sanitizers deliver signals in their own ways");
    const code_field field(20000);
    for (size_t i = 0; i < field.count; i += 128)
        field.add(runtime, i);
    signal(SIGUSR1, trace_in_handler);
    busy_unwinder other(trace);
    alarm(20);
    while (traces < 50) {
        pthread_kill(other.thread.native_handle(), SIGUSR1);
        usleep(100);
    }
    alarm(0);
}

#ifndef __arm__
void another_jits_functions_may_lie_between_ours(void **)
{
    const code_field field(8);
    // The other JIT registers every second function, as one section.
    alignas(8) uint8_t section[1024];
    size_t used = 0;
    for (size_t i = 0; i < field.count; i += 2) {
        jts_code code = field.function.code;
        code.address = field.at(i);
        size_t size;
        assert_ok(
            jts_eh_frame_write(runtime, &code, 0, section + used, sizeof section - used, &size));
        used += size - 4; // but for the terminator
        field.add(runtime, i + 1);
    }
    __register_frame(section);
    for (size_t i = 0; i < 2 * field.count; i++)
        assert_true(is_caught(field.at(i % field.count)));
    __deregister_frame(section);
}

extern "C" void *_Unwind_FindEnclosingFunction(void *pc); // NOLINT(bugprone-reserved-identifier)

void functions_that_share_a_description_keep_their_own_start(void **)
{
    const code_field field(2);
    for (size_t i = 0; i < field.count; i++) {
        field.add(runtime, i);
        const auto inside = static_cast<uintptr_t>(field.at(i) + field.function.return_site);
        assert_int_equal(_Unwind_FindEnclosingFunction(reinterpret_cast<void *>(inside)),
                         field.at(i));
    }
}
#endif

void steps_from_the_end_hold_in_functions_of_any_size(void **)
{
    for (const size_t size : {48, 64, 5000}) {
        test_function function;
        test_function_build(&function, jts_machine_isa(test_machine()), plain_frame(), false,
                            address_of(throw_value));
        uint8_t section[256];
        size_t section_size;
        assert_ok(
            jts_eh_frame_write(runtime, &function.code, 0, section, sizeof section, &section_size));
        // The code is registered from further back, so that all of its steps count from its end.
        const auto add = [](jts_addr, size_t own_size, const jts_frame *frame, void *user) {
            jts_code code = *static_cast<jts_code *>(user);
            jts_frame_step steps[16];
            for (size_t i = 0; i < frame->count; i++) {
                steps[i] = frame->steps[i];
                steps[i].offset -= static_cast<int32_t>(own_size);
            }
            jts_frame from_end = *frame;
            from_end.steps = steps;
            code.frame = &from_end;
            return jts_code_added(runtime, &code);
        };
        test_function_load(&function);
        function.code.address -= size - function.code.size;
        function.code.size = size;
        assert_ok(jts_eh_frame_read(jts_machine_isa(test_machine()), section, section_size, 0, add,
                                    &function.code));
        assert_true(is_caught(function.entry));
    }
}

} // namespace

int main()
{
    const CMUnitTest tests[] = {
        EXCEPTION_TEST(a_child_forked_during_a_throw_can_throw_and_add_code),
        EXCEPTION_TEST(a_handler_may_call_backtrace_while_its_thread_unwinds),
        EXCEPTION_TEST(steps_from_the_end_hold_in_functions_of_any_size),
#ifndef __arm__
        EXCEPTION_TEST(functions_that_share_a_description_keep_their_own_start),
        // Last, as libgcc takes its locks ever after.
        EXCEPTION_TEST(another_jits_functions_may_lie_between_ours),
#endif
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
