#include "functions.h"

#include "arch/arch.h"
#include "arch/arm/encode.h"
#include "arch/arm64/encode.h"
#include "arch/x86/encode.h"
#include "os/memory.h"

/* Where the parts of a function are. */
typedef struct layout {
    jts_writer out;
    const jts_arch *arch;
    const jts_frame *frame;
    bool framed;
    bool thumb;
} layout;

/* What differs between ISAs. An epilogue returns the offset of its return instruction. */
typedef struct emitter {
    void (*prologue)(layout *code);
    size_t (*epilogue)(layout *code);
    void (*jump_over)(layout *code, size_t bytes);
    void (*call)(layout *code, jts_addr callee);
} emitter;

static jts_x86 x86_of(layout *code)
{
    return (jts_x86){&code->out, code->arch->info.word_bytes == 8};
}

static void x86_prologue(layout *code)
{
    const jts_x86 a = x86_of(code);
    if (!a.wide)
        require(code->frame->frame_bytes >= 4); /* for the argument */
    if (code->framed) {
        jts_x86_push(&a, JTS_BP);
        jts_x86_mov(&a, JTS_BP, JTS_SP);
    }
    for (unsigned reg = 0; reg < 16; reg++)
        if (code->frame->saved >> reg & 1)
            jts_x86_push(&a, jts_x86_register(&a, reg));
    if (code->frame->frame_bytes)
        jts_x86_alu_imm(&a, JTS_X86_SUB, JTS_SP, (int32_t)code->frame->frame_bytes);
    for (unsigned reg = 0; reg < 16; reg++)
        if (code->frame->saved >> reg & 1)
            jts_x86_mov_imm(&a, jts_x86_register(&a, reg), 0xbad0 + reg);
}

static size_t x86_epilogue(layout *code)
{
    const jts_x86 a = x86_of(code);
    if (code->frame->frame_bytes)
        jts_x86_alu_imm(&a, JTS_X86_ADD, JTS_SP, (int32_t)code->frame->frame_bytes);
    for (unsigned reg = 16; reg--;)
        if (code->frame->saved >> reg & 1)
            jts_x86_pop(&a, jts_x86_register(&a, reg));
    if (code->framed)
        jts_x86_plain(&a, JTS_X86_LEAVE);
    jts_x86_plain(&a, JTS_X86_RET);
    return code->out.size - 1;
}

static void x86_skip(layout *code, size_t bytes)
{
    jts_put_int(&code->out, 0xeb | bytes << 8, 2);
}

static void x86_call(layout *code, jts_addr callee)
{
    const jts_x86 a = x86_of(code);
    if (!a.wide) {
        const int pushes = 1 + code->framed + __builtin_popcount(code->frame->saved);
        jts_x86_load(&a, JTS_AX, JTS_SP, (int32_t)code->frame->frame_bytes + 4 * pushes);
        jts_x86_store(&a, JTS_SP, 0, JTS_AX);
    }
    jts_x86_mov_imm(&a, JTS_AX, callee);
    jts_x86_call_register(&a, JTS_AX);
}

static unsigned list_saved(const layout *code, unsigned *regs)
{
    unsigned count = 0;
    for (unsigned reg = 0; reg < 31; reg++)
        if (code->frame->saved >> reg & 1)
            regs[count++] = reg;
    return count;
}

static void arm64_prologue(layout *code)
{
    jts_writer *out = &code->out;
    unsigned regs[32];
    const unsigned count = list_saved(code, regs);
    if (code->framed) {
        jts_arm64_stp(out, JTS_ARM64_FP, JTS_ARM64_LR, JTS_ARM64_SP, -16, JTS_ARM64_PRE_INDEX);
        jts_arm64_mov(out, JTS_ARM64_FP, JTS_ARM64_SP);
    }
    for (unsigned i = 0; i + 1 < count; i += 2)
        jts_arm64_stp(out, regs[i], regs[i + 1], JTS_ARM64_SP, -16, JTS_ARM64_PRE_INDEX);
    if (count % 2)
        jts_arm64_str(out, regs[count - 1], JTS_ARM64_SP, -16, JTS_ARM64_PRE_INDEX);
    if (code->frame->frame_bytes)
        jts_arm64_add_imm(out, JTS_ARM64_SP, JTS_ARM64_SP, -(int32_t)code->frame->frame_bytes);
    for (unsigned i = 0; i < count; i++)
        jts_arm64_mov_imm(out, regs[i], 0xbad0 + i);
}

