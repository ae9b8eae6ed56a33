/* Each broken port fails the check meant for it, with a message that says what to fix. */
#include "kit.h"

#include "base/error.h"
#include "check/harness.h"

#include <stdlib.h>

typedef struct breakage {
    const char *fault, *check, *message;
    jts_isa only_on;
    /* The instruction that the simulator must name, for arm, arm64, x86 and x64. */
    const char *instruction[4];
} breakage;

static const breakage breakages[] = {
    {"own-return-slot", "return-location", "which is the stub's own return address"},
    {"wrong-argument-registers", "return-function", "the entry hook's function (argument 1"},
    {"unaligned", "stack-alignment", "at the call of the entry hook: expected a multiple of",
     .instruction = {"blx r3", "blr x3", "call eax", "call rax"}},
    {"saves-one-register", "registers-general", "which the hook left in",
     .instruction = {"blx r3", "blr x3", "call eax", "call rax"}},
    {"null-call", "hook-cleared", "null pointer",
     .instruction = {"blx r3", "blr x3", "call eax", "call rax"}},
    {"function-is-site-end", "return-function", "the entry hook's function",
     .instruction = {"mov r0, lr", "mov x0, x30", "call eax", "mov rdi, qword ptr [rbp + 0x58]"}},
    {"loses-flags", "registers-flags", "at the function's body: expected",
     .instruction = {"blx r3", "blr x3", "call eax", "call rax"}},
    {"changes-flags", "registers-flags", "at the function's body: expected",
     .instruction = {"cmp r0, r0", "cmp x0, x0", "cmp eax, eax", "cmp eax, eax"}},
    {"loses-vector", "registers-vector", "0 (bytes 0 to ",
     .instruction = {"vmov.f64 d0, d1", "mov v0.16b, v1.16b", "xmm0, xmmword ptr [esp + 0x20]",
                     "xmm0, xmmword ptr [rsp + 0x10]"}},
    {"loses-vector", "signatures-scalar", "argument ", JTS_ISA_X64},
    {"saves-one-register", "signatures-scalar", "argument ", JTS_ISA_ARM},
    {"saves-one-register", "signatures-scalar", "argument ", JTS_ISA_ARM64},
    {"writes-caller-frame", "signatures-scalar", "argument 1: expected", JTS_ISA_X86},
    {"loses-vector", "signatures-struct", "argument ", JTS_ISA_X64},
    {"loses-vector", "signatures-variadic", "argument ", JTS_ISA_X64},
    {"writes-caller-frame", "stack-caller-frame", "sp+0] at the function's body",
     .instruction = {"str r0, [sp, #4]", "str x0, [sp, #0x10]", "mov dword ptr [esp + 8], 0",
                     "mov qword ptr [rsp + 0x10], 0"}},
    {"leaks-stack", "stack-pointer", "sp at the function's body: expected",
     .instruction = {"sub sp, sp, #8", "sub sp, sp, #0x10", "push dword ptr [esp]",
                     "push qword ptr [rsp]"}},
    {"keeps-below-sp", "stack-signals", "found 0x5a5a5a5a"},
    {"location-is-copy", "return-divert", "expected to reach the address written"},
    {"loops", "stack-pointer", "a loop that does not end",
     .instruction = {"b #", "b #", "jmp", "jmp"}},
    {"bad-instruction", "stack-pointer", "a crash", .instruction = {"udf", NULL, "ud2", "ud2"}},
    {"drops-thumb-bit", "return-interworking", "thumb code", JTS_ISA_ARM},
    {"win64-no-shadow-space", "stack-shadow-space", "xmm0", JTS_ISA_X64},
};

/* Some checks need stepping, AVX or libffi's own calls. */
static const jts_check_result *require_failure(const jts_port *port, const char *check,
                                               const char *message)
{
    const jts_check_result *result = kit_result(kit_run(port, check), check);
    require(result);
    if (result->verdict == JTS_CHECK_NOT_CHECKED) {
        require(strstr(result->detail, "simulator") || strstr(result->detail, "this CPU has no"));
        return NULL;
    }
    if (result->verdict != JTS_CHECK_FAILED)
        fail_with("%s passes %s", port->name, check);
    assert_contains(result->detail, message);
    return result;
}

