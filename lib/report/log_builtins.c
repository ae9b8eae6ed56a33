/* So that short calls reach its builtins, V8 copies them into its code range, and node 20 logs only
 * the originals. The copy takes the last pages of the range, or of the part that such a call spans.
 * The log does not give the range's size, so each usual one is a candidate, and the ticks that
 * follow must bear it out. */
#include "base/error.h"
#include "report/log.h"

enum { V8_PAGE = 256 << 10, SHORTEST_REACH = 128 << 20, BLOB_PADDING = 64, LOOK_AHEAD = 1 << 20 };

void jts_log_note_builtin(jts_log *log, jts_addr start, uint64_t size)
{
    jts_log_builtins *builtins = &log->builtins;
    if (builtins->copy)
        return;
    builtins->start = builtins->end ? JTS_MIN(builtins->start, start) : start;
    builtins->end = JTS_MAX(builtins->end, start + size);
}

/* The bytes that V8 sets aside for the copy. 0 if the padding after the last builtin decides it. */
static uint64_t room_for_copy(const jts_log_builtins *builtins)
{
    const uint64_t size = builtins->end - builtins->start;
    const uint64_t room = (size / V8_PAGE + 1) * V8_PAGE;
    const bool is_clear = size % V8_PAGE && room - size > BLOB_PADDING && size < SHORTEST_REACH / 4;
    return is_clear ? room : 0;
}

static bool is_vacant(const jts_log *log, jts_addr start, jts_addr end)
{
    for (jts_addr page = start; page < end; page += V8_PAGE)
        if (jts_map_get(&log->code_chunks, jts_log_chunk_of(page)) ||
            jts_libraries_mapping(&log->libraries, page))
            return false;
    return true;
}

/* Nothing runs just before a true copy, after it, or in the padding between its builtins. */
static bool fits_copy(const jts_log *log, jts_addr copy, uint64_t room, jts_addr address)
{
    const jts_log_builtins *builtins = &log->builtins;
    if (address < copy - room || address >= copy + room)
        return true;
    return address - copy < builtins->end - builtins->start &&
           jts_code_map_search(&log->code, address - copy + builtins->start);
}

/* The word from the top of the stack may be anything, so it is no evidence. */
static bool tick_fits_copy(const jts_log *log, jts_addr copy, uint64_t room, jts_span line)
{
    enum { STACK_WORD = 4 };
    jts_fields fields = {.rest = line};
    if (!jts_span_is(jts_field_text(&fields), "tick"))
        return true;
    for (size_t i = 1; !fields.used_up; i++) {
        const jts_span field = jts_field_text(&fields);
        jts_addr address;
        if (i != STACK_WORD && jts_scan_number(field.at, &address) == field.end &&
            !fits_copy(log, copy, room, address))
            return false;
    }
    return true;
}

static jts_status judge_copy(jts_log *log, jts_addr copy, uint64_t room)
{
    jts_input *in = log->records.in;
    if (!is_vacant(log, copy - room, copy + room))
        return JTS_OK;
    JTS_TRY(jts_input_need(in, LOOK_AHEAD));
    const char *limit = in->at + JTS_MIN(jts_input_left(in), (size_t)LOOK_AHEAD);
    for (const char *at = in->at, *end; (end = memchr(at, '\n', (size_t)(limit - at)));
         at = end + 1)
        if (!tick_fits_copy(log, copy, room, (jts_span){at, at + strcspn(at, " \t\r\n")}))
            return JTS_OK;
    log->builtins.copy = copy;
    return JTS_OK;
}

static jts_status look_for_copy(jts_log *log, jts_addr address)
{
    const uint64_t room = room_for_copy(&log->builtins);
    if (!room || log->code_range % V8_PAGE)
        return JTS_OK;
    const uint64_t sizes[] = {SHORTEST_REACH, 2 * (uint64_t)SHORTEST_REACH, log->code_range_size};
    for (unsigned i = 0; i < JTS_COUNT(sizes); i++) {
        const jts_addr copy = log->code_range + sizes[i] - room;
        if (address - copy < room && sizes[i] <= log->code_range_size && sizes[i] >= 2 * room &&
            !(log->builtins.judged & 1U << i)) {
            log->builtins.judged |= 1U << i;
            return judge_copy(log, copy, room);
        }
    }
    return JTS_OK;
}

jts_status jts_log_find_original(jts_log *log, jts_log_frame *frame)
{
    jts_log_builtins *builtins = &log->builtins;
    if (!builtins->copy)
        JTS_TRY(look_for_copy(log, frame->address));
    const uint64_t offset = frame->address - builtins->copy;
    if (builtins->copy && offset < builtins->end - builtins->start) {
        frame->address = builtins->start + offset;
        frame->code = jts_code_map_find(&log->code, frame->address);
        if (frame == log->frames)
            jts_log_count(log, JTS_TROUBLE_PC_IN_COPY);
    }
    return JTS_OK;
}
