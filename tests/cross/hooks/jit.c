#include "jit.h"

#include "arch/arm/encode.h"
#include "arch/arm64/encode.h"
#include "arch/x86/encode.h"

typedef struct jit {
    jts_runtime *runtime;
    jit_function *f;
    jts_writer out;
} jit;

static void step(jit *j, int32_t ahead, jts_frame_rule rule, unsigned reg, int32_t value)
{
    const int32_t offset = (int32_t)(j->out.size - j->f->site.size) + ahead;
    require(j->f->step_count < JTS_COUNT(j->f->steps));
    j->f->steps[j->f->step_count++] = (jts_frame_step){offset, rule, reg, value};
}

static jts_addr here(const jit *j)
{
    return j->f->address + j->out.size + (j->f->entry & 1);
}

static void exit_site(jit *j)
{
    if (!j->f->options.explicit_exits)
        return;
    jts_site site;
    assert_ok(jts_emit_exit_site(j->runtime, &j->f->options, j->out.bytes + j->out.size,
                                 JTS_SITE_MAX_BYTES, j->f->address + j->out.size, &site));
    const jts_frame *frame = jts_site_frame(j->runtime, site);
    for (size_t i = 0; frame && i < frame->count; i++)
        step(j, frame->steps[i].offset, frame->steps[i].rule, frame->steps[i].reg,
             frame->steps[i].value);
    j->out.size += site.size;
}

static void x86_body(jit *j, bool wide)
{
    const jts_x86 a = {&j->out, wide};
    jit_function *f = j->f;
    const unsigned sp = wide ? JTS_X64_RSP : JTS_X86_ESP;
    const int32_t word = wide ? 8 : 4;
    if (!wide)
        jts_x86_load(&a, JTS_CX, JTS_SP, 4);
    const unsigned n = wide ? JTS_DI : JTS_CX;
    const unsigned scratch = wide ? JTS_CX : JTS_DX;
    jts_x86_mov_imm(&a, scratch, f->entry);
    jts_x86_alu_imm(&a, JTS_X86_SUB, n, 1);
    const size_t recurse = jts_x86_jcc(&a, JTS_X86_GREATER_EQUAL);
    jts_x86_mov_imm(&a, n, 0);
    jts_x86_mov_imm(&a, scratch, f->callee);
    jts_x86_mov_imm(&a, JTS_AX, 1);
    const size_t done = f->callee ? 0 : jts_x86_jmp(&a);
    jts_x86_link(&a, recurse, j->out.size);
    if (f->tail) {
        if (!wide)
            jts_x86_store(&a, JTS_SP, 4, n);
        exit_site(j);
        jts_x86_jmp_register(&a, scratch);
    } else {
        jts_x86_alu_imm(&a, JTS_X86_SUB, JTS_SP, 16 - word);
        step(j, 0, JTS_FRAME_CFA, sp, 16);
        if (!wide)
            jts_x86_store(&a, JTS_SP, 0, n);
        jts_x86_call_register(&a, scratch);
        f->after_call = here(j);
        jts_x86_alu_imm(&a, JTS_X86_ADD, JTS_AX, 1);
        jts_x86_alu_imm(&a, JTS_X86_ADD, JTS_SP, 16 - word);
        step(j, 0, JTS_FRAME_CFA, sp, word);
    }
    if (done)
        jts_x86_link(&a, done, j->out.size);
    exit_site(j);
    jts_x86_plain(&a, JTS_X86_RET);
}

static void arm64_body(jit *j)
{
    jts_writer *out = &j->out;
    jit_function *f = j->f;
    const unsigned scratch = f->options.explicit_exits ? 1 : JTS_ARM64_IP0;
    jts_arm64_mov_imm(out, scratch, f->entry);
    jts_arm64_add_imm(out, 0, 0, -1);
    jts_arm64_cmp_imm(out, 0, 0);
    const size_t recurse = jts_arm64_b_cond(out, JTS_ARM64_GE);
    jts_arm64_mov_imm(out, 0, !f->callee);
    jts_arm64_mov_imm(out, scratch, f->callee);
    const size_t done = f->callee ? 0 : jts_arm64_b(out);
    jts_arm64_link(out, recurse, out->size);
    if (f->tail) {
        exit_site(j);
        jts_arm64_br(out, scratch);
    } else {
        if (f->signs) {
            jts_arm64_plain(out, JTS_ARM64_PACIASP);
            step(j, 0, JTS_FRAME_SIGNED, JTS_REG_RETURN, 1);
        }
        jts_arm64_str(out, JTS_ARM64_LR, JTS_ARM64_SP, -16, JTS_ARM64_PRE_INDEX);
        step(j, 0, JTS_FRAME_CFA, JTS_ARM64_SP, 16);
        step(j, 0, JTS_FRAME_SAVED, JTS_REG_RETURN, -16);
        jts_arm64_blr(out, scratch);
        f->after_call = here(j);
        jts_arm64_add_imm(out, 0, 0, 1);
        jts_arm64_ldr(out, JTS_ARM64_LR, JTS_ARM64_SP, 16, JTS_ARM64_POST_INDEX);
        step(j, 0, JTS_FRAME_CFA, JTS_ARM64_SP, 0);
        step(j, 0, JTS_FRAME_RESTORED, JTS_REG_RETURN, 0);
        if (f->signs) {
            jts_arm64_plain(out, JTS_ARM64_AUTIASP);
            step(j, 0, JTS_FRAME_SIGNED, JTS_REG_RETURN, 0);
        }
    }
    if (done)
        jts_arm64_link(out, done, out->size);
    exit_site(j);
    jts_arm64_ret(out);
}

