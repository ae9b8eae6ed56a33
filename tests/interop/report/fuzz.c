/* libFuzzer's way into the log and trace readers. The input's size picks the options. */
#include <jitscope/report.h>

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void check_note(const char *text, void *user)
{
    (void)user;
    for (; *text; text++)
        if ((unsigned char)*text < ' ')
            abort();
}

static void check_printable(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)text[i] < ' ' && text[i] != '\n')
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const int file = memfd_create("input", 0);
    if (write(file, bytes, size) != (ssize_t)size)
        abort();
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);

    const jts_report_options options = {.markers =
                                            size % 4 ? JTS_MARKERS_IGNORE : JTS_MARKERS_PAIRS,
                                        .hide_ics = size % 3 == 0,
                                        .ignore_unknown = size % 5 == 0,
                                        .target = "/nowhere/",
                                        .note = check_note};
    jts_profile *profile;
    jts_report_read(path, &options, &profile);
    jts_profile_release(profile);
    for (jts_report_format format = 0; format <= JTS_REPORT_TRACE_JSON; format++) {
        char *text;
        size_t text_size;
        FILE *out = open_memstream(&text, &text_size);
        jts_report_print(path, format, &options, out);
        fclose(out);
        check_printable(text, text_size);
        free(text);
    }
    close(file);
    return 0;
}
