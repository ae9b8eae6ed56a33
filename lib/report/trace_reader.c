#include "report/trace_reader.h"

#include "base/error.h"
#include "base/reader.h"
#include "report/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_OPEN_CALLS = 10000000, MOST_NS_PER_TICK = 1000000 };

typedef struct traced_function {
    uint32_t symbol;
    uint32_t first; /* the stream's first function with this symbol, which keeps the count below */
    uint32_t open_calls;
} traced_function;

typedef struct traced_stream {
    JTS_ARRAY(traced_function) functions;
    jts_map first_by_symbol;
    JTS_ARRAY(jts_traced_call) stack; /* from 1; 0 is the caller of all */
    uint64_t ticks;
    uint32_t function;
    uint32_t thread;
    uint32_t next_sequence;
    bool broken;
} traced_stream;

typedef struct trace_pass {
    jts_trace_reader *reader;
    const jts_trace_visitor *visitor;
    JTS_ARRAY(traced_stream) streams;
    jts_map stream_index; /* from 1 */
    jts_writer text;
    uint64_t unmatched;
    uint64_t left_open;
    uint64_t damaged;
    bool cut_short;
} trace_pass;

static inline jts_status close_call(trace_pass *pass, traced_stream *stream, bool returned)
{
    jts_trace_reader *reader = pass->reader;
    const jts_traced_call *call = &stream->stack.items[--stream->stack.count];
    stream->functions.items[call->function].open_calls--;
    stream->stack.items[stream->stack.count - 1].in_callees += stream->ticks - call->start;
    return pass->visitor->leave(reader, call, stream->ticks, returned);
}

static jts_status close_open_calls(trace_pass *pass, traced_stream *stream)
{
    pass->reader->thread = stream->thread;
    pass->reader->last_ticks = JTS_MAX(pass->reader->last_ticks, stream->ticks);
    for (; stream->stack.count > 1; pass->left_open++)
        JTS_TRY(close_call(pass, stream, false));
    return JTS_OK;
}

static inline jts_status read_entry(trace_pass *pass, traced_stream *stream, uint32_t function)
{
    if (JTS_UNLIKELY(stream->stack.count > MOST_OPEN_CALLS))
        return JTS_FAIL(JTS_ERR_LIMIT, "calls nest more than %d deep", MOST_OPEN_CALLS);
    if (!JTS_ARRAY_RESERVE(&stream->stack, stream->stack.count + 1))
        return JTS_FAIL_MEMORY();
    traced_function *entered = &stream->functions.items[function];
    jts_traced_call *call = &stream->stack.items[stream->stack.count++];
    *call = (jts_traced_call){.start = stream->ticks,
                              .symbol = entered->symbol,
                              .function = function,
                              .outermost = entered->open_calls++ == 0};
    pass->reader->entries++;
    return pass->visitor->enter(pass->reader, call, call - 1);
}

/* Exits are out of order where stacks were switched, and have no entry where tracing began, or the
 * process was forked, inside a call. Function 0 is one that was freed while it ran. */
static inline jts_status read_exit(trace_pass *pass, traced_stream *stream, uint32_t function,
                                   bool returned)
{
    if (JTS_UNLIKELY(function ? !stream->functions.items[function].open_calls
                              : stream->stack.count == 1)) {
        pass->unmatched++;
        return JTS_OK;
    }
    for (; function && stream->stack.items[stream->stack.count - 1].function != function;
         pass->left_open++)
        JTS_TRY(close_call(pass, stream, false));
    return close_call(pass, stream, returned);
}

static size_t read_text(jts_writer *out, jts_reader *in)
{
    const size_t start = out->size;
    const uint64_t size = jts_get_uleb(in);
    const char *bytes = (const char *)jts_get(in, size);
    if (bytes)
        jts_put_decoded(out, (jts_span){bytes, bytes + size}, JTS_SPELLING_RAW);
    jts_put_int(out, 0, 1);
    return start;
}

