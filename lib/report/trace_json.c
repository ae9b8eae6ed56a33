/* A trace as Chrome's trace events, which Perfetto opens. It is written as it is read. */
#include "report/trace_views.h"

#include "base/error.h"
#include "export/json.h"
#include "report/text.h"

#include <stdlib.h>

enum { EVENTS_FLUSH_BYTES = 1 << 16 };

typedef struct event_printer {
    FILE *out;
    jts_writer text;
    bool started;
    jts_writer quoted_names;
    JTS_ARRAY(size_t) name_starts; /* by symbol */
} event_printer;

static jts_status quote_names_through(event_printer *printer, const jts_trace_reader *reader,
                                      uint32_t symbol)
{
    while (printer->name_starts.count <= symbol) {
        jts_writer name = {0};
        jts_put_traced_name(&name, reader, (uint32_t)printer->name_starts.count);
        const bool listed = name.status == JTS_OK &&
                            JTS_ARRAY_PUSH(&printer->name_starts, printer->quoted_names.size);
        if (listed)
            jts_put_json(&printer->quoted_names, jts_json_string((const char *)name.bytes));
        jts_put_int(&printer->quoted_names, 0, 1);
        jts_writer_free(&name);
        if (!listed)
            return JTS_FAIL_MEMORY();
    }
    return jts_writer_finish(&printer->quoted_names);
}

static void begin_event(event_printer *printer, const jts_trace_reader *reader, const char *phase,
                        uint64_t ticks)
{
    jts_writer *text = &printer->text;
    const uint64_t ns = jts_trace_ns(reader, ticks);
    jts_put_text(text, printer->started ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    printer->started = true;
    jts_put_text(text, phase);
    jts_put_text(text, "\",\"pid\":");
    jts_put_decimal(text, reader->header.process);
    jts_put_text(text, ",\"tid\":");
    jts_put_decimal(text, reader->thread);
    jts_put_text(text, ",\"ts\":");
    jts_put_decimal(text, ns / 1000);
    /* The leading 1 keeps the zeros, and gives way to the point. */
    const size_t point = text->size;
    jts_put_decimal(text, 1000 + ns % 1000);
    jts_patch_int(text, point, '.', 1);
}

static jts_status end_event(event_printer *printer)
{
    jts_put_text(&printer->text, "}");
    return printer->text.size < EVENTS_FLUSH_BYTES ? JTS_OK
                                                   : jts_report_flush(&printer->text, printer->out);
}

static jts_status print_entry(jts_trace_reader *reader, jts_traced_call *call,
                              const jts_traced_call *caller)
{
    (void)caller;
    event_printer *printer = reader->user;
    JTS_TRY(quote_names_through(printer, reader, call->symbol));
    begin_event(printer, reader, "B", call->start);
    jts_put_text(&printer->text, ",\"name\":");
    jts_put_text(&printer->text, (const char *)printer->quoted_names.bytes +
                                     printer->name_starts.items[call->symbol]);
    return end_event(printer);
}

static jts_status print_exit(jts_trace_reader *reader, const jts_traced_call *call, uint64_t end,
                             bool returned)
{
    (void)call;
    event_printer *printer = reader->user;
    begin_event(printer, reader, "E", end);
    if (!returned)
        jts_put_text(&printer->text, ",\"args\":{\"returned\":false}");
    return end_event(printer);
}

static jts_status print_events(event_printer *printer, jts_trace_reader *reader)
{
    static const jts_trace_visitor visitor = {.enter = print_entry, .leave = print_exit};
    jts_put_text(&printer->text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    JTS_TRY(jts_trace_read(reader, &visitor));
    JTS_TRY(jts_trace_require_times(reader));
    jts_put_text(&printer->text, "\n]}\n");
    return jts_report_flush(&printer->text, printer->out);
}

jts_status jts_trace_print_json(jts_trace_reader *reader, FILE *out)
{
    event_printer printer = {.out = out};
    reader->user = &printer;
    const jts_status status = print_events(&printer, reader);
    reader->user = NULL;
    jts_writer_free(&printer.text);
    jts_writer_free(&printer.quoted_names);
    free(printer.name_starts.items);
    return status;
}
