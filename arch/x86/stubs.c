/* The stubs of x86 and x64. An x64 stub that expects exit hooks keeps the side stack itself in the
 * usual case, and has the general path, through C, out of line. */
#include "arch/x86/saves.h"
#include "arch/x86/sites.h"

#define X86_CALL(member) ((int32_t)offsetof(jts_call, member))
#define X86_THREAD(frame, member) JTS_X86_THREAD, JTS_STUB_THREAD((frame)->code, member)

enum { X86_CALL_BYTES = sizeof(jts_call) };

/* The branches that leave a usual case. */
typedef struct x86_escapes {
    size_t branches[3];
    size_t count;
} x86_escapes;

static void x86_escape_if(const jts_x86 *a, x86_escapes *escapes, jts_x86_condition condition)
{
    escapes->branches[escapes->count++] = jts_x86_jcc(a, condition);
}

static void x86_land_escapes(jts_x86_frame *frame, const x86_escapes *escapes)
{
    jts_x86_resume_frame(frame);
    for (size_t i = 0; i < escapes->count; i++)
        jts_x86_link(&frame->a, escapes->branches[i], frame->a.out->size);
}

/* Sets the first or the second argument to an address. */
static void x86_pass_address(const jts_x86 *a, int32_t index, unsigned base, int32_t offset)
{
    jts_x86_lea(a, !a->wide ? JTS_AX : index ? JTS_SI : JTS_DI, base, offset);
    if (!a->wide)
        jts_x86_store(a, JTS_SP, 4 * index, JTS_AX);
}

/* With the binding in ax. */
static void x86_call_target(const jts_x86 *a, jts_target_index target)
{
    jts_x86_load(a, JTS_DX, JTS_AX, JTS_STUB_TARGET(target, user));
    if (!a->wide)
        jts_x86_store(a, JTS_SP, 8, JTS_DX);
    jts_x86_memory(a, JTS_X86_CALL_MEMORY, JTS_AX, JTS_STUB_TARGET(target, function));
}

static void x64_announce_thunk(const jts_x86_frame *frame)
{
    jts_x86_link(&frame->a, jts_x86_lea_rip(&frame->a, JTS_CX), frame->code->thunk);
    jts_x86_store(&frame->a, X86_THREAD(frame, in_hook), JTS_CX);
}

/* Leaves the arguments in place and the binding in ax. */
static void x86_begin_hook(jts_x86_frame *frame)
{
    const jts_x86 *a = &frame->a;
    const jts_stub_code *code = frame->code;
    jts_x86_reserve_area(frame);
    if (!frame->in_thunk && code->plan->role != JTS_STUB_EXPLICIT_EXIT)
        x86_pass_address(a, 0, JTS_AX, 1 - (int32_t)code->site_bytes);
    x86_pass_address(a, 1, JTS_BP, frame->cfa - frame->word);
    jts_x86_save_state(frame);
    if (frame->in_thunk || code->plan->role != JTS_STUB_ENTRY || jts_x86_keeps_side_stack(code)) {
        jts_x86_store_imm(a, X86_THREAD(frame, in_hook), JTS_IN_HOOK);
    } else if (a->wide) {
        x64_announce_thunk(frame);
    } else {
        jts_x86_store_imm(a, X86_THREAD(frame, in_hook), (int32_t)(code->address + code->thunk));
    }
    jts_x86_load_ax(a, code->binding_slot);
}

static void x86_end_hook(jts_x86_frame *frame)
{
    jts_x86_restore_state(frame);
    jts_x86_store_imm(&frame->a, X86_THREAD(frame, in_hook), 0);
}

/* Goes back to the site, or else takes the branch returned, to call it. */
static size_t x86_put_general_entry(jts_x86_frame *frame, size_t nested)
{
    const jts_x86 *a = &frame->a;
    const bool has_thunk = frame->code->plan->role == JTS_STUB_ENTRY;
    const bool lacks_tail = jts_x86_keeps_side_stack(frame->code);
    for (int aligned = 0; lacks_tail && aligned < 2; aligned++)
        jts_x86_push(a, JTS_DI);
    x86_call_target(a, jts_stub_site_target(frame->code->plan));
    for (int aligned = 0; lacks_tail && aligned < 2; aligned++)
        jts_x86_pop(a, JTS_CX);
    jts_x86_restore_state(frame);
    if (lacks_tail)
        jts_x86_lea(a, JTS_AX, JTS_CX, (int32_t)frame->code->site_bytes - 1);
    if (has_thunk)
        jts_x86_alu_memory_imm(a, JTS_X86_CMP, X86_THREAD(frame, in_hook), JTS_IN_HOOK_DIVERTED);
    jts_x86_store_imm(a, X86_THREAD(frame, in_hook), 0);
    jts_x86_link(a, nested, a->out->size);
    jts_x86_close_frame(frame);
    const size_t diverted = has_thunk ? jts_x86_jcc(a, JTS_X86_EQUAL) : 0;
    jts_x86_pop_flags(frame);
    jts_x86_notrack(a);
    jts_x86_jmp_register(a, JTS_AX);
    return diverted;
}