static size_t arm64_epilogue(layout *code)
{
    jts_writer *out = &code->out;
    unsigned regs[32];
    unsigned count = list_saved(code, regs);
    if (code->frame->frame_bytes)
        jts_arm64_add_imm(out, JTS_ARM64_SP, JTS_ARM64_SP, (int32_t)code->frame->frame_bytes);
    if (count % 2)
        jts_arm64_ldr(out, regs[--count], JTS_ARM64_SP, 16, JTS_ARM64_POST_INDEX);
    for (; count; count -= 2)
        jts_arm64_ldp(out, regs[count - 2], regs[count - 1], JTS_ARM64_SP, 16,
                      JTS_ARM64_POST_INDEX);
    if (code->framed)
        jts_arm64_ldp(out, JTS_ARM64_FP, JTS_ARM64_LR, JTS_ARM64_SP, 16, JTS_ARM64_POST_INDEX);
    jts_arm64_ret(out);
    return out->size - 4;
}

static void arm64_skip(layout *code, size_t bytes)
{
    const size_t branch = jts_arm64_b(&code->out);
    jts_arm64_link(&code->out, branch, code->out.size + bytes);
}

static void arm64_call(layout *code, jts_addr callee)
{
    jts_arm64_mov_imm(&code->out, JTS_ARM64_IP0, callee);
    jts_arm64_blr(&code->out, JTS_ARM64_IP0);
}

/* A pop takes the saved lr into pc. */
static void arm_push_or_pop(layout *code, uint32_t registers, bool pop)
{
    const jts_arm a = {&code->out, code->thumb};
    const uint32_t lr = registers >> JTS_ARM_LR & 1;
    if (!registers)
        return;
    if (code->thumb && !(registers & 0x1f00))
        jts_put_int(a.out, (pop ? 0xbc00 : 0xb400) | lr << 8 | (registers & 0xff), 2);
    else if (pop)
        jts_arm_pop(&a, registers + (lr << JTS_ARM_LR));
    else
        jts_arm_push(&a, registers);
}

static void arm_move_sp(layout *code, int32_t sign)
{
    const uint32_t bytes = code->frame->frame_bytes;
    if (bytes && code->thumb && bytes <= 508)
        jts_put_int(&code->out, (sign < 0 ? 0xb080 : 0xb000) | bytes / 4, 2);
    else if (bytes)
        jts_arm_add_imm(&(jts_arm){&code->out, code->thumb}, JTS_ARM_SP, JTS_ARM_SP,
                        sign * (int32_t)bytes);
}

static void arm_prologue(layout *code)
{
    const jts_arm a = {&code->out, code->thumb};
    const unsigned fp = code->thumb ? JTS_ARM_R7 : JTS_ARM_FP;
    if (code->framed) {
        arm_push_or_pop(code, 1u << fp | 1u << JTS_ARM_LR, false);
        jts_arm_mov(&a, fp, JTS_ARM_SP);
    }
    arm_push_or_pop(code, code->frame->saved, false);
    arm_move_sp(code, -1);
    for (unsigned reg = 0; reg <= JTS_ARM_LR; reg++)
        if (code->frame->saved >> reg & 1)
            jts_arm_movw(&a, reg, (uint16_t)(0xbad0 + reg));
}

static size_t arm_epilogue(layout *code)
{
    arm_move_sp(code, 1);
    if (code->framed)
        arm_push_or_pop(code, code->frame->saved, true);
    const size_t at = code->out.size;
    const uint32_t record = 1u << (code->thumb ? JTS_ARM_R7 : JTS_ARM_FP) | 1u << JTS_ARM_LR;
    arm_push_or_pop(code, code->framed ? record : code->frame->saved, true);
    return at;
}

static void arm_skip(layout *code, size_t bytes)
{
    jts_arm_skip(&(jts_arm){&code->out, code->thumb}, (uint32_t)bytes);
}

static void arm_call(layout *code, jts_addr callee)
{
    const jts_arm a = {&code->out, code->thumb};
    jts_arm_mov_imm(&a, JTS_ARM_IP, (uint32_t)callee);
    jts_arm_blx(&a, JTS_ARM_IP);
}

static const emitter emitters[] = {
    [JTS_ISA_ARM] = {arm_prologue, arm_epilogue, arm_skip, arm_call},
    [JTS_ISA_ARM64] = {arm64_prologue, arm64_epilogue, arm64_skip, arm64_call},
    [JTS_ISA_X86] = {x86_prologue, x86_epilogue, x86_skip, x86_call},
    [JTS_ISA_X64] = {x86_prologue, x86_epilogue, x86_skip, x86_call}};

