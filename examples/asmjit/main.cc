// asmjit-run [--hooks] [N]: adds up the lengths of the Collatz sequences from 1 to N, in generated
// code whose source lines are those of this file. --hooks counts its entries and exits.
#include "function.h"

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <err.h>

using namespace asmjit::x86;

constexpr size_t function_bytes = 256;

static void check(jts_status status)
{
    if (status != JTS_OK)
        errx(EXIT_FAILURE, "%s", jts_error_message());
}

// r11 = the number after r10; carry if that is 1. A leaf.
static void assemble_step(Function &f)
{
    f.line(__LINE__);
    f.as.lea(rax, ptr(r10, r10, 1, 1));
    f.as.mov(r11, r10);
    f.line(__LINE__);
    f.as.shr(r11, 1);
    f.as.cmovc(r11, rax);
    f.as.cmp(r11, 2);
    f.as.ret();
}

// r11 = xmm8 + the steps from r10 to 1.
static void assemble_length(Function &f, jts_addr step)
{
    const asmjit::Label again = f.as.newLabel();
    f.line(__LINE__);
    f.take_stack(8);
    f.as.movq(qword_ptr(rsp), xmm8);
    f.as.bind(again);
    f.line(__LINE__);
    f.as.inc(qword_ptr(rsp));
    f.as.call(step);
    f.as.mov(r10, r11);
    f.as.jnc(again);
    f.line(__LINE__);
    f.as.mov(r11, qword_ptr(rsp));
    f.take_stack(-8);
    f.as.ret();
}

// uint64_t total(uint64_t n), in the C convention.
static void assemble_total(Function &f, jts_addr length)
{
    const asmjit::Label again = f.as.newLabel();
    f.line(__LINE__);
    f.take_stack(8);
    f.as.mov(qword_ptr(rsp), rdi);
    f.as.xor_(r11d, r11d);
    f.as.bind(again);
    f.line(__LINE__);
    f.as.mov(r10, qword_ptr(rsp));
    f.as.movq(xmm8, r11);
    f.as.call(length);
    f.as.dec(qword_ptr(rsp));
    f.as.jnz(again);
    f.as.mov(rax, r11);
    f.take_stack(-8);
    f.as.ret();
}

static uint64_t entries, exits;

int main(int argc, char **argv)
{
    const bool hooks = argc > 1 && strcmp(argv[1], "--hooks") == 0;
    const char *number = argc > 1 + hooks ? argv[1 + hooks] : "1000000";
    const jts_addr n = strtoull(number, nullptr, 10);
    if (n == 0 || number[strspn(number, "0123456789")] || argc > 2 + hooks)
        errx(2, "usage: asmjit-run [--hooks] [N], where N is 1 or more");

    jts_runtime *runtime;
    check(jts_runtime_create(nullptr, &runtime));
    if (hooks) {
        check(jts_set_entry_hook(
            runtime, [](uintptr_t, uintptr_t, void *) { entries++; }, nullptr));
        check(jts_set_exit_hook(
            runtime, [](uintptr_t, jts_exit_kind, void *) { exits++; }, nullptr));
    }

    jts_addr step;
    check(jts_machine_alloc_code(jts_machine_native(), 3 * function_bytes, &step));
    const jts_addr length = step + function_bytes;
    const jts_addr total = length + function_bytes;
    Function first(runtime, private_convention(), step);
    assemble_step(first);
    check(first.finish("step", __FILE__, function_bytes));
    Function second(runtime, private_convention(), length);
    assemble_length(second, step);
    check(second.finish("length", __FILE__, function_bytes));
    Function third(runtime, jts_site_options{}, total);
    assemble_total(third, length);
    check(third.finish("total", __FILE__, function_bytes));

    jts_addr steps;
    check(jts_machine_call(jts_machine_native(), total, &n, 1, &steps));
    printf("%" PRIu64 " steps\n", steps);
    if (hooks)
        printf("%" PRIu64 " entries, %" PRIu64 " exits\n", entries, exits);
    check(jts_runtime_destroy(runtime));
}
