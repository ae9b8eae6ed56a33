/* Turns each instruction of each of jitscope's stubs and sites into a no-op in turn. The kit must
 * notice. */
#include "kit.h"

#include "base/error.h"
#include "base/writer.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    MAX_STUBS = 4,
    MAX_SEEN = 32,
    SITE = MAX_STUBS,
    LANDING_PAD_BYTES = 4,
    MAX_STUB_BYTES = 4096
};

typedef struct stub {
    size_t size;
    uint8_t bytes[MAX_STUB_BYTES];
} stub;

/* Shared with the kit's children. */
static struct plan {
    stub stubs[MAX_STUBS + 1];   /* of the form, in the order that they are made; then its site */
    size_t victim, offset, size; /* size 0: only copy the stubs */
    jts_sim_options sim_options; /* that the kit asks for */
} * plan;

static jts_port form;
static size_t stubs_seen;

static bool is_risc(void)
{
    return kit_isa() == JTS_ISA_ARM || kit_isa() == JTS_ISA_ARM64;
}

static bool is_thumb(size_t victim)
{
    return victim == SITE && form.site.convention == JTS_CONVENTION_THUMB;
}

static void remove_from(jts_machine *machine, jts_addr address)
{
    /* On x86, prefixes make one nop of any length. */
    uint8_t nop[16];
    memset(nop, 0x66, sizeof nop);
    nop[plan->size - 1] = 0x90;
    const uint32_t arm_nop = is_thumb(plan->victim) ? 0xbf00bf00 : 0xe320f000;
    if (is_risc())
        jts_word_store(jts_address(nop), 4, form.isa == JTS_ISA_ARM ? arm_nop : 0xd503201f);
    if (jts_machine_write_code(machine, address + plan->offset, nop, plan->size) != JTS_OK)
        plan->size = 0;
}

static void visit(jts_machine *machine, size_t index, jts_addr address, size_t size)
{
    if (plan->size && index == plan->victim)
        remove_from(machine, address);
    if (!plan->size && size <= MAX_STUB_BYTES) {
        plan->stubs[index].size = size;
        memcpy(plan->stubs[index].bytes, jts_pointer(address), size);
    }
}

static size_t site_bytes;

static void on_code(const jts_code_event *event, void *machine)
{
    if (event->type != JTS_EVENT_ADDED)
        return;
    if (event->code->kind != JTS_CODE_HOOK_STUB)
        site_bytes = event->code->entry_site.size;
    else if (stubs_seen < MAX_STUBS)
        visit(machine, stubs_seen++, event->code->address, event->code->size);
}

static jts_status compile_mutant(const jts_port *port, const jts_probe *probe)
{
    (void)port;
    static bool listening;
    if (!listening)
        JTS_TRY(
            jts_listener_add(probe->runtime, on_code, jts_runtime_machine(probe->runtime), true));
    listening = true;
    JTS_TRY(form.compile(&form, probe));
    visit(jts_runtime_machine(probe->runtime), SITE, probe->address, site_bytes);
    return JTS_OK;
}

/* Starting a simulator is much of a mutant's time, so each child inherits one that has not run. */
static jts_machine *unused_sim;

static jts_status inherit_sim(jts_isa isa, const jts_sim_options *options, jts_machine **sim)
{
    plan->sim_options = *options;
    *sim = unused_sim;
    return unused_sim ? JTS_OK : kit_options().simulator->create(isa, options, sim);
}

/* False once a run has found that this CPU cannot show which way a stub saves its units. */
static bool shows_saves = true;

