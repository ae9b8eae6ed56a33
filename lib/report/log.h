/* Reads a tick log once, from start to end, and tells a listener of each tick with its frames
 * resolved. The text report, the profile and the JSON forms are listeners. */
#ifndef JTS_REPORT_LOG_H
#define JTS_REPORT_LOG_H

#include "profile/code_map.h"
#include "report/libraries.h"
#include "report/records.h"
#include "report/rows.h"

enum { JTS_LOG_MAX_FRAMES = 4096 };

/* As V8 has numbered them since 2017. */
typedef enum jts_log_state {
    JTS_LOG_GENERATED,
    JTS_LOG_GC,
    JTS_LOG_PARSER,
    JTS_LOG_BYTECODE_COMPILER,
    JTS_LOG_COMPILER,
    JTS_LOG_OTHER,
    JTS_LOG_EXTERNAL,
    JTS_LOG_ATOMICS_WAIT,
    JTS_LOG_IDLE
} jts_log_state;

typedef struct jts_log_frame {
    jts_addr address;
    jts_code_entry *code; /* NULL if a symbol or a library names it, or nothing does */
    uint32_t row;
} jts_log_frame;

typedef struct jts_log_tick {
    double time_us;
    uint32_t state; /* a jts_log_state, or a later one */
    bool external;  /* frames[0] is the callback that was running */
    bool truncated;
    const jts_log_frame *frames; /* innermost first; at least one */
    size_t depth;
} jts_log_tick;

typedef struct jts_log_code {
    const char *type;
    const char *name; /* with the place in the source, as V8 writes it */
    uint64_t time_us;
    bool is_function;
    bool is_new; /* or else the entry was there, and only its tier may have changed */
    jts_code_entry *entry;
} jts_log_code;

typedef struct jts_log_positions {
    jts_code_entry *entry;
    uint64_t script;
    int64_t start;
    int64_t end;
    jts_span positions;
    jts_span inlinings;
    jts_span functions;
} jts_log_positions;

typedef struct jts_log_deopt {
    jts_code_entry *entry;
    uint64_t time_us;
    int64_t inlining;
    int64_t script_offset;
    const char *kind;
    const char *place;
    const char *reason;
} jts_log_deopt;

typedef struct jts_log jts_log;

/* Any may be NULL. */
typedef struct jts_log_listener {
    jts_status (*library)(jts_log *log, const jts_mapping *mapping);
    jts_status (*code)(jts_log *log, const jts_log_code *code);
    jts_status (*script)(jts_log *log, uint64_t id, const char *url, jts_span escaped_text);
    jts_status (*positions)(jts_log *log, const jts_log_positions *positions);
    jts_status (*deopt)(jts_log *log, const jts_log_deopt *deopt);
    jts_status (*tick)(jts_log *log, const jts_log_tick *tick);
    bool wants_symbols; /* each code entry gets its name, file, lines and inlined ranges */
} jts_log_listener;

/* What is counted while reading, and noted at the end. */
typedef enum jts_log_trouble {
    JTS_TROUBLE_MALFORMED,
    JTS_TROUBLE_TOO_LONG,
    JTS_TROUBLE_TOO_DEEP,
    JTS_TROUBLE_FRAME_TOKEN,
    JTS_TROUBLE_OVERFLOW,
    JTS_TROUBLE_UNKNOWN_CODE,
    JTS_TROUBLE_PC_IN_COPY,
    JTS_TROUBLE_NO_PC,
    JTS_TROUBLE_PC_AMONG_CODE,
    JTS_TROUBLE_PC_IN_CODE_RANGE,
    JTS_TROUBLE_PC_ELSEWHERE,
    JTS_TROUBLE_COUNT
} jts_log_trouble;

typedef struct jts_log_tally {
    uint64_t count;
    uint64_t lines[5]; /* the first ones */
    size_t line_count;
} jts_log_tally;

enum { JTS_TRUNCATION_COUNT = 4 };
extern const char *const jts_log_truncations[JTS_TRUNCATION_COUNT];

