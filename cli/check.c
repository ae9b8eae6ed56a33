/* jitscope check: runs the conformance kit on a port, or on jitscope's own stubs. */
#include "commands.h"

#include <jitscope/check.h>

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: jitscope check [--target TARGET] [--port FILE.so] [FLAG...]\n"
    "\n"
    "Proves that a back end keeps the stack, the registers and the return addresses.\n"
    "\n"
    "  --port FILE.so   the adapter to check; default: jitscope's own stubs\n"
    "  --target TARGET  arm, arm64, x86 or x64, on the simulator; or native\n"
    "                   default: every target that fits\n"
    "  --format FORMAT  table (default), tap or junit\n"
    "  --only CHECK     one check, or a group such as stack\n"
    "  --seed N         for the random values and signatures; default: 1\n"
    "\n"
    "Exits with 0 if every check that ran passed, 1 if one failed or none ran, and 2 if the\n"
    "flags or the adapter are wrong.\n";

typedef struct check_request {
    const char *target, *path;
    jts_check_format format;
    jts_check_options options;
    bool help;
} check_request;

static __attribute__((format(printf, 1, 2))) bool refuse(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("jitscope check: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    return false;
}

static bool parse_format(const char *text, jts_check_format *format)
{
    static const char *const names[] = {
        [JTS_CHECK_TABLE] = "table", [JTS_CHECK_TAP] = "tap", [JTS_CHECK_JUNIT] = "junit"};
    for (*format = JTS_CHECK_TABLE; *format <= JTS_CHECK_JUNIT; ++*format)
        if (!strcmp(text, names[*format]))
            return true;
    return refuse("unknown format '%s'; the formats are table, tap and junit", text);
}

static bool parse_seed(const char *text, uint64_t *seed)
{
    char *end;
    errno = 0;
    *seed = strtoull(text, &end, 10);
    return (isdigit((unsigned char)*text) && !*end && !errno && *seed) ||
           refuse("--seed takes a whole number from 1 to 2^64 - 1, not '%s'", text);
}

static bool parse_flag(int flag, const char *word, check_request *request)
{
    switch (flag) {
    case 't':
        request->target = optarg;
        return true;
    case 'p':
        request->path = optarg;
        return true;
    case 'o':
        request->options.only = optarg;
        return true;
    case 'f':
        return parse_format(optarg, &request->format);
    case 's':
        return parse_seed(optarg, &request->options.seed);
    case 'h':
        return request->help = true;
    case ':':
        return refuse("%s needs a value", word);
    default:
        return refuse("unknown flag '%s'; see 'jitscope check --help'", word);
    }
}

static bool parse_arguments(int argc, char **argv, check_request *request)
{
    static const struct option flags[] = {{"target", required_argument, NULL, 't'},
                                          {"port", required_argument, NULL, 'p'},
                                          {"format", required_argument, NULL, 'f'},
                                          {"only", required_argument, NULL, 'o'},
                                          {"seed", required_argument, NULL, 's'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    for (;;) {
        const char *word = argv[optind];
        const int flag = getopt_long(argc, argv, "+:h", flags, NULL);
        if (flag < 0)
            break;
        if (!parse_flag(flag, word, request))
            return false;
    }
    return optind == argc ||
           refuse("unexpected argument '%s'; an adapter is given with --port", argv[optind]);
}

static bool load_port(const char *path, const jts_port **port)
{
    /* dlopen would look for a bare name among the system's libraries. */
    char *file = realpath(path, NULL);
    if (!file)
        return refuse("cannot open the port '%s': %s", path, strerror(errno));
    void *library = dlopen(file, RTLD_NOW);
    free(file);
    if (!library)
        return refuse("cannot load the port, which must be a shared object built for this "
                      "machine: %s",
                      dlerror());
    *port = dlsym(library, "jts_check_port");
    return *port ||
           refuse("%s has no symbol jts_check_port; define 'const jts_port jts_check_port'", path);
}

static const jts_check_simulator *simulator(void)
{
#ifdef JTS_CHECK_SIM
    return jts_check_unicorn();
#else
    return NULL;
#endif
}

static jts_isa host_isa(void)
{
    return jts_machine_isa(jts_machine_native());
}

/* A NULL port stands for jitscope's own. */
static bool run_on(const check_request *request, const jts_port *port, jts_isa isa, bool simulated,
                   jts_check_report *report)
{
    jts_check_options options = request->options;
    options.simulator = simulated ? simulator() : NULL;
    const bool is_readable = port && port->version == JTS_PORT_VERSION;
    if (is_readable && port->isa != isa && jts_isa_describe(port->isa))
        return refuse("the port is for %s, and the target is %s", jts_isa_describe(port->isa)->name,
                      jts_isa_describe(isa)->name);
    jts_status status = port ? jts_check_run(port, &options, report) : JTS_OK;
    jts_port own;
    for (size_t i = 0; !port && status == JTS_OK && jts_check_own_port(isa, i, &own); i++)
        status = jts_check_run(&own, &options, report);
    return status == JTS_OK || refuse("%s", jts_error_message());
}

static bool run_on_isa(const check_request *request, const jts_port *port, jts_isa isa,
                       jts_check_report *report)
{
    if (!simulator() && isa != host_isa())
        return refuse("this build has no simulator, so it checks only %s; configure with "
                      "-DJITSCOPE_SIM=ON",
                      jts_isa_describe(host_isa())->name);
    return run_on(request, port, isa, simulator() != NULL, report);
}

static bool run_on_every_target(const check_request *request, const jts_port *port,
                                jts_check_report *report)
{
    const bool foreign = port && port->version == JTS_PORT_VERSION && port->isa != host_isa() &&
                         jts_isa_describe(port->isa);
    if (foreign)
        return run_on_isa(request, port, port->isa, report);
    for (jts_isa isa = JTS_ISA_ARM; simulator() && jts_isa_describe(isa); isa++)
        if ((!port || isa == host_isa()) && !run_on(request, port, isa, true, report))
            return false;
    return run_on(request, port, host_isa(), false, report);
}

static bool run_request(const check_request *request, jts_check_report *report)
{
    const jts_port *port = NULL;
    if (request->path && !load_port(request->path, &port))
        return false;
    if (!request->target)
        return run_on_every_target(request, port, report);
    if (!strcmp(request->target, "native"))
        return run_on(request, port, host_isa(), false, report);
    jts_isa isa;
    if (jts_isa_parse(request->target, &isa) != JTS_OK)
        return refuse("%s; or use 'native'", jts_error_message());
    return run_on_isa(request, port, isa, report);
}

static int finish(const check_request *request, const jts_check_report *report)
{
    if (jts_check_write(report, request->format, stdout) != JTS_OK) {
        refuse("%s", jts_error_message());
        return EXIT_FAILURE;
    }
    size_t ran = 0;
    for (size_t i = 0; i < report->count; i++)
        ran += report->items[i].verdict != JTS_CHECK_NOT_CHECKED;
    if (!ran)
        refuse("nothing was checked");
    return jts_check_passed(report) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int cli_check(int argc, char **argv)
{
    check_request request = {0};
    if (!parse_arguments(argc, argv, &request))
        return CLI_EXIT_USAGE;
    if (request.help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    jts_check_report report = {0};
    const int status = run_request(&request, &report) ? finish(&request, &report) : CLI_EXIT_USAGE;
    jts_check_report_free(&report);
    return status;
}
