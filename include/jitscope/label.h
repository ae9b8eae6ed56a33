/* V8-style code labels, such as "LazyCompile:*foo a.js:3". */
#ifndef JITSCOPE_LABEL_H
#define JITSCOPE_LABEL_H

#include <jitscope/code.h>

/* The name and the file point into the label, and are not terminated. */
typedef struct jts_label {
    jts_code_kind kind;
    jts_tier tier;
    const char *name;
    size_t name_size;
    const char *file; /* NULL if the label gives no place */
    size_t file_size;
    uint32_t line;   /* or 0 */
    uint32_t column; /* or 0 */
} jts_label;

/* Splits any `size` bytes. If they start with none of V8's tags it returns false, and all of them
 * are the name of a function. Signal-safe. */
JTS_API bool jts_label_parse(const char *text, size_t size, jts_label *label);

#endif