static jts_status read_function(trace_pass *pass, traced_stream *stream, jts_reader *in)
{
    const uint64_t kind = jts_get_uleb(in);
    const uint64_t tier = jts_get_uleb(in);
    jts_symbol symbol = {.line = (uint32_t)jts_get_uleb(in)};
    pass->text.size = 0;
    const size_t name = read_text(&pass->text, in);
    const size_t file = read_text(&pass->text, in);
    JTS_TRY(jts_writer_finish(&pass->text));
    in->overrun |= kind > JTS_CODE_HOOK_STUB || tier > JTS_TIER_OPTIMIZED;
    if (in->overrun)
        return JTS_OK;
    symbol.name = (const char *)pass->text.bytes + name;
    symbol.file = (const char *)pass->text.bytes + file;
    symbol.kind = kind == JTS_CODE_FUNCTION ? JTS_SYMBOL_FUNCTION : JTS_SYMBOL_STUB;
    symbol.tier = (jts_tier)tier;

    traced_function function = {.symbol = jts_profile_symbol(pass->reader->profile, &symbol)};
    function.first = (uint32_t)jts_map_get(&stream->first_by_symbol, function.symbol);
    function.first = function.first ? function.first : (uint32_t)stream->functions.count;
    if (!function.symbol ||
        !jts_map_put(&stream->first_by_symbol, function.symbol, function.first) ||
        !JTS_ARRAY_PUSH(&stream->functions, function))
        return JTS_FAIL_MEMORY();
    return JTS_OK;
}

static jts_status read_counter(trace_pass *pass, const traced_stream *stream, jts_reader *in,
                               const uint8_t *chunk)
{
    jts_trace_reader *reader = pass->reader;
    const uint64_t callee = jts_get_uleb(in);
    const uint64_t caller = jts_get_uleb(in);
    jts_get(in, (size_t)(chunk - in->at) % sizeof(uint64_t));
    const uint64_t calls = jts_get_int(in, sizeof calls);
    in->overrun |= JTS_MAX(callee, caller) >= stream->functions.count;
    if (in->overrun)
        return JTS_OK;
    reader->counted += calls;
    if (!pass->visitor->count)
        return JTS_OK;
    return pass->visitor->count(reader, stream->functions.items[callee].symbol,
                                stream->functions.items[caller].symbol, calls);
}

static jts_status read_description(trace_pass *pass, traced_stream *stream, uint64_t record,
                                   jts_reader *in, const uint8_t *chunk)
{
    switch (record) {
    case JTS_TRACE_THREAD:
        JTS_TRY(close_open_calls(pass, stream));
        stream->thread = (uint32_t)jts_get_uleb(in);
        pass->reader->thread = stream->thread;
        pass->reader->thread_count++;
        return JTS_OK;
    case JTS_TRACE_FUNCTION:
        return read_function(pass, stream, in);
    case JTS_TRACE_COUNTER:
        return read_counter(pass, stream, in, chunk);
    default:
        in->overrun = true;
        return JTS_OK;
    }
}

/* Gives the two numbers of an event, and the first of any other record. */
static inline uint64_t read_head(jts_reader *in, uint64_t *step)
{
    /* The input's padding makes it safe to look ahead. */
    const uint8_t *at = in->at;
    if (JTS_LIKELY(at[0] & 0x80 && at[0] & 3 && !((at[1] | at[2]) & 0x80) && in->end - at >= 3)) {
        in->at += 3;
        *step = at[2];
        return (uint64_t)(at[0] & 0x7f) | (uint64_t)at[1] << 7;
    }
    const uint64_t head = jts_get_uleb(in);
    *step = head & 3 ? jts_get_uleb(in) : 0;
    return head;
}

