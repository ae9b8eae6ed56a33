/* The flags of `jitscope report`. They are node's, whose `-ni` and `-o` getopt cannot take. */
#include "commands.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char report_usage[] =
    "Usage: jitscope report [FLAG...] [FILE]\n"
    "\n"
    "Prints the profile in a tick log (from node --prof or JITSCOPE=prof) or a call trace.\n"
    "FILE may be gzipped, or - for standard input. The default is v8.log.\n"
    "\n"
    "Output\n"
    "  --format=F                  text, html, cpuprofile, pprof, folded or trace-json\n"
    "  -o FILE, --output=FILE      write it there; a bare -o needs --format, or a FILE that\n"
    "                              ends in .html, .cpuprofile, .pprof or .folded\n"
    "  --separate-tiers            in an export, name each tier of a function apart\n"
    "  --only-summary              print only the [Summary] section\n"
    "  --call-graph-size=N         levels of callers to print (default 5)\n"
    "  --ignore-unknown            leave unaccounted ticks out of the percentages\n"
    "  --preprocess                print the log as JSON, for V8's profview\n"
    "  --serialize-vm-symbols      print the native symbols as JSON\n"
    "\n"
    "Which ticks\n"
    "  -j, --js    -g, --gc    -p (parser)    -b (bytecode compiler)\n"
    "  -c, --compiler    -o, --other    -e, --external    -ni (all but idle)\n"
    "                              only those in one state of the VM\n"
    "  --range=FROM,TO             milliseconds; either may be auto\n"
    "  --timed-range               between the first and last current-time records\n"
    "  --pairwise-timed-range, --ptr\n"
    "                              within pairs of current-time records\n"
    "  --distortion=N              take N/1000 microseconds off the clock for each event\n"
    "  --filter-runtime-timer=NAME those of one runtime timer\n"
    "\n"
    "Which code gets rows (with =false, its ticks go to its caller)\n"
    "  --separate-ic, --separate-builtins, --separate-stubs     true by default\n"
    "  --separate-bytecodes                                     false by default\n"
    "\n"
    "Native symbols\n"
    "  --sysroot=DIR               look for binaries and debug files under DIR\n"
    "  --target=PREFIX             read PREFIX plus each binary's base name\n"
    "  --apk-embedded-library=FILE read FILE for each library in an .apk\n"
    "  --symbols=FILE              use what --serialize-vm-symbols printed, and no binaries\n"
    "\n"
    "node's --nm, --objdump, --readelf and platform flags are accepted, and not needed.\n";

enum { MAX_CALL_GRAPH_SIZE = 4096 };

typedef struct flag_parser {
    report_request *request;
    char **next;      /* the arguments that are left, up to a NULL */
    const char *flag; /* the whole argument */
    int name_size;    /* of the part before any '=' */
    bool has_format;

    bool failed;
} flag_parser;

static bool flag_is(const flag_parser *parser, const char *name)
{
    return name && strlen(name) == (size_t)parser->name_size &&
           !strncmp(parser->flag, name, strlen(name));
}

static void flag_fail(flag_parser *parser, const char *problem)
{
    if (!parser->failed)
        cli_complain("'%s' %s", parser->flag, problem);
    parser->failed = true;
}

/* After '=', or else the next argument. */
static const char *flag_value(flag_parser *parser)
{
    if (parser->flag[parser->name_size])
        return parser->flag + parser->name_size + 1;
    if (*parser->next)
        return *parser->next++;
    flag_fail(parser, "needs a value");
    return "";
}

static bool flag_switch(flag_parser *parser)
{
    const char *value = parser->flag + parser->name_size;
    const bool is_on = !*value || !strcmp(value, "=true") || !strcmp(value, "=1");
    if (!is_on && strcmp(value, "=false") != 0 && strcmp(value, "=0") != 0)
        flag_fail(parser, "must be true or false");
    return is_on;
}

static double flag_number(flag_parser *parser)
{
    const char *value = flag_value(parser);
    char *end;
    const double number = strtod(value, &end);
    if (end != value && !*end && isfinite(number) && number >= 0)
        return number;
    flag_fail(parser, "needs a number that is 0 or more");
    return 0;
}

/* Returns where the bound ends. */
static const char *parse_bound(const char *text, double *bound)
{
    if (!strncmp(text, "auto", strlen("auto")))
        return text + strlen("auto");
    char *end;
    const double number = strtod(text, &end);
    *bound = end == text ? *bound : number;
    return end;
}