static void x86_land_diverted(jts_x86_frame *entry, size_t diverted)
{
    jts_x86_link(&entry->a, diverted, entry->a.out->size);
    jts_stub_cfa_from_sp(entry->code, entry->cfa - entry->word);
    jts_x86_lea(&entry->a, JTS_AX, JTS_AX, -1);
}

/* Calls the site at ax, one pop before its tail, and opens the frame of the thunk that follows. */
static jts_x86_frame x86_put_paired_call(jts_x86_frame *entry)
{
    const jts_x86 *a = &entry->a;
    jts_x86_pop_flags(entry);
    jts_x86_notrack(a);
    jts_x86_call_register(a, JTS_AX);
    jts_stub_begin_thunk(entry->code);
    jts_x86_lea(a, JTS_SP, JTS_SP, -entry->word); /* room for the true return address */
    jts_stub_cfa_from_sp(entry->code, entry->word);
    jts_x86_frame frame = jts_x86_open_frame(entry->code, true);
    x86_begin_hook(&frame);
    return frame;
}

static void x86_put_return(jts_x86_frame *frame)
{
    x86_end_hook(frame);
    jts_x86_close_frame(frame);
    jts_x86_pop_flags(frame);
    jts_x86_plain(&frame->a, JTS_X86_RET);
}

/* The usual entry is deeper than the top call, and is no tail call. The last call to use its record
 * had the same hooks, so they include an exit hook and the record is within the limit. */
static void x64_put_usual_entry(jts_x86_frame *frame, x86_escapes *escapes)
{
    const jts_x86 *a = &frame->a;
    jts_x86_load(a, JTS_CX, X86_THREAD(frame, top));
    jts_x86_alu_load(a, JTS_X86_CMP, JTS_SI, JTS_CX, X86_CALL(position));
    x86_escape_if(a, escapes, JTS_X86_ABOVE_EQUAL);
    jts_x86_alu_load(a, JTS_X86_CMP, JTS_AX, JTS_CX, X86_CALL_BYTES + X86_CALL(binding));
    x86_escape_if(a, escapes, JTS_X86_NOT_EQUAL);
    jts_x86_test_byte(a, JTS_SI, 0, JTS_THUNK_ALIGNMENT - 1);
    x86_escape_if(a, escapes, JTS_X86_EQUAL);
    jts_x86_store(a, JTS_CX, X86_CALL_BYTES + X86_CALL(function), JTS_DI);
    x86_call_target(a, JTS_TARGET_ENTRY_HOOK);

    jts_x86_load(a, JTS_CX, X86_THREAD(frame, top));
    jts_x86_alu_imm(a, JTS_X86_ADD, JTS_CX, X86_CALL_BYTES);
    jts_x86_lea(a, JTS_SI, JTS_BP, frame->cfa - frame->word);
    jts_x86_load(a, JTS_AX, JTS_SI, 0);
    jts_x86_store(a, JTS_CX, X86_CALL(return_address), JTS_AX);
    jts_x86_store(a, JTS_CX, X86_CALL(position), JTS_SI);
    jts_x86_store(a, X86_THREAD(frame, top), JTS_CX);
    jts_x86_link(a, jts_x86_lea_rip(a, JTS_AX), frame->code->thunk);
    jts_x86_store(a, JTS_SI, 0, JTS_AX);
    x86_end_hook(frame);
    jts_x86_load(a, JTS_AX, JTS_CX, X86_CALL(function));
    jts_x86_lea(a, JTS_AX, JTS_AX, (int32_t)frame->code->site_bytes - 2);
    jts_x86_close_frame(frame);
}

/* The usual exit is the top call's, with the hooks that it began with. */
static void x64_put_usual_exit(jts_x86_frame *frame, x86_escapes *escapes)
{
    const jts_x86 *a = &frame->a;
    jts_x86_load(a, JTS_CX, X86_THREAD(frame, top));
    jts_x86_alu_load(a, JTS_X86_CMP, JTS_SI, JTS_CX, X86_CALL(position));
    x86_escape_if(a, escapes, JTS_X86_NOT_EQUAL);
    jts_x86_alu_load(a, JTS_X86_CMP, JTS_AX, JTS_CX, X86_CALL(binding));
    x86_escape_if(a, escapes, JTS_X86_NOT_EQUAL);
    jts_x86_load(a, JTS_DX, JTS_CX, X86_CALL(return_address));
    jts_x86_store(a, JTS_SI, 0, JTS_DX);
    jts_x86_load(a, JTS_DI, JTS_CX, X86_CALL(function));
    _Static_assert(JTS_EXIT_RETURNED == 0, "one zero serves as the kind and the position");
    jts_x86_alu(a, JTS_X86_XOR, JTS_SI, JTS_SI);
    jts_x86_store(a, JTS_CX, X86_CALL(position), JTS_SI);
    jts_x86_alu_imm(a, JTS_X86_SUB, JTS_CX, X86_CALL_BYTES);
    jts_x86_store(a, X86_THREAD(frame, top), JTS_CX);
    x86_call_target(a, JTS_TARGET_EXIT_HOOK);
}

