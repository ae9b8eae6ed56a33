/* Tells what kind of file it is, and hands it to the reader for that kind. */
#include "base/error.h"
#include "export/output.h"
#include "report/log.h"
#include "report/trace.h"

static const struct {
    const char *start;
    const char *what;
} other_files[] = {
    {"{", "JSON, such as a .cpuprofile"},
    {"[", "JSON, such as a list of symbols"},
    {"\177ELF", "an ELF binary"},
    {"PERFILE2", "a recording by perf"},
    {"DTiJ", "a jitdump file"},
    {"Statistical profiling result", "a finished report"},
    {"\xff\xfe", "UTF-16 text (convert it to UTF-8)"},
    {"\xfe\xff", "UTF-16 text (convert it to UTF-8)"},
    {"PK\3\4", "a zip archive (unpack it)"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd (unpack it, or use gzip)"},
    {"\3757zXZ", "compressed with xz (unpack it, or use gzip)"},
    {"BZh", "compressed with bzip2 (unpack it, or use gzip)"},
};

enum { SIGNATURE_BYTES = 64 };

static jts_status check_is_log(const jts_input *in)
{
    const char *start = in->at + strspn(in->at, "\xef\xbb\xbf \t\r\n");
    const jts_span head = {start, start + JTS_MIN(in->end - start, SIGNATURE_BYTES)};
    for (size_t i = 0; i < JTS_COUNT(other_files); i++)
        if (jts_span_starts(head, other_files[i].start))
            return JTS_FAIL(JTS_ERR_FORMAT, "%s is %s, not a tick log or a call trace", in->name,
                            other_files[i].what);
    if (memchr(head.at, 0, jts_span_size(head)))
        return JTS_FAIL(JTS_ERR_FORMAT, "%s is binary data, not a tick log or a call trace",
                        in->name);
    return JTS_OK;
}

/* Either prints to `out` or fills in `profile`. */
static jts_status read_input(jts_input *in, jts_report_format format,
                             const jts_report_options *options, FILE *out, jts_profile **profile)
{
    JTS_TRY(jts_input_need(in, SIGNATURE_BYTES));
    if (jts_trace_is(in))
        return profile ? jts_trace_to_profile(in, options, profile)
                       : jts_trace_print(in, format, options, out);
    JTS_TRY(check_is_log(in));
    if (format == JTS_REPORT_TRACE_JSON)
        return JTS_FAIL(JTS_ERR_UNSUPPORTED, "%s is a tick log, and trace-json needs a call trace",
                        in->name);

    jts_log log;
    jts_status status = jts_log_init(&log, in, options);
    if (status == JTS_OK)
        status = profile                           ? jts_log_to_profile(&log, profile)
                 : format == JTS_REPORT_PREPROCESS ? jts_log_preprocess(&log, out)
                 : format == JTS_REPORT_SYMBOLS    ? jts_log_print_symbols(&log, out)
                                                   : jts_log_print(&log, format, out);
    jts_log_free(&log);
    return status;
}

static jts_status read_file(const char *path, jts_report_format format,
                            const jts_report_options *options, FILE *out, jts_profile **profile)
{
    static const jts_report_options defaults;
    options = options ? options : &defaults;
    if (!path || (!out && !profile))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the path or the place for the result is NULL");
    if ((unsigned)format > JTS_REPORT_TRACE_JSON ||
        (unsigned)options->states > JTS_STATES_NOT_IDLE ||
        (unsigned)options->markers > JTS_MARKERS_PAIRS)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "unknown format, states or markers");

    jts_input in;
    JTS_TRY(jts_input_open(&in, path));
    in.progress = options->progress;
    in.user = options->user;
    const jts_status status = read_input(&in, format, options, out, profile);
    jts_input_close(&in);
    return status;
}

jts_status jts_report_print(const char *path, jts_report_format format,
                            const jts_report_options *options, FILE *out)
{
    return read_file(path, format, options, out, NULL);
}

typedef struct print_request {
    const char *path;
    jts_report_format format;
    const jts_report_options *options;
} print_request;

static jts_status print_to(FILE *out, void *user)
{
    const print_request *request = user;
    return jts_report_print(request->path, request->format, request->options, out);
}

jts_status jts_report_write(const char *path, jts_report_format format,
                            const jts_report_options *options, const char *output)
{
    if (!output)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the path of the output is NULL");
    return jts_output_write(output, print_to, &(print_request){path, format, options});
}

jts_status jts_report_read(const char *path, const jts_report_options *options,
                           jts_profile **profile)
{
    if (profile)
        *profile = NULL;
    return read_file(path, JTS_REPORT_TEXT, options, NULL, profile);
}