static void parse_range(flag_parser *parser, jts_report_options *options)
{
    options->has_range = true;
    options->from_ms = -INFINITY;
    options->to_ms = INFINITY;
    const char *end = parse_bound(flag_value(parser), &options->from_ms);
    if (*end == ',')
        end = parse_bound(end + 1, &options->to_ms);
    if (*end || !(options->from_ms <= options->to_ms))
        flag_fail(parser, "needs FROM,TO in milliseconds, in that order; either may be auto");
}

static void parse_format(flag_parser *parser, report_request *request)
{
    const char *name = flag_value(parser);
    request->is_export = jts_export_format_parse(name, &request->export_format) == JTS_OK;
    if (!strcmp(name, "trace-json"))
        request->format = JTS_REPORT_TRACE_JSON;
    else if (!request->is_export && strcmp(name, "text") != 0)
        flag_fail(parser, "must be text, html, cpuprofile, pprof, folded or trace-json");
}

static bool export_named_by(const char *path, jts_export_format *format)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && jts_export_format_parse(dot + 1, format) == JTS_OK;
}

/* Otherwise it is node's --other. */
static bool dash_o_names_a_file(const flag_parser *parser)
{
    jts_export_format format;
    return parser->has_format || parser->flag[parser->name_size] ||
           export_named_by(*parser->next, &format);
}

static void parse_output(flag_parser *parser)
{
    const char *next = *parser->next;
    if (!parser->flag[parser->name_size] && (!next || (next[0] == '-' && next[1])))
        flag_fail(parser, flag_is(parser, "-o")
                              ? "needs a file beside --format; for node's -o, write --other"
                              : "needs a file");
    else if (parser->request->output)
        flag_fail(parser, "names a second output; for node's -o, write --other");
    else
        parser->request->output = flag_value(parser);
}

static bool parse_output_flag(flag_parser *parser)
{
    report_request *request = parser->request;
    if (flag_is(parser, "--help") || flag_is(parser, "-h")) {
        request->wants_help = true;
    } else if (flag_is(parser, "--format")) {
        parse_format(parser, request);
    } else if (flag_is(parser, "--output") ||
               (flag_is(parser, "-o") && dash_o_names_a_file(parser))) {
        parse_output(parser);
    } else if (flag_is(parser, "--only-summary")) {
        if (flag_switch(parser) && request->format == JTS_REPORT_TEXT)
            request->format = JTS_REPORT_SUMMARY;
    } else if (flag_is(parser, "--preprocess")) {
        request->format = flag_switch(parser) ? JTS_REPORT_PREPROCESS : request->format;
    } else if (flag_is(parser, "--serialize-vm-symbols")) {
        request->format = flag_switch(parser) ? JTS_REPORT_SYMBOLS : request->format;
    } else if (flag_is(parser, "--call-graph-size")) {
        request->options.levels = 1 + (unsigned)fmin(flag_number(parser), MAX_CALL_GRAPH_SIZE);
    } else {
        return false;
    }
    return true;
}

static bool parse_state_flag(flag_parser *parser)
{
    static const char *const names[][2] = {[JTS_STATES_GENERATED] = {"-j", "--js"},
                                           [JTS_STATES_GC] = {"-g", "--gc"},
                                           [JTS_STATES_PARSER] = {"-p"},
                                           [JTS_STATES_BYTECODE_COMPILER] = {"-b"},
                                           [JTS_STATES_COMPILER] = {"-c", "--compiler"},
                                           [JTS_STATES_OTHER] = {"-o", "--other"},
                                           [JTS_STATES_EXTERNAL] = {"-e", "--external"},
                                           [JTS_STATES_NOT_IDLE] = {"-ni"}};
    jts_report_options *options = &parser->request->options;
    for (jts_report_states states = 0; states <= JTS_STATES_NOT_IDLE; states++) {
        if (flag_is(parser, names[states][0]) || flag_is(parser, names[states][1])) {
            if (flag_is(parser, "-o"))
                parser->request->after_other = *parser->next;
            if (flag_switch(parser) && options->states != JTS_STATES_NOT_IDLE)
                options->states = states;
            return true;
        }
    }
    return false;
}

