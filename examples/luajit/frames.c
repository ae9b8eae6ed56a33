/* A trace has no frame of its own. It runs in the interpreter's, takes room for spills with one
 * `add rsp` just before it stores its number, and gives all of it back before its final jump.
 * LuaJIT does not tell how much, so that is read from the code.
 */
#include "frames.h"

#include <string.h>

enum { INTERPRETER_FRAME_BYTES = 96, STORE_BYTES = 11, JUMP_BYTES = 5 };

static const jts_frame_step interpreter_saves[] = {
    {0, JTS_FRAME_SAVED, JTS_X64_RBP, -16}, {0, JTS_FRAME_SAVED, JTS_X64_RBX, -24},
    {0, JTS_FRAME_SAVED, JTS_X64_R15, -32}, {0, JTS_FRAME_SAVED, JTS_X64_R14, -40},
    {0, JTS_FRAME_SAVED, JTS_X64_R12, -80}, {0, JTS_FRAME_SAVED, JTS_X64_R13, -88},
};

/* What the instruction that ends at `end` adds to rsp. */
static int32_t added_to_rsp(const uint8_t *code, size_t end)
{
    int32_t amount = 0;
    if (end >= 4 && memcmp(code + end - 4, "\x48\x83\xc4", 3) == 0)
        amount = (int32_t)(int8_t)code[end - 1];
    else if (end >= 7 && memcmp(code + end - 7, "\x48\x81\xc4", 3) == 0)
        memcpy(&amount, code + end - 4, sizeof amount);
    return amount;
}

/* mov dword [r14 + vmstate], trace */
static bool stores_number(const uint8_t *code, uint32_t trace)
{
    return memcmp(code, "\x41\xc7\x86", 3) == 0 && memcmp(code + 7, &trace, sizeof trace) == 0;
}

static void set_stack_bytes(trace_frame *out, size_t offset, int32_t bytes)
{
    out->steps[out->frame.count++] = (jts_frame_step){(int32_t)offset, JTS_FRAME_CFA, JTS_X64_RSP,
                                                      INTERPRETER_FRAME_BYTES + bytes};
}

bool describe_trace(const uint8_t *code, size_t size, uint32_t trace, int32_t inherited_bytes,
                    trace_frame *out)
{
    size_t store = 0;
    while (store + STORE_BYTES <= size && !stores_number(code + store, trace))
        store++;
    if (store + STORE_BYTES > size)
        return false;

    /* LuaJIT unwinds its own errors through traces, with unwind data that must stay the only one.
     */
    out->frame = (jts_frame){.steps = out->steps, .own_unwind_data = true};
    out->stack_bytes = inherited_bytes - added_to_rsp(code, store);
    set_stack_bytes(out, 0, inherited_bytes);
    for (size_t i = 0; i < sizeof interpreter_saves / sizeof *interpreter_saves; i++)
        out->steps[out->frame.count++] = interpreter_saves[i];
    if (out->stack_bytes != inherited_bytes)
        set_stack_bytes(out, store, out->stack_bytes);
    if (out->stack_bytes && added_to_rsp(code, size - JUMP_BYTES) == out->stack_bytes)
        set_stack_bytes(out, size - JUMP_BYTES, 0);
    return true;
}

typedef struct interpreter_search {
    jts_runtime *runtime;
    jts_addr inside;
} interpreter_search;

static jts_status add_if_interpreter(jts_addr address, size_t size, const jts_frame *frame,
                                     void *user)
{
    const interpreter_search *search = user;
    if (!frame || search->inside - address >= size)
        return JTS_OK;
    jts_frame own = *frame;
    own.own_unwind_data = true;
    return jts_code_added(search->runtime, &(jts_code){.name = "interpreter",
                                                       .address = address,
                                                       .size = size,
                                                       .kind = JTS_CODE_BUILTIN,
                                                       .frame = &own});
}

/* libgcc's. NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const uint32_t *_Unwind_Find_FDE(void *pc, void *bases[3]);

/* The interpreter has one FDE, which starts with its length and the distance back to its CIE. */
jts_status add_interpreter(jts_runtime *runtime, void *inside)
{
    void *bases[3];
    const uint32_t *fde = _Unwind_Find_FDE(inside, bases);
    if (!fde)
        return JTS_OK;
    const uint8_t *cie = (const uint8_t *)&fde[1] - fde[1];
    return jts_eh_frame_read(jts_machine_isa(jts_machine_native()), cie, (size_t)fde[1] + fde[0],
                             (uintptr_t)cie, add_if_interpreter,
                             &(interpreter_search){runtime, (uintptr_t)inside});
}
