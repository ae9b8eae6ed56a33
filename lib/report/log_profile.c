/* Makes a profile of a log, for the views and exports that live profiles have. */
#include "base/error.h"
#include "profile/profile.h"
#include "report/log.h"
#include "report/scripts.h"

#include <stdlib.h>

typedef struct conversion {
    jts_profile *profile;
    jts_resolved_frame *frames;
    jts_map native_entries; /* from a row to a code entry that stands for it */
    jts_scripts scripts;
    uint64_t first_ns;
    uint64_t last_ns;
} conversion;

static jts_code_entry *native_entry(jts_log *log, uint32_t index)
{
    conversion *work = log->user;
    jts_code_entry *entry = jts_pointer(jts_map_get(&work->native_entries, index));
    if (entry)
        return entry;
    entry = calloc(1, sizeof *entry);
    if (!entry || !jts_map_put(&work->native_entries, index, jts_address(entry))) {
        free(entry);
        log->rows.failed = true;
        return NULL;
    }
    const jts_row *row = &log->rows.list.items[index];
    entry->named.symbol = (jts_symbol){.name = jts_rows_text(&log->rows, row->name),
                                       .file = row->library,
                                       .kind = JTS_SYMBOL_NATIVE};
    return entry;
}

/* V8 samples a whole stack while it parses or compiles, and that says who made it do so. */
static jts_vm_state state_of(const jts_log *log, const jts_log_tick *tick)
{
    switch (tick->state) {
    case JTS_LOG_GC:
        return JTS_STATE_GC;
    case JTS_LOG_IDLE:
        return JTS_STATE_IDLE;
    case JTS_LOG_EXTERNAL:
        return JTS_STATE_EXTERNAL;
    case JTS_LOG_COMPILER:
        return log->is_ours ? JTS_STATE_COMPILER : JTS_STATE_GENERATED;
    case JTS_LOG_OTHER:
        return log->is_ours ? JTS_STATE_OTHER : JTS_STATE_GENERATED;
    default:
        return JTS_STATE_GENERATED;
    }
}

static jts_status add_tick(jts_log *log, const jts_log_tick *tick)
{
    conversion *work = log->user;
    const double time_ns = JTS_MIN(JTS_MAX(tick->time_us * 1000, 0), 0x1p62);
    jts_resolved_tick resolved = {.time_ns = log->extras.start_ns + (uint64_t)time_ns,
                                  .thread = log->extras.thread,
                                  .state = state_of(log, tick),
                                  .truncated = tick->truncated,
                                  .frames = work->frames};
    for (size_t i = 0; i < tick->depth; i++) {
        const jts_log_frame *frame = &tick->frames[i];
        if (log->rows.list.items[frame->row].hidden)
            continue;
        /* V8 lists return addresses, which lie just past the call. */
        const bool is_past =
            i && !log->is_ours && frame->code && frame->address > frame->code->start;
        work->frames[resolved.depth++] = (jts_resolved_frame){
            frame->code || !frame->row ? frame->code : native_entry(log, frame->row),
            frame->address - is_past};
    }
    if (tick->external && log->is_ours && resolved.depth)
        resolved.callback = work->frames[0].code;
    if (resolved.callback)
        work->frames[0].code = NULL;
    work->first_ns = JTS_MIN(work->first_ns, resolved.time_ns);
    work->last_ns = JTS_MAX(work->last_ns, resolved.time_ns);
    jts_profile_add_tick(work->profile, &resolved);
    return JTS_OK;
}

static jts_status add_script(jts_log *log, uint64_t id, const char *url, jts_span text)
{
    conversion *work = log->user;
    return jts_scripts_add(&work->scripts, log, id, url, text);
}

static jts_status add_positions(jts_log *log, const jts_log_positions *positions)
{
    conversion *work = log->user;
    return jts_scripts_set_positions(&work->scripts, log, positions);
}

static jts_status convert(jts_log *log, conversion *work)
{
    static const jts_log_listener listener = {
        .script = add_script, .positions = add_positions, .tick = add_tick, .wants_symbols = true};
    work->frames = calloc(JTS_LOG_MAX_FRAMES, sizeof *work->frames);
    if (!work->frames)
        return JTS_FAIL_MEMORY();
    JTS_TRY(jts_profile_create(jts_input_title(log->records.in), JTS_UNIT_TICKS, &work->profile));
    work->profile->keep_samples = !log->options->without_samples;
    JTS_TRY(jts_log_run(log, &listener, work));

    jts_profile_summary *summary = &work->profile->data.summary;
    /* V8 samples at fixed times, whether the thread runs or sleeps. */
    summary->clock = log->is_ours ? log->extras.totals.clock : JTS_CLOCK_WALL;
    summary->interval_ns = summary->clock == JTS_CLOCK_INSTRUCTIONS ? 0 : log->interval_us * 1000;
    summary->lost = log->extras.totals.lost_ticks;
    const uint64_t first_ns = JTS_MIN(work->first_ns, work->last_ns);
    summary->start_ns = first_ns - JTS_MIN(first_ns, summary->interval_ns);
    summary->end_ns = work->last_ns;

    /* The sampler may reach less than the rate asked for, and each tick then stands for more. */
    const uint64_t samples = log->extras.totals.ticks + summary->lost;
    if (log->extras.totals.clock == JTS_CLOCK_CPU && log->extras.totals.cpu_us && samples)
        summary->interval_ns = log->extras.totals.cpu_us * 1000 / samples;
    JTS_TRY(jts_scripts_attach(&work->scripts, work->profile));
    return jts_profile_finish(work->profile);
}

jts_status jts_log_to_profile(jts_log *log, jts_profile **profile)
{
    conversion work = {.first_ns = UINT64_MAX};
    const jts_status status = convert(log, &work);
    if (status == JTS_OK)
        *profile = work.profile;
    else
        jts_profile_release(work.profile);
    for (size_t i = 0; i < work.native_entries.capacity; i++)
        free(jts_pointer(work.native_entries.slots[i].value));
    jts_map_free(&work.native_entries);
    jts_scripts_free(&work.scripts);
    free(work.frames);
    return status;
}