static bool passes(const char *only)
{
    jts_port port = form;
    port.compile = compile_mutant;
    /* A switch refuses any changed site, so only the gate's removal is tried with switching. */
    port.site.patchable &=
        plan->victim != SITE || plan->offset == (form.isa == JTS_ISA_ARM ? 0 : LANDING_PAD_BYTES);
    jts_check_options options = kit_options();
    jts_check_simulator simulator;
    if (options.simulator) {
        simulator = *options.simulator;
        if (!unused_sim && plan->size)
            assert_ok(simulator.create(form.isa, &plan->sim_options, &unused_sim));
        simulator.create = inherit_sim;
        options.simulator = &simulator;
    }
    options.only = only;
    options.stop_at_failure = true;
    jts_check_report report = {0};
    assert_ok(jts_check_run(&port, &options, &report));
    const bool passed = jts_check_passed(&report);
    const jts_check_result *saves = kit_result(&report, "speed-saves");
    shows_saves &= !saves || saves->verdict != JTS_CHECK_NOT_CHECKED;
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
static void disassemble(size_t victim, listing *lines)
{
    const stub *code = &plan->stubs[victim];
    static const char *const targets[][2] = {[JTS_ISA_ARM] = {"elf32-littlearm", "--triple=armv7a"},
                                             [JTS_ISA_ARM64] = {"elf64-aarch64", "--mattr=+sve"},
                                             [JTS_ISA_X86] = {"elf32-i386", ""},
                                             [JTS_ISA_X64] = {"elf64-x86-64", ""}};
    test_write(test_path("stub"), code->bytes, code->size);
    const test_result result = test_run(
        "llvm-objcopy -I binary -O %s --strip-all --rename-section .data=.text,code stub "
        "stub.o && llvm-objdump -d --no-show-raw-insn %s stub.o",
        targets[form.isa][0], is_thumb(victim) ? "--triple=thumbv7a" : targets[form.isa][1]);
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
    /* An x64 site's two pops lie inside its last nop. */
    for (size_t left = 2; left && victim == SITE && form.isa == JTS_ISA_X64; left--)
        lines->items[lines->count++] = (instruction){code->size - left, 1, "popq\t%rax"};
}

/* Under qemu, only what the simulator lacks: SVE's instructions, and any that prepares one. */
static bool is_left_to_simulator(const stub *code, size_t offset)
{
    enum { GROUP_MASK = 0x1e, SVE_GROUP = 0x04 }; /* in an instruction's top byte */
    return test_is_under_qemu() && (code->bytes[offset + 3] & GROUP_MASK) != SVE_GROUP &&
           (code->bytes[offset + 7] & GROUP_MASK) != SVE_GROUP;
}

/* The default stub of x64 asks the CPU which units are in use, to pick the cheaper exact save. */
static bool only_chooses_a_save(const char *text)
{
    static const char *const starts[] = {"xgetbv", "testb", "fnst", "cmpq\t$", "je\t", "movl\t"};
    for (size_t i = 0; i < JTS_COUNT(starts); i++)
        if (!strncmp(text, starts[i], strlen(starts[i])))
            return true;
    return false;
}

static unsigned removals, survivors, unshown;

static void remove_each_instruction(size_t victim, const listing *lines)
{
    plan->victim = victim;
    for (const instruction *line = lines->items; line < lines->items + lines->count; line++) {
        if (is_left_to_simulator(&plan->stubs[victim], line->offset) ||
            !strncmp(line->text, "nop", 3))
            continue;
        plan->offset = line->offset;
        plan->size = line->size;
        removals++;
        /* The first group watches everything, so it ends most mutants soonest. */
        const bool passed = passes("hook") && passes("speed") && passes(NULL);
        require(plan->size);
        if (!passed)
            continue;
        if (!shows_saves && form.isa == JTS_ISA_X64 && only_chooses_a_save(line->text)) {
            unshown++;
            continue;
        }
        survivors++;
        print_message("%s, %s, %#zx: %s is not needed\n", form.name,
                      victim == SITE ? "the site" : "a stub", line->offset, line->text);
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
        require(plan->stubs[0].size && plan->stubs[SITE].size);
        for (size_t victim = 0; victim <= SITE; victim++) {
            static listing lines;
            if (!plan->stubs[victim].size || (victim == SITE && !test_is_simulated()))
                continue;
            disassemble(victim, &lines);
            if (is_new(&lines))
                remove_each_instruction(victim, &lines);
        }
    }
    print_message("%u removals: %u fail a check\n", removals, removals - survivors - unshown);
    if (unshown)
        print_message("skipped: %u removals, since stepping keeps this CPU's units in use\n",
                      unshown);
    assert_int_equal(survivors, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_kit_catches_every_removal)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