static void fit_frame_for_a_call(const jts_arch *arch, jts_frame *frame, bool framed)
{
    if (!framed && arch->link != JTS_REG_NONE)
        frame->saved |= 1u << arch->link;
    if (arch->info.isa == JTS_ISA_X86)
        frame->frame_bytes += 4;
    const unsigned words =
        (unsigned)__builtin_popcount(frame->saved) + (arch->link == JTS_REG_NONE ? 1u + framed : 0);
    const unsigned pushed = arch->info.isa == JTS_ISA_ARM64 ? 0 : words * arch->info.word_bytes;
    frame->frame_bytes =
        (uint32_t)jts_align_up(pushed + frame->frame_bytes, arch->stack_alignment) - pushed;
}

void test_function_build(test_function *function, jts_isa isa, jts_frame frame, bool two_returns,
                         jts_addr callee)
{
    const emitter *emit = &emitters[isa];
    *function = (test_function){.frame = frame};
    layout code = {
        jts_writer_over(function->bytes, sizeof function->bytes), jts_arch_get(isa),
        &function->frame,
        frame.prologue == JTS_PROLOGUE_FRAME_POINTER || frame.prologue == JTS_PROLOGUE_THUMB,
        frame.prologue == JTS_PROLOGUE_THUMB || frame.prologue == JTS_PROLOGUE_THUMB_FRAMELESS};
    fit_frame_for_a_call(code.arch, &function->frame, code.framed);
    emit->prologue(&code);
    if (two_returns) {
        layout trial = code;
        emit->epilogue(&trial);
        emit->jump_over(&code, trial.out.size - code.out.size);
        function->returns[0] = (uint32_t)emit->epilogue(&code);
        function->frame.returns = function->returns;
        function->frame.return_count = 2;
    }
    emit->call(&code, callee);
    function->return_site = code.out.size;
    function->returns[1] = (uint32_t)emit->epilogue(&code);
    assert_ok(jts_writer_finish(&code.out));
    function->code = (jts_code){
        .name = "function", .size = code.out.size, .thumb = code.thumb, .frame = &function->frame};
}

void test_function_load(test_function *function)
{
    const jts_addr address = test_load(function->bytes, function->code.size);
    function->return_site += address - function->code.address;
    function->code.address = address;
    function->entry = address | function->code.thumb;
}

void test_function_add(test_function *function, jts_runtime *runtime, jts_frame frame,
                       jts_addr callee)
{
    test_function_build(function, jts_machine_isa(test_machine()), frame, false, callee);
    test_function_load(function);
    assert_ok(jts_code_added(runtime, &function->code));
}

void test_function_add_with_site(test_function *function, jts_runtime *runtime, jts_frame frame,
                                 jts_addr callee)
{
    test_function_build(function, jts_machine_isa(test_machine()), frame, false, callee);
    jts_code *code = &function->code;
    uint8_t bytes[JTS_SITE_MAX_BYTES + sizeof function->bytes];
    const jts_site_options options = {.convention = code->thumb ? JTS_CONVENTION_THUMB
                                                                : JTS_CONVENTION_PLATFORM,
                                      .save = JTS_SAVE_ARGUMENTS,
                                      .patchable = true};
    assert_ok(jts_machine_alloc_code(test_machine(), sizeof bytes, &code->address));
    assert_ok(jts_emit_entry_site(runtime, &options, bytes, sizeof bytes, code->address,
                                  &code->entry_site));
    memcpy(bytes + code->entry_site.size, function->bytes, code->size);
    code->size += code->entry_site.size;
    function->return_site += code->address + code->entry_site.size;
    function->entry = code->address | code->thumb;
    assert_ok(jts_machine_write_code(test_machine(), code->address, bytes, code->size));
    assert_ok(jts_code_added(runtime, code));
}

