/* The two JSON forms of node's tick processor: --preprocess and --serialize-vm-symbols. */
#include "base/error.h"
#include "report/log.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

enum { FLUSH_BYTES = 64 << 10, MAX_SCRIPT_ID = 1 << 22 };

typedef struct json_report {
    FILE *out;
    jts_writer text;
    jts_writer name;
    size_t items_written;
    json_t *code; /* an entry's named.index is its place here */
    json_t *functions;
    json_t *scripts;
    jts_map native_codes;    /* from a symbol's or a binary's pointer to 1 + its place in `code` */
    jts_map function_places; /* from a function's id to 1 + its place in `functions` */
} json_report;

static int put_dumped(const char *bytes, size_t size, void *text)
{
    jts_put(text, bytes, size);
    return 0;
}

/* Writes one item of a list, and releases it. */
static jts_status put_item(json_report *report, const char *opening, json_t *item)
{
    jts_put_text(&report->text, report->items_written++ ? ",\n" : opening);
    const int failed = json_dump_callback(item, put_dumped, &report->text,
                                          JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(item);
    if (failed)
        return JTS_FAIL_MEMORY();
    return report->text.size < FLUSH_BYTES ? JTS_OK : jts_report_flush(&report->text, report->out);
}

/* Valid until the next call. NULL, which jansson refuses, if memory is out. */
static const char *symbol_name(json_report *report, const jts_native_symbol *symbol)
{
    report->name.size = 0;
    jts_put_symbol_name(&report->name, symbol);
    jts_put_int(&report->name, 0, 1);
    return report->name.status == JTS_OK ? (const char *)report->name.bytes : NULL;
}

static json_t *decoded_string(json_report *report, jts_span text, jts_spelling spelling)
{
    report->name.size = 0;
    jts_put_decoded(&report->name, text, spelling);
    jts_put_int(&report->name, 0, 1);
    return report->name.status == JTS_OK ? json_string((const char *)report->name.bytes) : NULL;
}

typedef jts_status symbol_visitor(json_report *report, const jts_native_symbol *symbol,
                                  jts_addr base);

static jts_status visit_symbols(jts_log *log, const jts_mapping *mapping, jts_addr from,
                                symbol_visitor *visit)
{
    const jts_symbols *symbols;
    jts_addr base;
    JTS_TRY(jts_libraries_symbols(&log->libraries, mapping, &symbols, &base));
    for (size_t i = jts_symbols_from(symbols, from - base);
         i < symbols->list.count && symbols->list.items[i].start < mapping->end - base; i++)
        JTS_TRY(visit(log->user, &symbols->list.items[i], base));
    return JTS_OK;
}

static jts_status put_symbol(json_report *report, const jts_native_symbol *symbol, jts_addr base)
{
    const jts_addr start = base + symbol->start;
    const jts_addr end = base + symbol->end;
    return put_item(
        report, "[",
        json_pack("[sII]", symbol_name(report, symbol), (json_int_t)start, (json_int_t)end));
}

static jts_status print_symbols(jts_log *log, json_report *report)
{
    static const jts_log_listener listener;
    JTS_TRY(jts_log_run(log, &listener, report));
    jts_addr listed_up_to = 0;
    for (size_t i = 0; i < log->libraries.mappings.count; i++) {
        const jts_mapping *mapping = &log->libraries.mappings.items[i];
        JTS_TRY(visit_symbols(log, mapping, JTS_MAX(mapping->start, listed_up_to), put_symbol));
        listed_up_to = mapping->end;
    }
    jts_put_text(&report->text, report->items_written ? "]\n" : "[]\n");
    return jts_report_flush(&report->text, report->out);
}

static jts_status add_native(json_report *report, const void *key, const char *name,
                             const char *type)
{
    if (json_array_append_new(report->code, json_pack("{ssss}", "name", name, "type", type)) ||
        (!jts_map_get(&report->native_codes, jts_address(key)) &&
         !jts_map_put(&report->native_codes, jts_address(key), json_array_size(report->code))))
        return JTS_FAIL_MEMORY();
    return JTS_OK;
}

static jts_status add_symbol(json_report *report, const jts_native_symbol *symbol, jts_addr base)
{
    (void)base;
    return jts_map_get(&report->native_codes, jts_address(symbol))
               ? JTS_OK
               : add_native(report, symbol, symbol_name(report, symbol), "CPP");
}

static jts_status add_library(jts_log *log, const jts_mapping *mapping)
{
    JTS_TRY(add_native(log->user, mapping->binary, mapping->binary->path, "SHARED_LIB"));
    return visit_symbols(log, mapping, mapping->start, add_symbol);
}

/* 1 + the place of a function in `functions`, or 0. */
static size_t function_place(const json_report *report, const jts_mapped_function *function)
{
    return function ? (size_t)jts_map_get(&report->function_places, function->id) : 0;
}

static jts_status add_function_code(json_report *report, const jts_log_code *code)
{
    static const char *const kinds[] = {"Builtin", "Unopt", "Sparkplug", "Maglev", "Opt"};
    const jts_mapped_function *function = code->entry->function;
    size_t place = function_place(report, function);
    const json_t *name = json_object_get(json_array_get(report->functions, place - 1), "name");
    if (!name || strcmp(json_string_value(name), code->name) != 0) {
        place = json_array_size(report->functions) + 1;
        if (json_array_append_new(report->functions,
                                  json_pack("{sss[]}", "name", code->name, "codes")) ||
            (function && !jts_map_put(&report->function_places, function->id, place)))
            return JTS_FAIL_MEMORY();
    }
    code->entry->named.index = (uint32_t)json_array_size(report->code);
    json_t *codes = json_object_get(json_array_get(report->functions, place - 1), "codes");
    if (json_array_append_new(codes, json_integer(code->entry->named.index)) ||
        json_array_append_new(report->code,
                              json_pack("{sssssssIsI}", "name", code->name, "type", "JS", "kind",
                                        kinds[code->entry->named.symbol.tier], "func",
                                        (json_int_t)place - 1, "tm", (json_int_t)code->time_us)))
        return JTS_FAIL_MEMORY();
    return JTS_OK;
}

static jts_status add_code(jts_log *log, const jts_log_code *code)
{
    json_report *report = log->user;
    if (code->is_function)
        return code->is_new ? add_function_code(report, code) : JTS_OK;

    /* A builtin takes the place of its symbol. */
    jts_native native;
    JTS_TRY(jts_libraries_find(&log->libraries, code->entry->start, &native));
    const uint64_t place = native.symbol && native.start == code->entry->start
                               ? jts_map_get(&report->native_codes, jts_address(native.symbol))
                               : 0;
    code->entry->named.index = (uint32_t)(place ? place - 1 : json_array_size(report->code));
    json_t *item = json_pack("{sssIssss}", "name", code->name, "timestamp",
                             (json_int_t)code->time_us, "type", "CODE", "kind", code->type);
    const int failed = place ? json_array_set_new(report->code, code->entry->named.index, item)
                             : json_array_append_new(report->code, item);
    return failed ? JTS_FAIL_MEMORY() : JTS_OK;
}

static jts_status add_script(jts_log *log, uint64_t id, const char *url, jts_span text)
{
    json_report *report = log->user;
    if (id > MAX_SCRIPT_ID)
        return JTS_FAIL(JTS_ERR_LIMIT, "line %" PRIu64 ": the script's id is above %d",
                        log->records.line, MAX_SCRIPT_ID);
    while (json_array_size(report->scripts) <= id)
        if (json_array_append_new(report->scripts, json_null()))
            return JTS_FAIL_MEMORY();
    const char *slash = strrchr(url, '/');
    json_t *script =
        json_pack("{sIssssso}", "id", (json_int_t)id, "url", url, "name", slash ? slash + 1 : url,
                  "source", decoded_string(report, text, log->spelling));
    return json_array_set_new(report->scripts, (size_t)id, script) ? JTS_FAIL_MEMORY() : JTS_OK;
}

static json_t *inlined_functions(jts_log *log, jts_span list)
{
    json_t *places = json_array();
    jts_addr address;
    while (places && list.at && *list.at == 'S') {
        list.at = jts_scan_number(list.at + 1, &address);
        const size_t place = function_place(log->user, jts_code_map_function(&log->code, address));
        if (json_array_append_new(places,
                                  place ? json_integer((json_int_t)place - 1) : json_null())) {
            json_decref(places);
            return NULL;
        }
    }
    return places;
}

static jts_status add_positions(jts_log *log, const jts_log_positions *record)
{
    json_report *report = log->user;
    json_t *source =
        json_pack("{sIsIsIsososo}", "script", (json_int_t)record->script, "start",
                  (json_int_t)record->start, "end", (json_int_t)record->end, "positions",
                  decoded_string(report, record->positions, JTS_SPELLING_RAW), "inlined",
                  decoded_string(report, record->inlinings, JTS_SPELLING_RAW), "fns",
                  inlined_functions(log, record->functions));
    json_t *code = json_array_get(report->code, record->entry->named.index);
    return json_object_set_new(code, "source", source) ? JTS_FAIL_MEMORY() : JTS_OK;
}

static jts_status add_deopt(jts_log *log, const jts_log_deopt *record)
{
    const json_report *report = log->user;
    json_t *code = json_array_get(report->code, record->entry->named.index);
    if (json_object_get(code, "deopt"))
        return JTS_OK;
    json_t *deopt =
        json_pack("{sIsIsIssssss}", "tm", (json_int_t)record->time_us, "inliningId",
                  (json_int_t)record->inlining, "scriptOffset", (json_int_t)record->script_offset,
                  "posText", record->place, "reason", record->reason, "bailoutType", record->kind);
    return json_object_set_new(code, "deopt", deopt) ? JTS_FAIL_MEMORY() : JTS_OK;
}

static jts_status put_frame(jts_log *log, const jts_log_frame *frame)
{
    json_report *report = log->user;
    jts_native native = {.start = frame->code ? frame->code->start : 0};
    uint64_t place = frame->code ? frame->code->named.index + 1 : 0;
    if (!place) {
        JTS_TRY(jts_libraries_find(&log->libraries, frame->address, &native));
        place = jts_map_get(&report->native_codes, native.symbol ? jts_address(native.symbol)
                                                                 : jts_address(native.binary));
    }
    if (place)
        jts_put_decimal(&report->text, place - 1);
    jts_put_text(&report->text, place ? "," : "-1,");
    jts_put_decimal(&report->text, frame->address - (place ? native.start : 0));
    return JTS_OK;
}

/* Ticks come first in the file, so that none is held. */
static const char ticks_opening[] = "{\"ticks\":[\n";

static jts_status put_tick(jts_log *log, const jts_log_tick *tick)
{
    json_report *report = log->user;
    jts_put_text(&report->text, report->items_written++ ? ",\n" : ticks_opening);
    jts_put_format(&report->text, "{\"tm\":%.17g,\"vm\":%" PRIu32 ",\"s\":[", tick->time_us,
                   tick->state);
    for (size_t i = 0; i < tick->depth; i++) {
        JTS_TRY(put_frame(log, &tick->frames[i]));
        jts_put_text(&report->text, i + 1 < tick->depth ? "," : "]}");
    }
    return report->text.size < FLUSH_BYTES ? JTS_OK : jts_report_flush(&report->text, report->out);
}

static jts_status put_array(json_report *report, const char *key, const json_t *array)
{
    jts_put_format(&report->text, "],\n\"%s\":[", key);
    report->items_written = 0;
    for (size_t i = 0; i < json_array_size(array); i++)
        JTS_TRY(put_item(report, "\n", json_incref(json_array_get(array, i))));
    return JTS_OK;
}

static jts_status preprocess(jts_log *log, json_report *report)
{
    static const jts_log_listener listener = {add_library,   add_code,  add_script,
                                              add_positions, add_deopt, .tick = put_tick};
    report->code = json_array();
    report->functions = json_array();
    report->scripts = json_array();
    if (!report->code || !report->functions || !report->scripts)
        return JTS_FAIL_MEMORY();
    JTS_TRY(jts_log_run(log, &listener, report));
    jts_put_text(&report->text, report->items_written ? "" : ticks_opening);
    JTS_TRY(put_array(report, "code", report->code));
    JTS_TRY(put_array(report, "functions", report->functions));
    JTS_TRY(put_array(report, "scripts", report->scripts));
    jts_put_text(&report->text, "]}\n");
    return jts_report_flush(&report->text, report->out);
}

static jts_status write_json(jts_log *log, FILE *out, jts_status (*write)(jts_log *, json_report *))
{
    json_report report = {.out = out};
    const jts_status status = write(log, &report);
    jts_writer_free(&report.text);
    jts_writer_free(&report.name);
    json_decref(report.code);
    json_decref(report.functions);
    json_decref(report.scripts);
    jts_map_free(&report.native_codes);
    jts_map_free(&report.function_places);
    return status;
}

jts_status jts_log_preprocess(jts_log *log, FILE *out)
{
    return write_json(log, out, preprocess);
}

jts_status jts_log_print_symbols(jts_log *log, FILE *out)
{
    return write_json(log, out, print_symbols);
}
