#include "sample/records.h"

/* V8's tools want an address for each function that lies outside all code, and below 2^53. */
#define LOG_FUNCTION_BASE (UINT64_C(1) << 52)

static const struct log_kind {
    const char *word;
    const char *v8_type; /* with V8's number for the kind */
    const char *prefix;
} log_kinds[] = {[JTS_CODE_FUNCTION] = {"function", "JS", ""},
                 [JTS_CODE_STUB] = {"stub", "Stub,2", ""},
                 [JTS_CODE_BUILTIN] = {"builtin", "Builtin,2", ""},
                 [JTS_CODE_REGEXP] = {"regexp", "RegExp,3", ""},
                 [JTS_CODE_CALLBACK] = {"callback", "Callback,-2", ""},
                 [JTS_CODE_GETTER] = {"getter", "Callback,-2", "get "},
                 [JTS_CODE_SETTER] = {"setter", "Callback,-2", "set "},
                 [JTS_CODE_HOOK_STUB] = {"hook-stub", "Stub,2", ""}};

static const struct log_tier {
    const char *word;
    unsigned v8_kind;
    const char *marker;
} log_tiers[] = {[JTS_TIER_NONE] = {"none", 11, ""},
                 [JTS_TIER_INTERPRETED] = {"interpreted", 10, "~"},
                 [JTS_TIER_BASELINE] = {"baseline", 11, "^"},
                 [JTS_TIER_MIDDLE] = {"middle", 12, "+"},
                 [JTS_TIER_OPTIMIZED] = {"optimized", 13, "*"}};