static jts_status read_records(trace_pass *pass, traced_stream *stream, const uint8_t *chunk,
                               size_t size)
{
    jts_reader in =
        jts_reader_over(chunk + sizeof(jts_trace_chunk), size - sizeof(jts_trace_chunk));
    pass->reader->thread = stream->thread;
    while (in.at < in.end && *in.at != JTS_TRACE_END && !in.overrun) {
        uint64_t step;
        const uint64_t head = read_head(&in, &step);
        const jts_trace_record kind = (jts_trace_record)(head & 3);
        if (JTS_UNLIKELY(!kind)) {
            JTS_TRY(read_description(pass, stream, head, &in, chunk));
            continue;
        }
        stream->function += jts_unzigzag((uint32_t)step);
        in.overrun |= stream->function >= stream->functions.count;
        if (JTS_UNLIKELY(in.overrun))
            break;
        stream->ticks += head >> JTS_TRACE_KIND_BITS;
        const uint32_t function = stream->functions.items[stream->function].first;
        JTS_TRY(kind == JTS_TRACE_ENTRY
                    ? read_entry(pass, stream, function)
                    : read_exit(pass, stream, function, kind == JTS_TRACE_RETURN));
    }
    stream->broken = in.overrun;
    return JTS_OK;
}

static traced_stream *find_stream(trace_pass *pass, uint32_t number)
{
    const size_t index = (size_t)jts_map_get(&pass->stream_index, number);
    if (index)
        return &pass->streams.items[index - 1];
    if (!JTS_ARRAY_PUSH(&pass->streams, (traced_stream){0}))
        return NULL;
    traced_stream *stream = &pass->streams.items[pass->streams.count - 1];
    const bool ready = JTS_ARRAY_PUSH(&stream->functions, (traced_function){0}) &&
                       JTS_ARRAY_PUSH(&stream->stack, (jts_traced_call){0}) &&
                       jts_map_put(&pass->stream_index, number, pass->streams.count);
    return ready ? stream : NULL;
}

/* Space that a thread took but did not live to use is zero. */
static jts_status read_chunk(trace_pass *pass, jts_input *in)
{
    jts_trace_chunk chunk;
    memcpy(&chunk, in->at, sizeof chunk);
    const bool valid = chunk.magic == JTS_TRACE_CHUNK_MAGIC && chunk.size &&
                       chunk.size % JTS_TRACE_BLOCK_BYTES == 0 &&
                       chunk.size <= JTS_TRACE_MAX_CHUNK_BYTES;
    const size_t whole = valid ? chunk.size : JTS_TRACE_BLOCK_BYTES;
    JTS_TRY(jts_input_need(in, whole));
    const size_t size = JTS_MIN(whole, jts_input_left(in));
    const uint8_t *bytes = (const uint8_t *)in->at;
    in->at += size;
    pass->cut_short = size < whole;
    if (!valid || size < sizeof chunk) {
        pass->damaged += chunk.magic && !pass->cut_short;
        return JTS_OK;
    }

    traced_stream *stream = find_stream(pass, chunk.stream);
    if (!stream)
        return JTS_FAIL_MEMORY();
    /* Each record builds on those before it, so a stream ends at its first gap. */
    stream->broken |= chunk.sequence != stream->next_sequence++;
    if (!stream->broken)
        JTS_TRY(read_records(pass, stream, bytes, size));
    pass->damaged += stream->broken && !pass->cut_short;
    return JTS_OK;
}

static jts_status read_header(trace_pass *pass, jts_input *in)
{
    jts_trace_reader *reader = pass->reader;
    JTS_TRY(jts_input_need(in, JTS_TRACE_BLOCK_BYTES));
    if (jts_input_left(in) < sizeof reader->header)
        return JTS_FAIL(JTS_ERR_FORMAT, "%s is a trace cut short inside its header", in->name);
    memcpy(&reader->header, in->at, sizeof reader->header);
    pass->cut_short = jts_input_left(in) < JTS_TRACE_BLOCK_BYTES;
    in->at += JTS_MIN(jts_input_left(in), (size_t)JTS_TRACE_BLOCK_BYTES);
    if (reader->header.version != JTS_TRACE_VERSION)
        return JTS_FAIL(JTS_ERR_FORMAT,
                        "%s is a trace of version %" PRIu32 ", and this jitscope reads version %d",
                        in->name, reader->header.version, JTS_TRACE_VERSION);
    memcpy(&reader->ns_per_tick, &reader->header.ns_per_tick, sizeof reader->ns_per_tick);
    if (!(reader->ns_per_tick > 0 && reader->ns_per_tick <= MOST_NS_PER_TICK))
        return JTS_FAIL(JTS_ERR_FORMAT, "%s is a trace whose clock rate is damaged", in->name);
    return JTS_OK;
}

