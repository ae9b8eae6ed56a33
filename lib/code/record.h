/* The registry's copy of a jts_code. It holds no address, so a move leaves it as it is. */
#ifndef JTS_CODE_RECORD_H
#define JTS_CODE_RECORD_H

#include "code/file_names.h"
#include "code/ranges.h"
#include "stack/table.h"

typedef struct jts_record {
    union {
        jts_retired retired;
        struct jts_record *next; /* with the same function identity */
    };
    struct jts_record *previous;
    uint64_t id;
    _Atomic jts_addr function;
    jts_token token;
    const jts_frame_table *frame;
    jts_file_name *file;
    uint32_t line;
    uint32_t line_count;
    uint32_t inlined_count;
    uint16_t bytes; /* of the whole record; UINT16_MAX stands for any more */
    unsigned kind : 4;
    unsigned tier : 4;
    bool thumb : 1;
    /* The lines, the name and the inlined functions' strings follow these. */
    jts_inlined inlined[];
} jts_record;

/* Checks that code of `size` bytes fits at `address` on the runtime's machine. */
jts_status jts_record_check_range(const jts_runtime *runtime, jts_addr address, size_t size);

/* Checks and copies the code. Both need the registry's lock. */
jts_status jts_record_create(jts_runtime *runtime, const jts_code *code, jts_record **record);
void jts_record_free(jts_runtime *runtime, jts_record *record);

/* Signal-safe. */
void jts_record_describe(const jts_range *range, jts_code *code);

static inline const jts_line *jts_record_lines(const jts_record *record)
{
    return (const jts_line *)(record->inlined + record->inlined_count);
}

static inline const char *jts_record_name(const jts_record *record)
{
    return (const char *)(jts_record_lines(record) + record->line_count);
}

#endif