/* How many bytes of one character can stand in a field as they are; 0 if its first cannot. */
static size_t log_plain_bytes(const uint8_t *text)
{
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f && text[0] != ',' && text[0] != '"' &&
               text[0] != '\\';
    const size_t size = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    uint32_t point = text[0] & (0xffU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    const bool valid = text[0] >= 0xc0 && point >= least[size] && point <= 0x10ffff &&
                       (point < 0xd800 || point > 0xdfff);
    return valid && point != 0x2028 && point != 0x2029 ? size : 0;
}

static void log_put_escaped(jts_writer *out, const char *text)
{
    for (const uint8_t *at = (const uint8_t *)text; at && *at; at++) {
        const uint8_t *run = at;
        for (size_t size; (size = log_plain_bytes(at));)
            at += size;
        jts_put(out, run, (size_t)(at - run));
        if (!*at)
            break;
        if (*at == '\\' || *at == '\n')
            jts_put_text(out, *at == '\n' ? "\\n" : "\\\\");
        else
            jts_put_format(out, "\\x%02X", *at);
    }
}

static void log_text_field(jts_writer *out, const char *text)
{
    jts_put_text(out, ",");
    log_put_escaped(out, text);
}

static void log_number_field(jts_writer *out, uint64_t number)
{
    jts_put_text(out, ",");
    jts_put_decimal(out, number);
}

static void log_address_field(jts_writer *out, jts_addr address)
{
    jts_put_text(out, ",0x");
    jts_put_hex(out, address);
}

static void log_addresses_record(jts_writer *out, const char *start, const jts_addr *addresses,
                                 size_t count)
{
    jts_put_text(out, start);
    for (size_t i = 0; i < count; i++)
        log_address_field(out, addresses[i]);
    jts_put_text(out, "\n");
}

void jts_log_put_library(jts_writer *out, const jts_library *library)
{
    jts_put_text(out, "shared-library");
    log_text_field(out, library->path);
    log_address_field(out, library->start);
    /* V8's tools give the library the whole page that holds this address. */
    log_address_field(out, library->end - 1);
    jts_put_text(out, ",0\n");
}

static void log_put_description(jts_writer *out, const jts_code *code, uint64_t id)
{
    jts_put_text(out, "jitscope-code");
    log_number_field(out, id);
    log_text_field(out, log_kinds[code->kind].word);
    log_text_field(out, log_tiers[code->tier].word);
    log_address_field(out, code->function);
    log_address_field(out, code->token);
    log_number_field(out, code->line);
    log_text_field(out, code->name);
    log_text_field(out, code->file);
    if (code->line_count)
        jts_put_text(out, "\njitscope-lines");
    for (size_t i = 0; i < code->line_count; i++) {
        log_number_field(out, code->lines[i].offset);
        log_number_field(out, code->lines[i].line);
    }
    for (size_t i = 0; i < code->inlined_count; i++) {
        const jts_inlined *range = &code->inlined[i];
        jts_put_text(out, "\njitscope-inlined");
        log_number_field(out, range->offset);
        log_number_field(out, range->size);
        log_number_field(out, range->line);
        log_number_field(out, range->call_line);
        log_text_field(out, range->name);
        log_text_field(out, range->file);
    }
    jts_put_text(out, "\n");
}

static void log_put_creation(jts_writer *out, const jts_code *code, uint64_t id, uint64_t time_us)
{
    const bool is_function = code->kind == JTS_CODE_FUNCTION;
    jts_put_text(out, "code-creation,");
    jts_put_text(out, log_kinds[code->kind].v8_type);
    if (is_function)
        log_number_field(out, log_tiers[code->tier].v8_kind);
    log_number_field(out, time_us);
    log_address_field(out, code->address);
    log_number_field(out, code->size);
    log_text_field(out, log_kinds[code->kind].prefix);
    log_put_escaped(out, code->name);
    if (is_function && code->file) {
        jts_put_text(out, " ");
        log_put_escaped(out, code->file);
        jts_put_text(out, ":");
        jts_put_decimal(out, code->line);
        jts_put_text(out, ":1");
    }
    if (is_function) {
        log_address_field(out, LOG_FUNCTION_BASE + id);
        log_text_field(out, log_tiers[code->tier].marker);
    }
    jts_put_text(out, "\n");
}

void jts_log_put_event(jts_writer *out, const jts_code_event *event, uint64_t time_us)
{
    const jts_addr move[] = {event->from, event->to};
    switch (event->type) {
    case JTS_EVENT_ADDED:
        log_put_description(out, event->code, event->id);
        log_put_creation(out, event->code, event->id, time_us);
        break;
    case JTS_EVENT_MOVED:
        log_addresses_record(out, "code-move", move, JTS_COUNT(move));
        break;
    case JTS_EVENT_REMOVED:
        log_addresses_record(out, "code-delete", &event->code->address, 1);
        break;
    case JTS_EVENT_FUNCTION_MOVED:
        log_addresses_record(out, "jitscope-function-move", move, JTS_COUNT(move));
        break;
    }
}

void jts_log_put_tick(jts_writer *out, const jts_tick *tick, uint64_t time_us)
{
    static const unsigned v8_states[] = {
        [JTS_STATE_GENERATED] = 0, [JTS_STATE_GC] = 1,       [JTS_STATE_COMPILER] = 4,
        [JTS_STATE_OTHER] = 5,     [JTS_STATE_EXTERNAL] = 6, [JTS_STATE_IDLE] = 8};
    static const char *const reasons[] = {[JTS_WALK_RUNNING] = "unknown-code",
                                          [JTS_WALK_OUT_OF_BOUNDS] = "out-of-bounds",
                                          [JTS_WALK_NO_PROGRESS] = "no-progress",
                                          [JTS_WALK_UNKNOWN_CODE] = "unknown-code",
                                          [JTS_WALK_TOO_DEEP] = "too-deep"};
    if (jts_walk_is_truncated(tick->stop))
        jts_put_format(out, "jitscope-truncated,%s\n", reasons[tick->stop]);
    if (tick->entry > 1)
        log_addresses_record(out, "jitscope-inner", tick->frames + 1, tick->entry - 1);
    jts_put_text(out, "tick");
    log_address_field(out, tick->frames[0]);
    log_number_field(out, time_us);
    log_number_field(out, tick->callback != 0);
    log_address_field(out, tick->callback);
    log_number_field(out, v8_states[JTS_MIN(tick->state, JTS_STATE_OTHER)]);
    const size_t first = JTS_MAX(tick->entry, 1);
    log_addresses_record(out, "", tick->frames + first, tick->depth - first);
}

void jts_log_put_totals(jts_writer *out, const jts_stream_totals *totals, uint64_t time_us)
{
    static const char *const clocks[] = {[JTS_CLOCK_CPU] = "cpu",
                                         [JTS_CLOCK_WALL] = "wall",
                                         [JTS_CLOCK_INSTRUCTIONS] = "instructions",
                                         [JTS_CLOCK_NONE] = "none"};
    jts_put_text(out, "jitscope-totals");
    log_number_field(out, time_us);
    log_number_field(out, totals->lost_ticks);
    log_number_field(out, totals->lost_events);
    log_number_field(out, totals->cpu_ns / 1000);
    log_text_field(out, clocks[totals->options.clock]);
    log_number_field(out, totals->options.interval);
    jts_put_text(out, "\n");
}