jts_frame test_random_frame(jts_isa isa, uint64_t *seed)
{
    static const uint32_t sizes[] = {0, 0, 16, 112, 128, 496, 512, 800};
    const jts_arch *arch = jts_arch_get(isa);
    jts_frame frame = {.saved = (uint32_t)test_random(seed) & arch->callee_saved,
                       .frame_bytes = sizes[test_random(seed) % JTS_COUNT(sizes)]};
    if (test_random(seed) % 4 == 0)
        frame.saved &= 0xff;
    do
        frame.prologue = (jts_prologue)(1 + test_random(seed) % JTS_PROLOGUE_THUMB_FRAMELESS);
    while (!jts_frame_standard(isa, frame.prologue));
    if (frame.prologue == JTS_PROLOGUE_FRAME_POINTER)
        frame.saved &= ~(1u << arch->fp);
    if (frame.prologue == JTS_PROLOGUE_THUMB)
        frame.saved &= ~(1u << JTS_ARM_R7);
    return frame;
}

jts_addr test_bind(uintptr_t (*function)(uintptr_t))
{
    jts_addr address;
    assert_ok(jts_machine_bind(test_machine(), (jts_host_function)function, "p(p)", &address));
    return address;
}

jts_addr test_add_exit_frame(jts_runtime *runtime, jts_addr function, unsigned stack_words)
{
    uint8_t bytes[JTS_EXIT_FRAME_MAX_BYTES];
    jts_addr address;
    size_t size;
    assert_ok(jts_machine_alloc_code(test_machine(), sizeof bytes, &address));
    assert_ok(jts_emit_exit_frame(runtime, &(jts_exit_call){function, stack_words}, bytes,
                                  sizeof bytes, address, &size));
    assert_ok(jts_machine_write_code(test_machine(), address, bytes, size));
    return address;
}

jts_addr test_load_exit_veneer(jts_addr exit_frame, jts_addr function)
{
    uint8_t bytes[64];
    jts_writer out = jts_writer_over(bytes, sizeof bytes);
    const jts_isa isa = jts_machine_isa(test_machine());
    if (isa == JTS_ISA_ARM) {
        const jts_arm a = {&out, false};
        jts_arm_mov_imm(&a, JTS_ARM_IP, (uint32_t)function);
        jts_arm_mov_imm(&a, 3, (uint32_t)exit_frame);
        jts_arm_bx(&a, 3);
    } else if (isa == JTS_ISA_ARM64) {
        jts_arm64_mov_imm(&out, JTS_ARM64_IP0, function);
        jts_arm64_mov_imm(&out, JTS_ARM64_IP1, exit_frame);
        jts_arm64_br(&out, JTS_ARM64_IP1);
    } else {
        const jts_x86 a = {&out, isa == JTS_ISA_X64};
        jts_x86_mov_imm(&a, a.wide ? JTS_X64_R11 : JTS_AX, function);
        jts_x86_mov_imm(&a, JTS_CX, exit_frame);
        jts_x86_jmp_register(&a, JTS_CX);
    }
    return test_load(bytes, out.size);
}

jts_addr test_call(jts_addr function, jts_addr argument)
{
    jts_addr result;
    assert_ok(jts_machine_call(test_machine(), function, &argument, 1, &result));
    return result;
}

void test_walk_finish(test_walk *walk, jts_walker *walker)
{
    walk->count = 0;
    while (walk->count < JTS_COUNT(walk->frames) &&
           jts_walk_next(walker, &walk->frames[walk->count]))
        walk->count++;
    walk->stop = jts_walk_stopped(walker);
    const unsigned word = jts_isa_describe(jts_machine_isa(test_machine()))->word_bytes;
    for (size_t i = 0; i < walk->count; i++) {
        const uintptr_t location = walk->frames[i].return_addr_location;
        walk->return_words[i] = 0;
        jts_os_copy(&walk->return_words[i], location, location ? word : 0);
    }
}

jts_walk_stop test_last_stop(void)
{
    const bool arm = jts_machine_isa(test_machine()) == JTS_ISA_ARM;
    return arm && !test_is_simulated() ? JTS_WALK_ONLY_C_LEFT : JTS_WALK_COMPLETE;
}

const char *test_walk_kinds(const test_walk *walk)
{
    char kinds[JTS_COUNT(walk->frames) + 1] = "";
    for (size_t i = 0, length = 0; i < walk->count; i++)
        if (walk->frames[i].kind != JTS_FRAME_KIND_NATIVE)
            kinds[length++] = "GEX"[walk->frames[i].kind];
    return test_format("%s", kinds);
}

const jts_stack_frame *test_generated_frame(const test_walk *walk, size_t number)
{
    for (size_t i = 0; i < walk->count; i++)
        if (walk->frames[i].kind == JTS_FRAME_KIND_GENERATED && !number--)
            return &walk->frames[i];
    fail_with("too few generated frames in %s", test_walk_kinds(walk));
}
