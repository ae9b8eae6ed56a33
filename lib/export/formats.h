/* What each format's writer is given. */
#ifndef JTS_EXPORT_FORMATS_H
#define JTS_EXPORT_FORMATS_H

#include "export/names.h"
#include "profile/profile.h"

#include <stdio.h>

typedef struct jts_export {
    const jts_profile *original;
    const jts_profile *view;      /* its stacks are at most JTS_PROFILE_MAX_DEPTH deep */
    const jts_profile_data *data; /* the view's */
    jts_texts names;              /* for the format to make; freed afterwards */
    const char *path;
    FILE *stream;
    jts_writer out; /* on its way to `stream` */
} jts_export;

/* Passes `out` on once it is large, so that memory does not grow with the file. */
void jts_export_spill(jts_export *job);

jts_status jts_export_cpuprofile(jts_export *job);
jts_status jts_export_pprof(jts_export *job);
jts_status jts_export_folded(jts_export *job);
jts_status jts_export_html(jts_export *job);

#endif
