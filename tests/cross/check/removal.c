/* Turns each instruction of each of jitscope's stubs into a no-op in turn. The kit must notice. */
#include "kit.h"

#include "base/error.h"
#include "base/writer.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { MAX_STUBS = 4, MAX_SEEN = 32, HOST_CALL_STEPS = 50, MAX_STUB_BYTES = 4096 };

typedef struct stub {
    size_t size;
    uint8_t bytes[MAX_STUB_BYTES];
} stub;

/* Shared with the kit's children. */
static struct plan {
    stub stubs[MAX_STUBS]; /* of the form, in the order that they are made */
    size_t stub_count;
    size_t victim, offset, size; /* size 0: only copy the stubs */
} * plan;

static jts_port form;
static size_t stubs_seen;

static bool has_fixed_width(void)
{
    return kit_isa() == JTS_ISA_ARM || kit_isa() == JTS_ISA_ARM64;
}

static void remove_from(jts_machine *machine, jts_addr address)
{
    /* On x86, prefixes make one nop of any length. */
    uint8_t nop[16];
    memset(nop, 0x66, sizeof nop);
    nop[plan->size - 1] = 0x90;
    if (has_fixed_width())
        jts_word_store(jts_address(nop), 4, form.isa == JTS_ISA_ARM ? 0xe320f000 : 0xd503201f);
    if (jts_machine_write_code(machine, address + plan->offset, nop, plan->size) != JTS_OK)
        plan->size = 0;
}

static void on_code(const jts_code_event *event, void *machine)
{
    if (event->type != JTS_EVENT_ADDED || event->code->kind != JTS_CODE_HOOK_STUB)
        return;
    const size_t index = stubs_seen++;
    if (plan->size && index == plan->victim)
        remove_from(machine, event->code->address);
    if (!plan->size && index < MAX_STUBS && event->code->size <= MAX_STUB_BYTES) {
        plan->stubs[index].size = event->code->size;
        memcpy(plan->stubs[index].bytes, jts_pointer(event->code->address), event->code->size);
        plan->stub_count = stubs_seen;
    }
}

static jts_status compile_mutant(const jts_port *port, const jts_probe *probe)
{
    static bool listening;
    if (!listening)
        JTS_TRY(
            jts_listener_add(probe->runtime, on_code, jts_runtime_machine(probe->runtime), true));
    listening = true;
    return form.compile(port, probe);
}

/* The work of the latest run. A host call stands for the C code behind it. */
static uint64_t steps_taken;

static bool passes(const char *only)
{
    jts_port port = form;
    port.compile = compile_mutant;
    jts_check_options options = kit_options();
    options.only = only;
    options.stop_at_failure = true;
    jts_check_report report = {0};
    assert_ok(jts_check_run(&port, &options, &report));
    const bool passed = jts_check_passed(&report);
    steps_taken = 0;
    for (size_t i = 0; i < report.count; i++)
        steps_taken += report.items[i].steps + HOST_CALL_STEPS * report.items[i].host_calls;
    jts_check_report_free(&report);
    return passed;
}

typedef struct instruction {
    size_t offset, size;
    const char *text;
} instruction;

typedef struct listing {
    instruction items[MAX_STUB_BYTES];
    size_t count;
} listing;

/* By LLVM, since Capstone lacks SVE and parts of AVX-512. */
static void disassemble(const stub *code, listing *lines)
{
    static const char *const targets[][2] = {[JTS_ISA_ARM] = {"elf32-littlearm", "--triple=armv7a"},
                                             [JTS_ISA_ARM64] = {"elf64-aarch64", "--mattr=+sve"},
                                             [JTS_ISA_X86] = {"elf32-i386", ""},
                                             [JTS_ISA_X64] = {"elf64-x86-64", ""}};
    test_write(test_path("stub"), code->bytes, code->size);
    const test_result result =
        test_run("llvm-objcopy -I binary -O %s --strip-all --rename-section .data=.text,code stub "
                 "stub.o && llvm-objdump -d --no-show-raw-insn %s stub.o",
                 targets[form.isa][0], targets[form.isa][1]);
    assert_int_equal(result.status, 0);
    assert_null(strstr(result.out, "<unknown>"));
    lines->count = 0;
    for (const char *line = result.out; (line = strstr(line + 1, "\n "));) {
        char *text;
        const size_t offset = strtoul(line, &text, 16);
        text += strspn(text, ": \t");
        if (lines->count)
            lines->items[lines->count - 1].size = offset - lines->items[lines->count - 1].offset;
        lines->items[lines->count++] = (instruction){
            offset, code->size - offset, test_format("%.*s", (int)strcspn(text, "\n"), text)};
    }
    require(lines->count > 0);
}