static void arm_body(jit *j)
{
    jit_function *f = j->f;
    const jts_arm a = {&j->out, f->entry & 1};
    const uint32_t saved = 1 << JTS_ARM_IP | 1 << JTS_ARM_LR;
    jts_arm_mov_imm(&a, JTS_ARM_IP, (uint32_t)f->entry);
    jts_arm_add_imm(&a, 0, 0, -1);
    jts_arm_cmp_imm(&a, 0, 0);
    const size_t recurse = jts_arm_b(&a, JTS_ARM_GE);
    jts_arm_mov_imm(&a, 0, !f->callee);
    jts_arm_mov_imm(&a, JTS_ARM_IP, (uint32_t)f->callee);
    const size_t done = f->callee ? 0 : jts_arm_b(&a, JTS_ARM_ALWAYS);
    jts_arm_link(&a, recurse, j->out.size);
    if (f->tail) {
        exit_site(j);
        jts_arm_bx(&a, JTS_ARM_IP);
    } else {
        jts_arm_push(&a, saved);
        step(j, 0, JTS_FRAME_CFA, JTS_ARM_SP, 8);
        step(j, 0, JTS_FRAME_SAVED, JTS_REG_RETURN, -4);
        jts_arm_blx(&a, JTS_ARM_IP);
        f->after_call = here(j);
        jts_arm_add_imm(&a, 0, 0, 1);
        jts_arm_pop(&a, saved);
        step(j, 0, JTS_FRAME_CFA, JTS_ARM_SP, 0);
        step(j, 0, JTS_FRAME_RESTORED, JTS_REG_RETURN, 0);
    }
    if (done)
        jts_arm_link(&a, done, j->out.size);
    exit_site(j);
    jts_arm_bx(&a, JTS_ARM_LR);
}

void jit_assemble(jts_runtime *runtime, jit_function *f)
{
    if (!f->address)
        assert_ok(jts_machine_alloc_code(test_machine(), JIT_BYTES, &f->address));
    f->entry = f->address | (f->options.convention == JTS_CONVENTION_THUMB);
    f->step_count = 0;
    assert_ok(jts_emit_entry_site(runtime, &f->options, f->bytes, JIT_BYTES, f->address, &f->site));
    jit j = {runtime, f, jts_writer_over(f->bytes, JIT_BYTES)};
    j.out.size = f->site.size;
    const jts_isa isa = jts_machine_isa(test_machine());
    if (isa == JTS_ISA_ARM)
        arm_body(&j);
    else if (isa == JTS_ISA_ARM64)
        arm64_body(&j);
    else
        x86_body(&j, isa == JTS_ISA_X64);
    assert_ok(jts_writer_finish(&j.out));
    f->size = j.out.size;
}

void jit_register(jts_runtime *runtime, const jit_function *f)
{
    const jts_frame frame = {.steps = f->steps, .count = f->step_count};
    assert_ok(jts_code_added(runtime, &(jts_code){.name = "f",
                                                  .address = f->address,
                                                  .size = f->size,
                                                  .thumb = f->entry & 1,
                                                  .frame = &frame,
                                                  .entry_site = f->site}));
}

void jit_compile(jts_runtime *runtime, jit_function *f)
{
    jit_assemble(runtime, f);
    assert_ok(jts_machine_write_code(test_machine(), f->address, f->bytes, f->size));
    jit_register(runtime, f);
}

jts_addr jit_call(const jit_function *f, jts_addr n)
{
    jts_addr result;
    assert_ok(jts_machine_call(test_machine(), f->entry, &n, 1, &result));
    return result;
}

jts_addr jit_bind(uintptr_t (*function)(uintptr_t))
{
    jts_addr address;
    assert_ok(jts_machine_bind(test_machine(), (jts_host_function)function, "p(p)", &address));
    return address;
}

bool jit_variant(size_t index, jts_site_options *options)
{
    const jts_isa isa = jts_machine_isa(test_machine());
    const jts_live_set live = {.general = isa == JTS_ISA_X64 ? 0x25 : 0x07};
    *options = (jts_site_options){.save = (jts_save)(index % 3),
                                  .live_at_entry = live,
                                  .live_at_exit = live,
                                  .patchable = index / 3 & 1,
                                  .explicit_exits = index / 6 & 1,
                                  .landing_pad = index / 12 & 1,
                                  .convention = (jts_convention)(index / 24)};
    return index < (isa == JTS_ISA_ARM ? 48 : 24);
}

unsigned jit_word_bytes(void)
{
    return jts_isa_describe(jts_machine_isa(test_machine()))->word_bytes;
}

static void log_event(hook_log *log, char event, uintptr_t function)
{
    const size_t count = log->entries + log->returns + log->unwinds;
    if (count < sizeof log->events - 1)
        log->events[count] = event;
    log->function = function;
}

void log_entry(uintptr_t function, uintptr_t location, void *user)
{
    hook_log *log = user;
    log_event(log, '(', function);
    log->caller = jts_word_load(location, jit_word_bytes());
    log->entries++;
}

void log_exit(uintptr_t function, jts_exit_kind kind, void *user)
{
    hook_log *log = user;
    log_event(log, kind == JTS_EXIT_RETURNED ? ')' : '!', function);
    ++*(kind == JTS_EXIT_RETURNED ? &log->returns : &log->unwinds);
}

jts_runtime *logging_runtime(hook_log *log)
{
    jts_runtime *runtime = test_runtime("");
    *log = (hook_log){0};
    assert_ok(jts_set_entry_hook(runtime, log_entry, log));
    assert_ok(jts_set_exit_hook(runtime, log_exit, log));
    return runtime;
}
