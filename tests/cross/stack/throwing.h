// Generated code that an exception is thrown through, for C++.
#ifndef TEST_STACK_THROWING_H
#define TEST_STACK_THROWING_H

#include <algorithm>

#include "fixture.h"
#include "functions.h"

#include <sys/mman.h>

using word_function = uintptr_t (*)(uintptr_t);

inline uintptr_t throw_value(uintptr_t value)
{
    throw value;
}

inline jts_addr address_of(word_function function)
{
    return reinterpret_cast<uintptr_t>(function);
}

// The five values live in callee-saved registers, which the generated code overwrites.
__attribute__((noinline, no_sanitize("undefined"))) inline bool is_caught(jts_addr entry)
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

inline jts_frame plain_frame()
{
    return *jts_frame_standard(jts_machine_isa(test_machine()), JTS_PROLOGUE_FRAME_POINTER);
}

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

#define EXCEPTION_TEST(name)                                                                       \
    cmocka_unit_test_setup_teardown(name, test_create_runtime, test_destroy_runtime)

#endif