/* Under qemu, only what the simulator lacks: SVE's instructions, and any that prepares one. */
static bool is_left_to_simulator(const stub *code, size_t offset)
{
    enum { GROUP_MASK = 0x1e, SVE_GROUP = 0x04 }; /* in an instruction's top byte */
    return test_is_under_qemu() && (code->bytes[offset + 3] & GROUP_MASK) != SVE_GROUP &&
           (code->bytes[offset + 7] & GROUP_MASK) != SVE_GROUP;
}

/* On real x64 hardware the default stub asks which units are in use, and picks the cheaper of two
 * exact ways to save them. Whether a step count shows that, or a wider mask than the stub's,
 * depends on the CPU. */
static bool depends_on_cpu_model(const char *text)
{
    static const char *const starts[] = {"xgetbv", "testb", "fnst", "cmpq\t$", "je\t"};
    if (test_is_simulated() || has_fixed_width() || form.site.save != JTS_SAVE_ALL)
        return false;
    for (size_t i = 0; i < JTS_COUNT(starts); i++)
        if (!strncmp(text, starts[i], strlen(starts[i])))
            return true;
    return !strncmp(text, "movl", 4) && (strstr(text, "%eax") || strstr(text, "%ecx"));
}

static unsigned excused, removals, slowdowns, survivors;

static void remove_each_instruction(size_t victim, const listing *lines, uint64_t intact_steps)
{
    plan->victim = victim;
    for (const instruction *line = lines->items; line < lines->items + lines->count; line++) {
        if (is_left_to_simulator(&plan->stubs[victim], line->offset))
            continue;
        plan->offset = line->offset;
        plan->size = line->size;
        removals++;
        /* This group watches everything, so it ends most mutants soonest. */
        const bool passed = passes("hook") && passes(NULL);
        require(plan->size);
        if (!passed)
            continue;
        /* What only chooses a fast path shows in the number of instructions run. */
        const bool slower = steps_taken > intact_steps;
        const bool is_excused = !slower && depends_on_cpu_model(line->text);
        ++*(slower ? &slowdowns : is_excused ? &excused : &survivors);
        if (!slower)
            print_message("%s, stub %zu, %#zx: %s: %s\n", form.name, victim, line->offset,
                          line->text, is_excused ? "not shown on this CPU" : "NOT NEEDED");
    }
}

/* Several forms share a stub, but for the addresses in it. */
static bool is_new(const listing *lines)
{
    static const char *seen[MAX_SEEN];
    static size_t count;
    jts_writer mnemonics = {0};
    for (size_t i = 0; i < lines->count; i++)
        jts_put_format(&mnemonics, "%.*s ", (int)strcspn(lines->items[i].text, "\t"),
                       lines->items[i].text);
    const char *outline = test_format("%.*s", (int)mnemonics.size, (char *)mnemonics.bytes);
    jts_writer_free(&mnemonics);
    for (size_t i = 0; i < count; i++)
        if (!strcmp(seen[i], outline))
            return false;
    require(count < MAX_SEEN);
    seen[count++] = outline;
    return true;
}

/* The simulator has had the rest, which differ only in how they save wide vectors. */
static bool is_worth_running_natively(void)
{
    return form.site.convention == JTS_CONVENTION_PLATFORM && !form.site.patchable &&
           !form.site.explicit_exits &&
           (form.site.save == JTS_SAVE_ALL || form.site.live_at_entry.vector);
}

static void the_kit_catches_every_removal(void **state)
{
    (void)state;
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(plan != MAP_FAILED);
    for (size_t i = 0; jts_check_own_port(kit_isa(), i, &form); i++) {
        if (!test_is_simulated() && !is_worth_running_natively())
            continue;
        *plan = (struct plan){0};
        require(passes(NULL));
        const uint64_t intact_steps = steps_taken;
        require(plan->stub_count > 0);
        for (size_t victim = 0; victim < plan->stub_count; victim++) {
            static listing lines;
            disassemble(&plan->stubs[victim], &lines);
            if (is_new(&lines))
                remove_each_instruction(victim, &lines, intact_steps);
        }
    }
    print_message("%u removals: %u fail a check, %u only run more instructions\n", removals,
                  removals - slowdowns - survivors - excused, slowdowns);
    assert_int_equal(survivors, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_kit_catches_every_removal)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