static void note_shortfalls(const trace_pass *pass, const jts_input *in,
                            const jts_report_options *options)
{
    const jts_trace_header *header = &pass->reader->header;
    const bool is_cut = pass->cut_short || in->cut_short;
    if (!pass->reader->entries && !pass->reader->counted && !is_cut && !header->lost &&
        !pass->damaged)
        jts_report_note(
            options, "no call was recorded; counts and traces need a JIT that emits entry sites");
    if (is_cut)
        jts_report_note(options, "%s is cut short; every whole record in it was read", in->name);
    else if (!header->end_ticks)
        jts_report_note(options, "the process did not finish %s: it was killed or is still running",
                        in->name);
    const struct {
        uint64_t count;
        const char *what, *why;
    } notes[] = {
        {header->lost, "event", "lost, because the file could not grow"},
        {pass->damaged, "chunk", "skipped, in whole or part, because of damage"},
        {pass->left_open, "call", "with no exit in order, ended with the caller or the thread"},
        {pass->unmatched, "exit", "with no entry on the same thread, left out"},
    };
    for (size_t i = 0; i < JTS_COUNT(notes); i++)
        if (notes[i].count)
            jts_report_note(options, "%" PRIu64 " %s%s %s", notes[i].count, notes[i].what,
                            jts_plural(notes[i].count), notes[i].why);
}

static bool has_filter(const jts_report_options *options)
{
    return options->states || options->runtime_timer || options->markers || options->has_range;
}

static jts_status read_chunks(trace_pass *pass, jts_input *in)
{
    if (has_filter(pass->reader->options))
        return JTS_FAIL(JTS_ERR_UNSUPPORTED,
                        "%s is a call trace; filters by state, timer or time are for tick logs",
                        in->name);
    JTS_TRY(read_header(pass, in));
    for (;;) {
        JTS_TRY(jts_input_need(in, sizeof(jts_trace_chunk)));
        if (!jts_input_left(in))
            break;
        JTS_TRY(read_chunk(pass, in));
    }
    /* In a whole trace, calls that are still open ran until the process ended. */
    const jts_trace_header *header = &pass->reader->header;
    const bool whole = !header->lost && !pass->damaged && !pass->cut_short && !in->cut_short;
    for (size_t i = 0; i < pass->streams.count; i++) {
        traced_stream *stream = &pass->streams.items[i];
        if (whole && stream->stack.count > 1)
            stream->ticks = JTS_MAX(stream->ticks, header->end_ticks);
        JTS_TRY(close_open_calls(pass, stream));
    }
    return JTS_OK;
}

jts_status jts_trace_read(jts_trace_reader *reader, const jts_trace_visitor *visitor)
{
    trace_pass pass = {.reader = reader, .visitor = visitor};
    const jts_status status = read_chunks(&pass, reader->in);
    if (status == JTS_OK)
        note_shortfalls(&pass, reader->in, reader->options);
    for (size_t i = 0; i < pass.streams.count; i++) {
        free(pass.streams.items[i].functions.items);
        free(pass.streams.items[i].stack.items);
        jts_map_free(&pass.streams.items[i].first_by_symbol);
    }
    free(pass.streams.items);
    jts_map_free(&pass.stream_index);
    jts_writer_free(&pass.text);
    return status;
}

jts_status jts_trace_require_times(const jts_trace_reader *reader)
{
    if (reader->counted && !reader->entries)
        return JTS_FAIL(JTS_ERR_FORMAT,
                        "%s holds counts only; this format needs the times of JITSCOPE=trace",
                        reader->in->name);
    return JTS_OK;
}
