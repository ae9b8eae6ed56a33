/* Splits a log into records, and a record into fields. */
#ifndef JTS_REPORT_RECORDS_H
#define JTS_REPORT_RECORDS_H

#include "report/input.h"
#include "report/text.h"

enum { JTS_RECORD_MAX_MIB = 64, JTS_SCRIPT_MAX_MIB = 1024 };

typedef struct jts_records {
    jts_input *in;
    bool wants_scripts; /* or else `script-source` comes without its fields, and is never held */

    /* The current record, without trailing white space. That or a NUL follows it. */
    jts_span text;
    uint64_t line;
    bool too_long; /* it was passed over, and `text` is empty */

    bool ended;
    bool cut_short; /* the last line has no end, and was dropped */
    size_t taken;   /* the current record's bytes, and the lines past its first */
    uint64_t joined;
} jts_records;

/* Sets `ended` in place of a record. Blank lines are passed over. */
jts_status jts_records_next(jts_records *records);

/* Takes ",0xADDRESS,MARKER" off the end of a function's `code-creation`. False if it is not there.
 */
bool jts_record_take_function(jts_span *text, jts_addr *address, jts_span *marker);

/* Reads fields and keeps the first error, so that a caller checks once. */
typedef struct jts_fields {
    jts_span rest;
    bool used_up;
    bool bad;
} jts_fields;

jts_span jts_field_text(jts_fields *fields);

/* A field that may be in double quotes, and may then hold commas. The quotes are kept. */
jts_span jts_field_quoted(jts_fields *fields);

jts_span jts_field_rest(jts_fields *fields);

/* Decimal, or hex after "0x". */
uint64_t jts_field_number(jts_fields *fields);
int64_t jts_field_signed(jts_fields *fields);

/* 1 + the value of each hex digit, and 0 for any other byte. */
extern const uint8_t jts_hex_digits[256];

/* These return the end of the digits, or NULL if there are none or too many. */
const char *jts_scan_decimal(const char *at, uint64_t *value);

static inline const char *jts_scan_hex(const char *at, uint64_t *value)
{
    const char *start = at;
    uint64_t sum = 0;
    for (unsigned digit; (digit = jts_hex_digits[(uint8_t)*at]); at++)
        sum = (sum << 4) + digit - 1;
    *value = sum;
    return (size_t)(at - start) - 1 < 16 ? at : NULL;
}

static inline const char *jts_scan_number(const char *at, uint64_t *value)
{
    return at[0] == '0' && at[1] == 'x' ? jts_scan_hex(at + 2, value) : jts_scan_decimal(at, value);
}

#endif
