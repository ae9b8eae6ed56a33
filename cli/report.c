/* `jitscope report`. */
#include "report.h"

#include "commands.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

/* A line on the terminal, which a short run never shows. */
typedef struct progress_line {
    double next_seconds;
    bool is_shown;
} progress_line;

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void erase_progress(progress_line *line)
{
    if (line->is_shown)
        fputs("\r\033[K", stderr);
    line->is_shown = false;
}

static void show_progress(uint64_t done, uint64_t total, void *user)
{
    progress_line *line = user;
    if (done == total) {
        erase_progress(line);
    } else if (now_seconds() >= line->next_seconds) {
        fprintf(stderr, "\rjitscope: reading, %" PRIu64 " MB", done / 1000000);
        if (total > done)
            fprintf(stderr, " (%" PRIu64 "%%)", done * 100 / total);
        fputs("\033[K", stderr);
        *line = (progress_line){now_seconds() + 0.1, true};
    }
}

static void show_note(const char *text, void *user)
{
    erase_progress(user);
    cli_complain("%s", text);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* What `--format=F -o isolate-*.log` would destroy, typed by one who meant node's -o. */
static bool is_recording(const char *path)
{
    static const char *const starts[] = {"v8-version,", "shared-library,", "jitscope-version,",
                                         "JTSTRACE"};
    struct stat facts;
    gzFile file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? gzopen(path, "rb") : NULL;
    if (!file)
        return false;
    char head[32] = {0};
    gzread(file, head, sizeof head - 1);
    gzclose(file);
    const char *text = head + strspn(head, "\xef\xbb\xbf\r\n");
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (!strncmp(text, starts[i], strlen(starts[i])))
            return true;
    return false;
}

static const char *find_mistake(const report_request *request)
{
    const bool to_stdout = !strcmp(request->output, "-");
    const char *input = strcmp(request->input, "-") ? request->input : "/dev/stdin";
    if (!*request->output)
        return "the name of the output is empty";
    if (!to_stdout && is_same_file(input, request->output))
        return "the output would replace the input; for node's -o beside --format, write --other";
    if (!to_stdout && is_recording(request->output))
        return "the output would replace a log or a trace; for node's -o beside --format, write "
               "--other";
    if (to_stdout && request->is_export && request->export_format == JTS_EXPORT_PPROF &&
        isatty(STDOUT_FILENO))
        return "pprof is a binary format; name a file for it with -o";
    return NULL;
}

static jts_status export_profile(report_request *request)
{
    request->options.without_samples = request->export_format != JTS_EXPORT_CPUPROFILE;
    request->options.without_sources = request->export_format != JTS_EXPORT_HTML;
    jts_profile *profile;
    jts_status status = jts_report_read(request->input, &request->options, &profile);
    if (status == JTS_OK)
        status = jts_profile_export(profile, request->export_format, request->output,
                                    &request->export_options);
    jts_profile_release(profile);
    return status;
}

int cli_report(int argc, char **argv)
{
    report_request request = {0};
    if (!report_parse_arguments(argc, argv, &request))
        return CLI_EXIT_USAGE;
    if (request.wants_help)
        return cli_print(report_usage);
    const bool has_input = request.input;
    request.input = has_input ? request.input : "v8.log";
    const char *mistake = find_mistake(&request);
    if (mistake) {
        cli_complain("%s", mistake);
        return CLI_EXIT_USAGE;
    }

    progress_line progress = {.next_seconds = now_seconds() + 0.5};
    request.options.note = show_note;
    request.options.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    request.options.user = &progress;
    const jts_status status =
        request.is_export
            ? export_profile(&request)
            : jts_report_write(request.input, request.format, &request.options, request.output);
    erase_progress(&progress);
    if (status == JTS_OK)
        return EXIT_SUCCESS;
    cli_complain("%s", jts_error_message());
    if (request.input == request.after_other)
        cli_complain(REPORT_DASH_O_ADVICE);
    if (!has_input && access(request.input, F_OK) != 0)
        cli_complain("name the file to read: node writes isolate-*-v8.log, and JITSCOPE=prof "
                     "jitscope-PID.log");
    return EXIT_FAILURE;
}