static bool parse_time_flag(flag_parser *parser)
{
    jts_report_options *options = &parser->request->options;
    if (flag_is(parser, "--range")) {
        parse_range(parser, options);
    } else if (flag_is(parser, "--distortion")) {
        options->distortion_ns = flag_number(parser);
    } else if (flag_is(parser, "--timed-range")) {
        if (flag_switch(parser) && !options->markers)
            options->markers = JTS_MARKERS_FIRST_TO_LAST;
    } else if (flag_is(parser, "--pairwise-timed-range") || flag_is(parser, "--ptr")) {
        options->markers = flag_switch(parser) ? JTS_MARKERS_PAIRS : options->markers;
    } else {
        return false;
    }
    return true;
}

/* A flag that is only stored, or has no effect. */
static bool parse_plain_flag(flag_parser *parser)
{
    jts_report_options *options = &parser->request->options;
    bool unused;
    const char *unused_text;
    const struct {
        const char *name;
        bool *is_on;
        bool *is_off;
        const char **text;
    } flags[] = {
        {"--separate-ic", .is_off = &options->hide_ics},
        {"--separate-builtins", .is_off = &options->hide_builtins},
        {"--separate-stubs", .is_off = &options->hide_stubs},
        {"--separate-bytecodes", .is_on = &options->show_bytecode_handlers},
        {"--separate-tiers", .is_on = &parser->request->export_options.separate_tiers},
        {"--ignore-unknown", .is_on = &options->ignore_unknown},
        {"--filter-runtime-timer", .text = &options->runtime_timer},
        {"--symbols", .text = &options->symbols},
        {"--sysroot", .text = &options->sysroot},
        {"--target", .text = &options->target},
        {"--apk-embedded-library", .text = &options->apk_library},
        {"--nm", .text = &unused_text},
        {"--objdump", .text = &unused_text},
        {"--readelf", .text = &unused_text},
        {"--separate-sparkplug-handlers", .is_on = &unused},
        {"--use-bigint-addresses", .is_on = &unused},
        {"--bigint-addresses", .is_on = &unused},
        {"--linux", .is_on = &unused},
        {"--unix", .is_on = &unused},
        {"--mac", .is_on = &unused},
        {"--windows", .is_on = &unused},
    };
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        if (!flag_is(parser, flags[i].name))
            continue;
        if (flags[i].text) {
            const char *value = flag_value(parser);
            *flags[i].text = *value ? value : NULL;
        } else if (flags[i].is_on) {
            *flags[i].is_on = flag_switch(parser);
        } else if (flags[i].is_off) {
            *flags[i].is_off = !flag_switch(parser);
        }
        return true;
    }
    return false;
}

static void parse_flag(flag_parser *parser)
{
    parser->name_size = (int)strcspn(parser->flag, "=");
    if (flag_is(parser, "--source-map"))
        flag_fail(parser, "is not supported");
    else if (!parse_output_flag(parser) && !parse_state_flag(parser) && !parse_time_flag(parser) &&
             !parse_plain_flag(parser))
        flag_fail(parser, parser->flag[1] == 'o' && strchr(parser->flag, '.')
                              ? "is not a flag; put a space after -o"
                              : "is not a flag; 'jitscope report --help' lists them");
}

static void parse_input(flag_parser *parser)
{
    if (parser->request->input)
        flag_fail(parser, parser->request->after_other
                              ? "is a second input: " REPORT_DASH_O_ADVICE
                              : "is a second input, and one file is read at a time");
    parser->request->input = parser->flag;
}

bool report_parse_arguments(int argc, char **argv, report_request *request)
{
    flag_parser parser = {.request = request, .next = argv + 1};
    for (int i = 1; i < argc; i++)
        parser.has_format |= !strncmp(argv[i], "--format", strlen("--format"));

    bool flags_ended = false;
    while (*parser.next && !parser.failed) {
        parser.flag = *parser.next++;
        if (flags_ended || parser.flag[0] != '-' || !parser.flag[1])
            parse_input(&parser);
        else if (!strcmp(parser.flag, "--"))
            flags_ended = true;
        else
            parse_flag(&parser);
    }
    if (!parser.has_format && request->format == JTS_REPORT_TEXT)
        request->is_export = export_named_by(request->output, &request->export_format);
    request->output = request->output ? request->output : "-";
    if (!parser.failed && request->is_export && request->format != JTS_REPORT_TEXT) {
        cli_complain("an export cannot be combined with another form of output");
        return false;
    }
    return !parser.failed;
}
