/* Writes profiles for people and for other tools. In the library jitscope-report. */
#ifndef JITSCOPE_EXPORT_H
#define JITSCOPE_EXPORT_H

#include <jitscope/profile.h>

typedef enum jts_export_format {
    JTS_EXPORT_CPUPROFILE, /* Chrome DevTools, VS Code, speedscope */
    JTS_EXPORT_PPROF,
    JTS_EXPORT_FOLDED, /* flamegraph.pl and its kin */
    JTS_EXPORT_HTML    /* one page that works offline */
} jts_export_format;

typedef struct jts_export_options {
    /* Names each tier apart, as in "fib [optimized]". The page always holds the tiers. */
    bool separate_tiers;
} jts_export_options;

/* From "cpuprofile", "pprof", "folded" or "html". */
JTS_API jts_status jts_export_format_parse(const char *name, jts_export_format *format);

/* A regular file is replaced whole, or on an error left as it was. "-" is standard output; it, a
 * pipe or a device is written in place. */
JTS_API jts_status jts_profile_export(const jts_profile *profile, jts_export_format format,
                                      const char *path, const jts_export_options *options);

#endif