static void a_correct_hand_written_port_passes(void **state)
{
    (void)state;
    const jts_port port = kit_written_port("none");
    const jts_check_report *report = kit_run(&port, NULL);
    kit_require_passed(report);
    assert_int_equal(kit_result(report, "signatures-scalar")->verdict, JTS_CHECK_PASSED);
    if (kit_isa() == JTS_ISA_X64) {
        const jts_port win64 = kit_written_port("win64");
        kit_require_passed(kit_run(&win64, NULL));
    }
}

static void what_a_port_does_not_offer_is_not_checked(void **state)
{
    (void)state;
    static const char *const lacking[] = {"exit-pairing",    "frames",
                                          "return-resolver", "hook-recursion",
                                          "registers-errno", "registers-fp-control"};
    const jts_port port = kit_written_port("none");
    const jts_check_report *report = kit_run(&port, NULL);
    for (size_t i = 0; i < JTS_COUNT(lacking); i++) {
        assert_int_equal(kit_result(report, lacking[i])->verdict, JTS_CHECK_NOT_CHECKED);
        assert_contains(kit_result(report, lacking[i])->detail, "the port does not");
    }
}

static void each_broken_port_fails_its_check(void **state)
{
    (void)state;
    for (const breakage *broken = breakages; broken < breakages + JTS_COUNT(breakages); broken++) {
        if (broken->only_on && broken->only_on != kit_isa())
            continue;
        const jts_port port = kit_written_port(broken->fault);
        const jts_check_result *result = require_failure(&port, broken->check, broken->message);
        const char *instruction = broken->instruction[kit_isa() - JTS_ISA_ARM];
        if (result && instruction && test_is_simulated())
            assert_contains(result->detail, instruction);
    }
}

static void a_port_that_promises_too_much_fails(void **state)
{
    (void)state;
    jts_port port = kit_written_port("none");
    port.site.save = JTS_SAVE_ALL;
    port.offers |= JTS_OFFERS_NO_RECURSION;
    require_failure(&port, "registers-fp-control", "at the function's body");
    require_failure(&port, "registers-errno", "errno at the function's body");
    if (kit_isa() != JTS_ISA_X86)
        require_failure(&port, "registers-vector", "which the hook left");
    if (kit_isa() != JTS_ISA_ARM)
        require_failure(&port, "registers-full-width", "at the function's body");
    if (kit_isa() == JTS_ISA_X86 || kit_isa() == JTS_ISA_X64)
        require_failure(&port, "registers-x87", "the x87 stack in the entry hook");

    port.site.save = JTS_SAVE_ARGUMENTS;
    require_failure(&port, "hook-recursion", "called where no hook may be");
    port.offers |= JTS_OFFERS_EXIT_HOOK;
    require_failure(&port, "exit-pairing", "without an exit");
}

static void a_private_convention_may_leave_registers_dead(void **state)
{
    (void)state;
    jts_port port = kit_written_port("saves-one-register");
    port.site.live_at_entry.general = 1;
    kit_require_passed(kit_run(&port, NULL));
    port.site.live_at_entry.general = 7;
    require_failure(&port, "registers-general", "at the function's body");
    port.scratch = 6;
    kit_require_passed(kit_run(&port, "registers"));
}

static jts_status (*compile_own)(const jts_port *port, const jts_probe *probe);

/* Describes the framed probe again, as a leaf. */
static jts_status compile_misdescribed(const jts_port *port, const jts_probe *probe)
{
    JTS_TRY(compile_own(port, probe));
    jts_code_info info;
    if (!probe->framed || !jts_code_lookup(probe->runtime, probe->address, &info, NULL, 0))
        return JTS_OK;
    uint8_t site_bytes[JTS_SITE_MAX_BYTES];
    jts_code code = {.name = probe->name,
                     .address = probe->address,
                     .size = info.size,
                     .frame = jts_frame_standard(port->isa, JTS_PROLOGUE_LEAF)};
    JTS_TRY(jts_emit_entry_site(probe->runtime, &port->site, site_bytes, sizeof site_bytes,
                                probe->address, &code.entry_site));
    return jts_code_added(probe->runtime, &code);
}