static void x64_put_for_exits(jts_x86_frame *entry, size_t nested)
{
    const jts_x86 *a = &entry->a;
    x86_escapes rare_entry = {0};
    x86_escapes rare_exit = {0};
    x64_put_usual_entry(entry, &rare_entry);
    const size_t paired_call = a->out->size;
    jts_x86_frame thunk = x86_put_paired_call(entry);
    x64_put_usual_exit(&thunk, &rare_exit);
    const size_t exit_done = a->out->size;
    x86_put_return(&thunk);

    x86_land_escapes(&thunk, &rare_exit);
    x86_call_target(a, JTS_TARGET_THUNK);
    jts_x86_link(a, jts_x86_jmp(a), exit_done);
    jts_x86_put_detours(&thunk);

    x86_land_escapes(entry, &rare_entry);
    x64_announce_thunk(entry);
    x86_land_diverted(entry, x86_put_general_entry(entry, nested));
    jts_x86_link(a, jts_x86_jmp(a), paired_call);
}

static void x86_put_for_entries(jts_x86_frame *entry, size_t nested)
{
    const size_t diverted = x86_put_general_entry(entry, nested);
    if (!diverted)
        return;
    x86_land_diverted(entry, diverted);
    jts_x86_frame thunk = x86_put_paired_call(entry);
    x86_call_target(&thunk.a, JTS_TARGET_THUNK);
    x86_put_return(&thunk);
    jts_x86_put_detours(&thunk);
}

static void x86_put_stub(jts_stub_code *code)
{
    const int32_t word = (int32_t)code->machine->arch->info.word_bytes;
    const jts_x86 a = {&code->out, word == 8};
    jts_stub_cfa_from_sp(code, 2 * word);
    if (jts_x86_site_bias(code))
        jts_x86_lea(&a, JTS_AX, JTS_AX, jts_x86_site_bias(code));
    jts_x86_frame entry = jts_x86_open_frame(code, false);
    jts_x86_alu_memory_imm(&a, JTS_X86_CMP, X86_THREAD(&entry, in_hook), 0);
    const size_t nested = jts_x86_jcc(&a, JTS_X86_NOT_EQUAL);
    x86_begin_hook(&entry);
    if (jts_x86_keeps_side_stack(code))
        x64_put_for_exits(&entry, nested);
    else
        x86_put_for_entries(&entry, nested);
    jts_x86_put_detours(&entry);
}

/* The arguments are those of regparm and fastcall, and a static chain. */
static const jts_convention_facts x86_conventions[] = {
    {.convention = JTS_CONVENTION_PLATFORM,
     .granule = 1,
     .arguments = {.general = 0x07, .vector = 0x07, .vector_bytes = 16},
     .results = {.general = 0x05, .vector = 0x01, .vector_bytes = 16, .x87 = true},
     .clobbered = {.general = 0x07, .vector = 0xff, .x87 = true}}};

/* rax, rdx, rcx, rsi, rdi and r8 to r11 */
#define X64_CLOBBERED                                                                              \
    {                                                                                              \
        .general = 0x0f37, .vector = UINT32_MAX, .x87 = true                                       \
    }

/* System V passes a count of vectors in rax, and a static chain in r10. */
static const jts_convention_facts x64_conventions[] = {
    {.convention = JTS_CONVENTION_PLATFORM,
     .granule = 1,
     .arguments = {.general = 0x0737, .vector = 0xff, .vector_bytes = 16},
     .results = {.general = 0x0003, .vector = 0x03, .vector_bytes = 16, .x87 = true},
     .clobbered = X64_CLOBBERED},
    {.convention = JTS_CONVENTION_WIN64,
     .granule = 1,
     .arguments = {.general = 0x0306, .vector = 0x0f, .vector_bytes = 16},
     .results = {.general = 0x0001, .vector = 0x01, .vector_bytes = 16},
     .kept = {.general = 0x0030, .vector = 0xffc0, .vector_bytes = 16},
     .clobbered = X64_CLOBBERED}};

const jts_arch_stubs jts_x86_stubs = {x86_conventions, JTS_COUNT(x86_conventions), jts_x86_put_site,
                                      jts_x86_site_is_on, x86_put_stub};
const jts_arch_stubs jts_x64_stubs = {x64_conventions, JTS_COUNT(x64_conventions), jts_x86_put_site,
                                      jts_x86_site_is_on, x86_put_stub};
