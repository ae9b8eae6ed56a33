/* A profiler that rewrites return addresses, on the public API alone, under a moving collector.
 *
 * Its entry hook keeps the return address and puts a trampoline's in its place. Each depth has its
 * own trampoline, so the word on the stack says which record it stands for. The location could not:
 * on ARM a function saves the link register somewhere other than the slot that the hook was given.
 */
#include "fixture.h"

#include <sys/wait.h>
#include <unistd.h>

enum { MAX_DEPTH = 32, TRAMPOLINE_BYTES = 32, CALLS = 14 };

typedef enum outcome { SURVIVED = 40, STALE_RETURN, COLLECTOR_REFUSED, WRONG_RESULT } outcome;

static const char program[] = "fn down(n) {\n"
                              "    if n == 0 { return probe(0); }\n"
                              "    if n == 7 { optimize(down); }\n"
                              "    if n == 4 { return n + apply(down, n - 1); }\n"
                              "    return n + down(n - 1);\n"
                              "}\n"
                              "fn middle(n) { return down(n) + collect(); }\n"
                              "fn leaf(n) { return n * 2; }\n"
                              "fn main() { optimize(middle); return leaf(middle(10)); }\n";

static struct {
    jts_runtime *runtime;
    jts_addr trampolines;
    struct {
        jts_addr return_address;
        uint64_t caller; /* the id of its code, or 0 for C */
    } records[MAX_DEPTH];
    unsigned depth, returns;
    unsigned generated_callers, moved_callers; /* at the first collection */
} profiler;

static uint64_t code_id_at(jts_addr address)
{
    jts_code_info code;
    return jts_code_lookup(profiler.runtime, address, &code, NULL, 0) ? code.id : 0;
}

static void on_entry(uintptr_t function, uintptr_t return_addr_location, void *user)
{
    unsigned depth = profiler.depth++;
    jts_addr trampoline = profiler.trampolines + depth * TRAMPOLINE_BYTES;
    profiler.records[depth].return_address = read_word(return_addr_location);
    profiler.records[depth].caller = code_id_at(read_word(return_addr_location));
    memcpy((void *)return_addr_location, &trampoline, tested_isa()->word_bytes);
}

/* Gives the trampoline the address to go on at. One that the caller has left would crash. */
static uintptr_t on_return(void)
{
    jts_addr address = profiler.records[--profiler.depth].return_address;
    if (code_id_at(address) != profiler.records[profiler.depth].caller)
        _exit(STALE_RETURN);
    profiler.returns++;
    return (uintptr_t)address;
}

static uintptr_t resolve(uintptr_t location, void *user)
{
    jts_addr depth = (read_word(location) - profiler.trampolines) / TRAMPOLINE_BYTES;
    return depth < profiler.depth ? (uintptr_t)&profiler.records[depth].return_address : location;
}

/* Each keeps the result register, calls the address at `target`, and jumps to what it returns. */
static const struct trampoline {
    union {
        uint32_t words[TRAMPOLINE_BYTES / 4];
        uint8_t bytes[TRAMPOLINE_BYTES];
    };
    unsigned target;
} trampolines[] = {
    /* push {r0, r1}; ldr ip, target; blx ip; mov ip, r0; pop {r0, r1}; bx ip */
    [JTS_ISA_ARM] = {.words = {0xe92d0003, 0xe59fc00c, 0xe12fff3c, 0xe1a0c000, 0xe8bd0003,
                               0xe12fff1c},
                     .target = 24},
    /* str x0, [sp, #-16]!; ldr x16, target; blr x16; mov x30, x0; ldr x0, [sp], #16; ret */
    [JTS_ISA_ARM64] = {.words = {0xf81f0fe0, 0x580000b0, 0xd63f0200, 0xaa0003fe, 0xf84107e0,
                                 0xd65f03c0},
                       .target = 24},
    /* push eax four times; mov eax, target; call eax; xchg eax, ecx; pop eax four times; jmp ecx */
    [JTS_ISA_X86] = {.bytes = "\x50\x50\x50\x50\xb8....\xff\xd0\x91\x58\x58\x58\x58\xff\xe1",
                     .target = 5},
    /* push rax twice; mov rax, target; call rax; xchg rax, rcx; pop rax twice; jmp rcx */
    [JTS_ISA_X64] = {.bytes = "\x50\x50\x48\xb8........\xff\xd0\x48\x91\x58\x58\xff\xe1",
                     .target = 4},
};

static void start_profiler(bool with_resolver)
{
    const struct trampoline *model = &trampolines[tested_isa()->isa];
    uint8_t copies[MAX_DEPTH][TRAMPOLINE_BYTES];
    jts_addr target;
    assert_ok(jts_machine_bind(test_machine(), (jts_host_function)on_return, "p()", &target));
    for (unsigned depth = 0; depth < MAX_DEPTH; depth++) {
        memcpy(copies[depth], model->bytes, TRAMPOLINE_BYTES);
        memcpy(copies[depth] + model->target, &target, tested_isa()->word_bytes);
    }
    memset(&profiler, 0, sizeof profiler);
    profiler.trampolines = test_load(copies, sizeof copies);
    profiler.runtime = test_runtime(NULL);
    assert_ok(jts_set_entry_hook(profiler.runtime, on_entry, NULL));
    if (with_resolver)
        assert_ok(jts_set_resolver(profiler.runtime, resolve, NULL));
}

static int32_t collect_and_compare(tinyvm *vm, int32_t first, int32_t second)
{
    jts_addr before[MAX_DEPTH] = {0};
    for (unsigned i = 0; i < profiler.depth; i++)
        before[i] = profiler.records[i].return_address;
    if (!tinyvm_collect(vm))
        _exit(COLLECTOR_REFUSED);
    for (unsigned i = 0; i < profiler.depth; i++) {
        profiler.generated_callers += profiler.records[i].caller != 0;
        profiler.moved_callers += profiler.records[i].return_address != before[i];
    }
    return 0;
}

/* In a child, because a stale return address leaves no way to go on. */
static outcome profile_a_collection(bool with_resolver)
{
    start_profiler(with_resolver);
    tinyvm *vm = load_program(profiler.runtime, JTS_TIER_BASELINE, collect_and_compare, program);
    pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        int32_t result;
        bool right = tinyvm_call(vm, "main", NULL, 0, &result) && result == 110;
        bool balanced = profiler.returns == CALLS && profiler.depth == 0;
        /* Thirteen frames are live, and C called two of them. */
        bool all_moved = profiler.generated_callers == 11 && profiler.moved_callers == 11;
        _exit(right && balanced && all_moved ? SURVIVED : WRONG_RESULT);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    finish(vm, profiler.runtime);
    require(WIFEXITED(status));
    return (outcome)WEXITSTATUS(status);
}

static void a_rewriting_profiler_survives_a_collection_that_moves_every_function(void **state)
{
    assert_int_equal(profile_a_collection(true), SURVIVED);
}

static void the_same_profiler_fails_without_its_resolver(void **state)
{
    assert_in_range(profile_a_collection(false), STALE_RETURN, COLLECTOR_REFUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rewriting_profiler_survives_a_collection_that_moves_every_function),
        cmocka_unit_test(the_same_profiler_fails_without_its_resolver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