static void a_wrong_frame_description_fails(void **state)
{
    (void)state;
    jts_port port;
    require(jts_check_own_port(kit_isa(), 0, &port));
    compile_own = port.compile;
    port.compile = compile_misdescribed;
    require_failure(&port, "frames", "walking from framed_probe+");
    require_failure(&port, "return-resolver", "the frame of the caller");
    if (kit_isa() == JTS_ISA_ARM64)
        require_failure(&port, "return-signed", "the frame of the caller");
}

/* Swaps the prologue's two instructions, so that it saves the new frame pointer. */
static jts_status compile_swapped_prologue(const jts_port *port, const jts_probe *probe)
{
    JTS_TRY(compile_own(port, probe));
    if (!probe->framed)
        return JTS_OK;
    const jts_harness_convention *convention = jts_harness_get(port->isa)->conventions;
    uint8_t bytes[16];
    jts_writer out = jts_writer_over(bytes, sizeof bytes);
    jts_put_opcode(&out, convention->set_fp);
    jts_put_opcode(&out, convention->push_record);
    const void *body =
        memmem(jts_pointer(probe->address), JTS_PROBE_MAX_BYTES, probe->body, probe->body_size);
    return jts_machine_write_code(jts_runtime_machine(probe->runtime), jts_address(body) - out.size,
                                  bytes, out.size);
}

static void a_prologue_that_loses_a_register_fails(void **state)
{
    (void)state;
    jts_port port;
    require(jts_check_own_port(kit_isa(), 0, &port));
    compile_own = port.compile;
    port.compile = compile_swapped_prologue;
    require_failure(&port, "registers-general", "in the framed probe");
}

static void the_other_checks_run_after_a_crash(void **state)
{
    (void)state;
    const jts_port port = kit_written_port("null-call");
    const jts_check_report *report = kit_run(&port, NULL);
    assert_false(jts_check_passed(report));
    assert_int_equal(kit_result(report, "stack-alignment")->verdict, JTS_CHECK_PASSED);
    assert_int_equal(kit_result(report, "hook-cleared")->verdict, JTS_CHECK_FAILED);
    assert_contains(kit_result(report, "signatures-scalar")->detail, "null pointer");
}

static const char *first_wrong_value(uint64_t seed, const char *only)
{
    const jts_port port = kit_written_port("loses-vector");
    jts_check_options options = kit_options();
    options.seed = seed;
    options.only = only;
    jts_check_report report = {0};
    assert_ok(jts_check_run(&port, &options, &report));
    const jts_check_result *result = kit_result(&report, "registers-vector");
    assert_int_equal(result->seed, seed);
    const char *detail = test_format("%s", result->detail);
    jts_check_report_free(&report);
    return detail;
}

static void the_seed_repeats_a_failure(void **state)
{
    (void)state;
    const char *in_group = first_wrong_value(7, "registers");
    assert_string_equal(in_group, first_wrong_value(7, "registers-vector"));
    assert_string_not_equal(in_group, first_wrong_value(8, "registers-vector"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_correct_hand_written_port_passes),
        cmocka_unit_test(what_a_port_does_not_offer_is_not_checked),
        cmocka_unit_test(each_broken_port_fails_its_check),
        cmocka_unit_test(a_port_that_promises_too_much_fails),
        cmocka_unit_test(a_private_convention_may_leave_registers_dead),
        cmocka_unit_test(a_wrong_frame_description_fails),
        cmocka_unit_test(a_prologue_that_loses_a_register_fails),
        cmocka_unit_test(the_other_checks_run_after_a_crash),
        cmocka_unit_test(the_seed_repeats_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