/* What only jitscope's own logs say. */
typedef struct jts_log_extras {
    uint64_t start_ns;
    uint32_t thread;
    struct {
        uint64_t time_us, ticks, lost_ticks, lost_code_events, cpu_us;
        jts_clock clock;
    } totals;
    uint64_t truncated[JTS_TRUNCATION_COUNT];

    /* Of the next tick. */
    unsigned truncation; /* 1 + the reason, or 0 */
    JTS_ARRAY(jts_addr) inner;

    /* Of the next code. */
    jts_code code;
    JTS_ARRAY(jts_line) lines;
    JTS_ARRAY(jts_inlined) inlined;
} jts_log_extras;

/* V8's builtins, where the log lists them inside a library. */
typedef struct jts_log_builtins {
    jts_addr start;
    jts_addr end;
    jts_addr copy;   /* where an unlogged copy of them starts, or 0 */
    unsigned judged; /* a bit for each place where one may be */
} jts_log_builtins;

struct jts_log {
    const jts_report_options *options;
    const jts_log_listener *listener;
    void *user;
    jts_records records;
    bool is_ours;
    bool is_2014;
    bool has_records;
    bool has_end;
    jts_spelling spelling;

    jts_rows rows;
    jts_libraries libraries;
    jts_code_map code;
    uint32_t naming;     /* counts the times that a function was renamed, from 1 */
    jts_map name_uses;   /* for the " {1}" of code that shares a name */
    jts_map code_chunks; /* the parts of the address space that have held code */
    jts_addr code_range; /* that V8 reserved for all its code */
    uint64_t code_range_size;
    jts_log_builtins builtins;
    bool symbols_list_builtins;

    jts_log_frame *frames;
    double distortion_us;
    uint64_t markers_passed;
    uint64_t marker_count;
    bool in_wanted_timer;

    uint64_t interval_us;
    uint64_t ticks_read;
    struct {
        uint64_t total, unaccounted, excluded, gc;
    } ticks;
    jts_log_tally troubles[JTS_TROUBLE_COUNT];
    jts_log_extras extras;
};

/* Free it even if this fails. */
jts_status jts_log_init(jts_log *log, jts_input *in, const jts_report_options *options);
void jts_log_free(jts_log *log);
jts_status jts_log_run(jts_log *log, const jts_log_listener *listener, void *user);

jts_status jts_log_print(jts_log *log, jts_report_format format, FILE *out);
jts_status jts_log_to_profile(jts_log *log, jts_profile **profile);
jts_status jts_log_preprocess(jts_log *log, FILE *out);
jts_status jts_log_print_symbols(jts_log *log, FILE *out);

/* The rest is for the reader's own files. A record's reader leaves fields->bad set if the record is
 * malformed, and has then changed nothing. */
typedef jts_status jts_record_reader(jts_log *log, jts_fields *fields);
jts_record_reader jts_log_read_code, jts_log_read_tick;

/* NULL if the record, whose name is given without "jitscope-", is unknown. */
jts_record_reader *jts_log_extra_reader(jts_span name);

void jts_log_note_builtin(jts_log *log, jts_addr start, uint64_t size);

/* Moves a frame that lies in the copy of the builtins to the original. The input's window may move.
 */
jts_status jts_log_find_original(jts_log *log, jts_log_frame *frame);

void jts_log_count(jts_log *log, jts_log_trouble trouble);

/* Sets the name, file and line from V8's "name file:line:column". Returns the column. */
uint32_t jts_log_split_name(jts_rows *rows, const char *full_name, jts_code *code);

/* Decodes the next field into a string that lives as long as the log. */
const char *jts_log_string(jts_log *log, jts_fields *fields);

/* A code entry's `user` is its row, and above that the `naming` at which the row was last right. */
static inline uint32_t jts_log_row_of(const jts_code_entry *entry)
{
    return (uint32_t)entry->user;
}

static inline uint64_t jts_log_chunk_of(jts_addr address)
{
    return address >> 20;
}

#endif
