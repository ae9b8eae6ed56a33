#include "arch/frames.h"
#include "base/error.h"
#include "stack/state.h"

jts_status jts_emit_exit_frame(jts_runtime *runtime, const jts_exit_call *call, void *buffer,
                               size_t capacity, jts_addr address, size_t *size)
{
    if (!runtime || !call || !buffer || !size)
        return JTS_FAIL(JTS_ERR_ARGUMENT,
                        "an exit frame needs a runtime, a call, a buffer and a place for its size");
    if (call->stack_words > JTS_EXIT_MAX_STACK_WORDS)
        return JTS_FAIL(JTS_ERR_LIMIT, "an exit frame passes at most %d words on the stack, not %u",
                        JTS_EXIT_MAX_STACK_WORDS, call->stack_words);
    const jts_arch *arch = runtime->arch;
    if (call->function > arch->frames->address_mask)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the exit frame's function is out of %s's reach",
                        arch->info.name);
    jts_exit_wrapper wrapper = {.out = jts_writer_over(buffer, capacity)};
    jts_exit_mark(&wrapper, JTS_FRAME_EXIT, 0,
                  (1 - JTS_EXIT_RECORD_WORDS) * (int32_t)arch->info.word_bytes);
    arch->frames->emit_exit(&wrapper, call);
    JTS_TRY(jts_writer_finish(&wrapper.out));

    const jts_frame frame = {.steps = wrapper.steps, .count = wrapper.count};
    JTS_TRY(jts_code_added(runtime, &(jts_code){.name = "exit frame",
                                                .address = address,
                                                .size = wrapper.out.size,
                                                .kind = JTS_CODE_HOOK_STUB,
                                                .frame = &frame}));
    atomic_store(&runtime->stacks->has_exit_frames, true);
    *size = wrapper.out.size;
    return JTS_OK;
}
