/* Feeds the running profiles from the event stream. The caller makes one call at a time. A zeroed
 * recorder is idle. */
#ifndef JTS_PROFILE_RECORDER_H
#define JTS_PROFILE_RECORDER_H

#include "profile/native_names.h"
#include "profile/profile.h"

typedef struct jts_running_profile {
    jts_profile *profile;
    jts_stream_totals before;
    struct jts_running_profile *next;
} jts_running_profile;

typedef struct jts_recorder {
    jts_running_profile *running; /* changes only while nothing is delivered */
    jts_code_map code;
    jts_native_names natives;
    jts_stream_totals totals;
    bool missed_code; /* memory ran out, so ticks could go to the wrong function */
} jts_recorder;

/* Takes over the reference to `profile`, even if it fails. */
jts_status jts_recorder_start(jts_recorder *recorder, jts_runtime *runtime, jts_profile *profile);

/* NULL if no running profile has the title. */
jts_running_profile *jts_recorder_find(const jts_recorder *recorder, const char *title);

/* Frees the recording, and gives back its profile, which is yet to be finished. */
jts_profile *jts_recorder_stop(jts_recorder *recorder, jts_runtime *runtime,
                               jts_running_profile *recording);

#endif
