#include "base/error.h"
#include "export/formats.h"
#include "export/output.h"

#include <jitscope/export.h>

typedef struct export_format {
    const char *name;
    jts_status (*write)(jts_export *job);
    unsigned keep;
} export_format;

static const export_format formats[] = {
    [JTS_EXPORT_CPUPROFILE] = {"cpuprofile", jts_export_cpuprofile,
                               JTS_KEEP_SHARES | JTS_KEEP_SAMPLES},
    [JTS_EXPORT_PPROF] = {"pprof", jts_export_pprof, JTS_KEEP_SHARES},
    [JTS_EXPORT_FOLDED] = {"folded", jts_export_folded, 0},
    [JTS_EXPORT_HTML] = {"html", jts_export_html, JTS_KEEP_SHARES},
};

jts_status jts_export_format_parse(const char *name, jts_export_format *format)
{
    if (!name || !format)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the format's name or the place for it is NULL");
    for (size_t i = 0; i < JTS_COUNT(formats); i++) {
        if (strcmp(name, formats[i].name) == 0) {
            *format = (jts_export_format)i;
            return JTS_OK;
        }
    }
    return JTS_FAIL(JTS_ERR_ARGUMENT,
                    "unknown format '%s'; the exports are cpuprofile, pprof, folded and html",
                    name);
}

static void flush_export(jts_export *job)
{
    if (job->out.size && job->out.status == JTS_OK)
        (void)fwrite(job->out.bytes, 1, job->out.size, job->stream);
    job->out.size = 0;
}

void jts_export_spill(jts_export *job)
{
    enum { SPILL_BYTES = 1 << 17 };
    if (job->out.size >= SPILL_BYTES)
        flush_export(job);
}

typedef struct export_call {
    jts_export job;
    const export_format *format;
} export_call;

static jts_status write_export(FILE *stream, void *user)
{
    export_call *call = user;
    call->job.stream = stream;
    JTS_TRY(call->format->write(&call->job));
    flush_export(&call->job);
    return jts_writer_finish(&call->job.out);
}

jts_status jts_profile_export(const jts_profile *profile, jts_export_format format,
                              const char *path, const jts_export_options *options)
{
    if (!profile || !path)
        return JTS_FAIL(JTS_ERR_ARGUMENT, "the profile or the path is NULL");
    if ((size_t)format >= JTS_COUNT(formats))
        return JTS_FAIL(JTS_ERR_ARGUMENT, "unknown export format %d", (int)format);
    const bool tiers = format == JTS_EXPORT_HTML || (options && options->separate_tiers);
    jts_profile *derived = NULL;
    if (!tiers || profile->depth > JTS_PROFILE_MAX_DEPTH - 2 || profile->bottom_up)
        JTS_TRY(jts_profile_derive(profile, &(jts_profile_view_options){.merge_tiers = !tiers},
                                   formats[format].keep, &derived));
    const jts_profile *view = derived ? derived : profile;
    export_call call = {{.original = profile, .view = view, .data = &view->data, .path = path},
                        &formats[format]};
    const jts_status status = jts_output_write(path, write_export, &call);
    jts_texts_free(&call.job.names);
    jts_writer_free(&call.job.out);
    jts_profile_drop(derived);
    return status;
}
