/* Keeps what the stream delivers, and makes work for it to sample. */
#ifndef TEST_SAMPLE_RECORDING_H
#define TEST_SAMPLE_RECORDING_H

#include "support.h"

#include "base/array.h"
#include "base/util.h"
#include "sample/stream.h"

typedef struct recording {
    jts_runtime *runtime;
    jts_thread *thread;
    JTS_ARRAY(jts_tick) ticks;
    jts_stream_totals totals;
} recording;

/* Makes a runtime and starts it sampling. Stopping leaves the runtime and the ticks. */
void recording_start(recording *record, jts_clock clock, unsigned interval);
void recording_resume(recording *record);
void recording_stop(recording *record);
void recording_free(recording *record);

size_t recording_count_state(const recording *record, jts_vm_state state);

uint64_t clock_us(int clock);

/* Uses this much of the thread's CPU time, nearly all of it in user code. */
void burn_cpu_us(uint64_t us);

/* Whether the kernel lets a thread be sampled faster than the scheduler ticks. */
bool has_precise_timer(void);

/* ThreadSanitizer holds a signal back until its next check, and merges those that arrive by then.
 */
#ifdef __SANITIZE_THREAD__
enum { SIGNALS_ARE_DELAYED = true };
#else
enum { SIGNALS_ARE_DELAYED = false };
#endif

/* The log that this or another process wrote first. Reading removes it. */
const char *log_path(unsigned process);
const char *take_log(unsigned process);
size_t count_parts(const char *text, const char *part);

#endif
